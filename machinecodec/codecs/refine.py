"""`compress --effort`: gradient descent on one picture's latent. The decoder is unchanged."""

import math

import torch
from torch import Tensor

from ..checkpoints.codec import restore
from ..checkpoints.store import Checkpoint
from ..distortions.base import WeightedSum
from ..distortions.pixel import MSE, Periodic
from ..distortions.texture import Textured
from ..tensors import channels_last
from .mlic.latent_coder import tiles
from .mlic.model import Output
from .mlic.network import LATENT_STRIDE
from .training.objective import Objective

LAMBDAS = (0.5, 16.0)  # as `lite` was trained
# In quantisation steps, as the root mean square over a tile. Adam, which moves every value
# equally far, wakes the many that are zero and so raises the rate.
FIRST_MOVE = 0.006
MOMENTUM = 0.5
TILE_SIDE = 32  # bounds the memory that gradients take


class Refiner:
    def __init__(
        self, checkpoint: Checkpoint, steps: int, preference: float, device: torch.device
    ) -> None:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            metric = Textured(largest_side=math.inf)
            loss = WeightedSum([(1, metric), (0.0002, MSE()), (0.004, Periodic())])
            self._loss = loss.to(device).requires_grad_(False)
            self._model = channels_last(restore(checkpoint)).to(device).requires_grad_(False)
        self._steps, self._preference = steps, preference

    def __call__(self, x: Tensor, y: Tensor, quality: float) -> Tensor:
        """A better latent than `y` for the picture `x`. Both are (rows, columns, channels)."""
        if min(x.shape[:2]) < self._loss.min_size:
            return y
        objective = Objective(self._loss, LAMBDAS, (quality, quality))
        with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            y = y.clone()
            for tile in tiles((y.shape[0], y.shape[1]), TILE_SIDE):
                rows, columns = (
                    slice(LATENT_STRIDE * own.start, LATENT_STRIDE * own.stop) for own in tile
                )
                pixels = x[None, rows, columns].clone().permute(0, 3, 1, 2)
                y[tile] = self._refined(pixels, y[tile][None], objective)[0]
        return y

    def _refined(self, x: Tensor, y: Tensor, objective: Objective) -> Tensor:
        unit = self._model.network.prior.rate.y_step(y.new_tensor(objective.qualities[:1]))
        change, velocity = torch.zeros_like(y, requires_grad=True), torch.zeros_like(y)

        def coded(_: Tensor, quality: Tensor) -> Output:
            preference = torch.full_like(quality, self._preference)
            return self._model.from_latent(y + unit * change, quality, preference)

        for step in range(self._steps):
            (gradient,) = torch.autograd.grad(objective(coded, x)[0], change)
            velocity = MOMENTUM * velocity + gradient / (gradient.square().mean().sqrt() + 1e-20)
            change.detach().sub_(velocity, alpha=FIRST_MOVE * (1 - step / self._steps))
        return y + unit * change.detach()
