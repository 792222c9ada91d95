"""The one interface of a loss, a metric and a PCMP contestant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from ..errors import MachineCodecError


class Distortion(nn.Module):
    """(reference, distorted) to one number per picture: 0 if identical, and lower is better.

    Pictures are (batch, 3, height, width), RGB in [0, 1]. A subclass defines `compare`, and also
    `features` if it has work that is done on each picture by itself.
    """

    min_size: int = 1  # the shortest side that it takes
    lambdas: tuple[float, float] | None = None  # in bpp + lambda x distortion, at qualities 1 and 5

    def features(self, pictures: Tensor) -> Any:
        return pictures

    def compare(self, reference: Any, distorted: Any) -> Tensor:
        """From two results of `features` to (batch,)."""
        raise NotImplementedError

    def evidence_map(self, reference: Any, distorted: Any) -> Tensor | None:
        """Where the distortion lies, as (batch, rows, columns), if it can tell."""
        return None

    def check_sizes(self, reference: Sequence[int], distorted: Sequence[int]) -> None:
        """Both are (height, width)."""
        if tuple(reference) != tuple(distorted):
            sizes = (f"{width}x{height}" for height, width in (reference, distorted))
            raise MachineCodecError(f"the pictures differ in size: {' and '.join(sizes)}")
        if min(reference) < self.min_size:
            raise MachineCodecError(
                f"{type(self).__name__} needs sides of at least {self.min_size}; "
                f"got {reference[1]}x{reference[0]}"
            )

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        self.check_sizes(reference.shape[-2:], distorted.shape[-2:])
        return self.compare(self.features(reference), self.features(distorted))


class WeightedSum(Distortion):
    """The first term sets the lambdas."""

    def __init__(self, terms: Sequence[tuple[float, Distortion]]) -> None:
        super().__init__()
        self.weights = [weight for weight, _ in terms]
        self.terms = [term for _, term in terms]
        self._registered = nn.ModuleList(self.terms)
        self.min_size = max(term.min_size for term in self.terms)
        if (first := self.terms[0].lambdas) is not None:
            self.lambdas = (first[0] / self.weights[0], first[1] / self.weights[0])

    def features(self, pictures: Tensor) -> list[Any]:
        return [term.features(pictures) for term in self.terms]

    def compare(self, reference: list[Any], distorted: list[Any]) -> Tensor:
        parts = zip(self.weights, self.terms, reference, distorted, strict=True)
        first, *others = (weight * term.compare(a, b) for weight, term, a, b in parts)
        return sum(others, first)
