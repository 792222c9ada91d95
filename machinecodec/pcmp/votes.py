"""From voters' raw scores to pairs with soft labels, and the split by reference."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from PIL import Image

from ..errors import MachineCodecError, unknown_name

MAX_PSNR_GAP = 0.5
SPLITS = ("train", "validation", "test")


def split_of(identifier: str) -> str:
    """60%, 20% and 20% by a hash, so that adding references never moves one."""
    fifth = hashlib.sha256(identifier.encode()).digest()[0] * 5 // 256
    return SPLITS[max(0, fifth - 2)]


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    share: float  # of the votes that find the first less harmful


@dataclass
class Reference:
    identifier: str
    source: str = ""
    psnr: dict[str, float] = field(default_factory=dict)  # by point
    shifts: dict[str, dict[str, float]] = field(default_factory=dict)  # by voter and point

    def share(self, first: str, second: str, voters: Collection[str]) -> float | None:
        """Equal scores abstain. None if every voter does."""
        scores = [own for voter, own in self.shifts.items() if voter in voters]
        votes = [
            own[first] < own[second]
            for own in scores
            if first in own and second in own and own[first] != own[second]
        ]
        return sum(votes) / len(votes) if votes else None


class VoteSet(ABC):
    """A PCMP set, in our layout or in its authors'."""

    references: list[Reference]
    voters: dict[str, str]  # each one's task

    @abstractmethod
    def picture(self, reference: Reference) -> Image.Image: ...

    @abstractmethod
    def distorted(self, reference: Reference, point: str) -> Image.Image: ...

    def pairs(self, reference: Reference, voters: Collection[str] | None = None) -> list[Pair]:
        return [
            Pair(first, second, share)
            for first, second in self.candidates(reference)
            if (share := reference.share(first, second, voters or self.voters)) is not None
        ]

    def candidates(self, reference: Reference) -> list[tuple[str, str]]:
        psnr = reference.psnr
        return [
            (a, b)
            for a, b in combinations(sorted(psnr), 2)
            if abs(psnr[a] - psnr[b]) <= MAX_PSNR_GAP
        ]

    def paired_points(self, reference: Reference) -> list[str]:
        return sorted({point for pair in self.candidates(reference) for point in pair})

    def split(self, name: str) -> list[Reference]:
        chosen = [r for r in self.references if name in ("all", split_of(r.identifier))]
        if not (chosen := [reference for reference in chosen if self.pairs(reference)]):
            raise MachineCodecError(
                f"none of the set's {len(self.references)} references gives pairs in its {name} "
                "part; add references with build-pcmp"
            )
        return chosen

    def check_voters(self, voters: Sequence[str] | None) -> None:
        for voter in voters or ():
            if voter not in self.voters:
                raise unknown_name("voter", voter, self.voters)
