"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of the gradient's covariance."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .replay import Replayed

BETAS = (0.95, 0.99)
EPSILON = 1e-12
# Normalised steps walk at random where the loss is flat. Left to grow, weights shut `lite`'s gates.
WEIGHT_DECAY = 0.2
COVARIANCE_DECAY = 0.95
COVARIANCE_EVERY = 4
BASIS_EVERY = 40
MAX_BASIS = 600  # longer axes are left unrotated, as their bases cost more than they give


def _as_stack(tensor: Tensor) -> Tensor:
    """A weight as (outputs, taps, inputs): a view, if it is stored channels-last."""
    return tensor.movedim(1, -1).reshape(len(tensor), -1, tensor.shape[1])


def _rotate(stack: Tensor, bases: list[Tensor | None], back: bool = False) -> Tensor:
    outputs, taps, inputs = (b if b is None or not back else b.T for b in bases)
    if inputs is not None:
        stack = stack @ inputs
    if taps is not None:
        stack = taps.T @ stack
    if outputs is not None:
        stack = (outputs.T @ stack.flatten(1)).view_as(stack)
    return stack


class Soap(torch.optim.Optimizer):
    """For weights of two or more axes. Under autocast, the rotations run in low precision.

    With `replay`, the gradients must stay in the same tensors.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, replay: bool = False) -> None:
        super().__init__(weights, {"lr": lr, "count": 0, "foreach": True})
        self._device = self.param_groups[0]["params"][0].device
        self._step = Replayed(self._move, self._device) if replay else self._move

    def _gradients(self) -> list[tuple[Tensor, Tensor]]:
        return [
            (w, _as_stack(w.grad)) for w in self.param_groups[0]["params"] if w.grad is not None
        ]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        count = group["count"] = group["count"] + 1
        unbias = (1 - BETAS[1] ** count) ** 0.5 / (1 - BETAS[0] ** count)
        self._step(torch.tensor([group["lr"], unbias], device=self._device))
        if count % COVARIANCE_EVERY == 0:
            with torch.autocast(self._device.type, enabled=False):
                for weight, gradient in self._gradients():
                    self._track(self.state[weight], gradient)
                    if count % BASIS_EVERY == 0 or count < BASIS_EVERY:
                        self._turn(self.state[weight])

    def _move(self, schedule: Tensor) -> None:
        rate, unbias = schedule
        kept = 1 - WEIGHT_DECAY * rate
        for weight, gradient in self._gradients():
            direction = self._direction(self.state[weight], gradient, unbias)
            moved = weight.movedim(1, -1).mul_(kept)
            moved.addcmul_(direction.view(moved.shape), rate, value=-1)

    @staticmethod
    def _direction(state: dict[str, Any], gradient: Tensor, unbias: Tensor) -> Tensor:
        if not state:
            bases = [
                torch.eye(n, device=gradient.device) if 1 < n <= MAX_BASIS else None
                for n in gradient.shape
            ]
            state.update(
                mean=torch.zeros_like(gradient),
                square=torch.zeros_like(gradient),
                covariances=[b if b is None else torch.zeros_like(b) for b in bases],
                bases=bases,
            )
        rotated = _rotate(gradient, state["bases"]).float()
        state["mean"].lerp_(rotated, 1 - BETAS[0])
        state["square"].mul_(BETAS[1]).addcmul_(rotated, rotated, value=1 - BETAS[1])
        normalised = state["square"].sqrt().add_(EPSILON).div_(unbias)
        # A turn of the basis can move momentum to where no gradient was seen, so it is bounded.
        torch.div(state["mean"], normalised, out=normalised).clamp_(-1, 1)
        return _rotate(normalised, state["bases"], back=True)

    @staticmethod
    def _track(state: dict[str, Any], gradient: Tensor) -> None:
        for axis, covariance in enumerate(state["covariances"]):
            if covariance is not None:
                rows = gradient.movedim(axis, 0).flatten(1)
                covariance.addmm_(rows, rows.T, beta=COVARIANCE_DECAY)

    @staticmethod
    def _turn(state: dict[str, Any]) -> None:
        """Moves each basis one power iteration towards its covariance's eigenvectors."""
        mean = _rotate(state["mean"], state["bases"], back=True)
        for axis, covariance in enumerate(state["covariances"]):
            if covariance is None:
                continue
            identity = torch.eye(len(covariance), device=covariance.device)
            basis = state["bases"][axis]
            # The ridge keeps the old basis where the gradient has been zero.
            image = (covariance / (covariance.trace() + 1e-30) + 1e-9 * identity) @ basis
            order = (basis * image).sum(0).argsort(descending=True, stable=True)
            state["square"].copy_(state["square"].index_select(axis, order))
            basis.copy_(torch.linalg.qr(image[:, order]).Q)
        state["mean"].copy_(_rotate(mean, state["bases"]))
