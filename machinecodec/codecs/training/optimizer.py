"""One update of the weights, with its schedule and its guard against bad steps."""

from typing import Any

import torch
from torch import Tensor, nn

from .soap import Soap

WARM_UP_STEPS = 100
DECAY_SHARE = 0.7  # the rate falls linearly to zero over this last part of the budget
VECTOR_RATE = 3.0  # beside SOAP, for biases, gains and densities
MAX_GRADIENT_NORM = 1.0


class Optimizer:
    def __init__(self, model: nn.Module, kind: str, learning_rate: float, replay: bool) -> None:
        named = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
        self._parameters = [p for _, p in named]
        self._parts: list[tuple[torch.optim.Optimizer, float]]
        if kind == "adam":
            self._parts = [(torch.optim.Adam(self._parameters, fused=True), learning_rate)]
            return
        matrices = {name: p for name, p in named if name.endswith(".weight") and p.ndim > 1}
        vectors = [p for name, p in named if name not in matrices]
        self._parts = [
            (Soap(matrices.values(), learning_rate, replay), learning_rate),
            (torch.optim.Adam(vectors, betas=(0.9, 0.99), fused=True), VECTOR_RATE * learning_rate),
        ]

    def update(self, step: int, budget_used: float) -> bool:
        """Applies and clears the gradients. If they are not finite, skips and returns False.

        Gradients are already averaged over the ranks, so all of them skip the same steps.
        """
        norm: Tensor = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        good = bool(norm.isfinite())
        factor = min(1, (step + 1) / WARM_UP_STEPS) * min(1, (1 - budget_used) / DECAY_SHARE)
        for part, peak in self._parts:
            part.param_groups[0]["lr"] = peak * factor
            if good:
                part.step()
            part.zero_grad(set_to_none=False)  # a replayed step writes to the same tensors
        return good

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part, _ in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for (part, _), state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
