"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of the gradient's covariance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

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
    """For weights of two or more axes. Under autocast, the rotations run in low precision."""

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = self._direction(self.state[weight], _as_stack(weight.grad))
                    moved = weight.movedim(1, -1).mul_(1 - WEIGHT_DECAY * group["lr"])
                    moved.sub_(direction.view(moved.shape), alpha=group["lr"])

    def _direction(self, state: dict[str, Any], gradient: Tensor) -> Tensor:
        if not state:
            state.update(
                count=0,
                mean=torch.zeros_like(gradient),
                square=torch.zeros_like(gradient),
                covariances=[
                    gradient.new_zeros(n, n) if 1 < n <= MAX_BASIS else None for n in gradient.shape
                ],
                bases=[None, None, None],
            )
        count = state["count"] = state["count"] + 1
        rotated = _rotate(gradient, state["bases"]).float()
        state["mean"].lerp_(rotated, 1 - BETAS[0])
        state["square"].mul_(BETAS[1]).addcmul_(rotated, rotated, value=1 - BETAS[1])
        unbias = (1 - BETAS[1] ** count) ** 0.5 / (1 - BETAS[0] ** count)
        normalised = state["square"].sqrt().add_(EPSILON).div_(unbias)
        # A turn of the basis can move momentum to where no gradient was seen, so it is bounded.
        torch.div(state["mean"], normalised, out=normalised).clamp_(-1, 1)
        direction = _rotate(normalised, state["bases"], back=True)

        if count % COVARIANCE_EVERY == 0:
            with torch.autocast(gradient.device.type, enabled=False):
                self._track(state, gradient)
                if count % BASIS_EVERY == 0 or count < BASIS_EVERY:
                    self._turn(state)
        return direction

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
            basis = identity if state["bases"][axis] is None else state["bases"][axis]
            # The ridge keeps the old basis where the gradient has been zero.
            image = (covariance / (covariance.trace() + 1e-30) + 1e-9 * identity) @ basis
            order = (basis * image).sum(0).argsort(descending=True, stable=True)
            state["square"] = state["square"].index_select(axis, order)
            state["bases"][axis] = torch.linalg.qr(image[:, order]).Q.contiguous()
        state["mean"] = _rotate(mean, state["bases"])
