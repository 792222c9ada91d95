"""The one interface of a loss, a metric and a PCMP contestant."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ..errors import MachineCodecError
from ..hub import weights_digest
from ..limits import MAX_PIXELS


class Distortion(nn.Module):
    """(reference, distorted) to one number per picture: 0 if identical, and lower is better.

    Pictures are (batch, 3, height, width), RGB in [0, 1]. A subclass defines `compare`, and also
    `features` if it has work that is done on each picture by itself.
    """

    min_size: int = 1  # the shortest side that it takes
    max_pixels: int = MAX_PIXELS
    lambdas: tuple[float, float] | None = None  # in bpp + lambda x distortion, at qualities 1 and 5
    grid: int = 1  # its features' stride. Training shifts pictures over it, or a codec paints it
    replayable: bool = False  # as a CUDA graph: it neither reads nor makes tensors on the CPU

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
        if reference[0] * reference[1] > self.max_pixels:
            raise MachineCodecError(
                f"{type(self).__name__} takes at most {self.max_pixels / 1e6:g} megapixels; "
                f"got {reference[1]}x{reference[0]}"
            )

    def identity(self) -> str:
        """Changes with the weights, the plain attributes and the code, for caching its values."""
        settings: list[object] = []
        for part in self.modules():
            if isinstance(part, Distortion):
                source = Path(type(part).compare.__code__.co_filename)
                settings.append(source.read_bytes() if source.is_file() else secrets.token_hex())
                settings += [
                    item
                    for item in vars(part).items()
                    if isinstance(item[1], int | float | str | tuple) and item[0] != "training"
                ]
        return weights_digest(self, type(self).__name__, settings)

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        self.check_sizes(reference.shape[-2:], distorted.shape[-2:])
        return self.compare(self.features(reference), self.features(distorted))


class ByPreference(Distortion):
    """One loss for people and one for machines. It trains a decoder that is told which is meant."""

    def for_people(self, reference: Tensor, distorted: Tensor) -> Tensor:
        raise NotImplementedError

    def for_machines(self, reference: Tensor, distorted: Tensor) -> Tensor:
        raise NotImplementedError

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        reference = reference.expand_as(distorted)
        return (self.for_people(reference, distorted) + self.for_machines(reference, distorted)) / 2

    def as_preferred(self, reference: Tensor, distorted: Tensor, preference: Tensor) -> Tensor:
        values = distorted.new_zeros(len(distorted))
        for loss, own in ((self.for_people, preference == 0), (self.for_machines, preference == 1)):
            if own.any():
                values[own] = loss(reference[own], distorted[own]).to(values)
        return values


class WeightedSum(Distortion):
    """The first term sets the lambdas, and draws the map."""

    def __init__(self, terms: Sequence[tuple[float, Distortion]]) -> None:
        super().__init__()
        if any(isinstance(term, ByPreference) for _, term in terms):
            raise MachineCodecError("a loss with preferences cannot be weighted or summed")
        self.weights = tuple(weight for weight, _ in terms)
        self.terms = [term for _, term in terms]
        self._registered = nn.ModuleList(self.terms)
        self.min_size = max(term.min_size for term in self.terms)
        self.grid = max(term.grid for term in self.terms)
        self.replayable = all(term.replayable for term in self.terms)
        self.max_pixels = min(term.max_pixels for term in self.terms)
        if (first := self.terms[0].lambdas) is not None:
            self.lambdas = (first[0] / self.weights[0], first[1] / self.weights[0])

    def features(self, pictures: Tensor) -> list[Any]:
        return [term.features(pictures) for term in self.terms]

    def evidence_map(self, reference: list[Any], distorted: list[Any]) -> Tensor | None:
        return self.terms[0].evidence_map(reference[0], distorted[0])

    def compare(self, reference: list[Any], distorted: list[Any]) -> Tensor:
        parts = zip(self.weights, self.terms, reference, distorted, strict=True)
        first, *others = (weight * term.compare(a, b) for weight, term, a, b in parts)
        return sum(others, first)
