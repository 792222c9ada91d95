"""Our PCMP layout: an index, one file of raw scores for each reference, and remakable pictures."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..distortions.pixel import psnr
from ..errors import FormatError, MachineCodecError, check_version
from ..files import fields_of, read_json, write_json
from ..pictures import read_rgb
from .points import Points
from .votes import Reference, VoteSet

VERSION = 1
INDEX = "pcmp.json"
PSNR_TOLERANCE = 0.02  # a remade picture that is farther off is not the one that was voted on
_read_reference = lru_cache(2)(read_rgb)


def psnr_between(reference: Image.Image, distorted: Image.Image) -> float:
    error = np.asarray(reference, np.float32) - np.asarray(distorted)
    return round(psnr(float(np.square(error).mean())), 3)


class PcmpFolder(VoteSet):
    def __init__(self, path: Path, device: str | None = None) -> None:
        self.path, self.maker = path, Points(path, device)
        self.index: dict[str, Any] = {"version": VERSION, "side": None, "points": [], "voters": {}}
        with fields_of(path / INDEX):
            if (path / INDEX).exists():
                stored = read_json(path / INDEX)
                check_version("PCMP set", stored["version"], VERSION)
                self.index = {key: stored[key] for key in self.index}
            self.voters = {name: about["task"] for name, about in self.index["voters"].items()}
        self.references = []
        for file in sorted(path.glob("scores/*.json")):
            with fields_of(file):
                self.references.append(Reference(**read_json(file)))
            if self.references[-1].identifier != file.stem:
                raise FormatError(f"{file} holds the scores of another reference")

    def write_index(self) -> None:
        write_json(self.path / INDEX, self.index)

    def write(self, reference: Reference) -> None:
        write_json(self.path / "scores" / f"{reference.identifier}.json", asdict(reference), None)

    def file(self, reference: Reference, name: str = "reference.png") -> Path:
        return self.path / "pictures" / reference.identifier / name

    def picture(self, reference: Reference) -> Image.Image:
        if not self.file(reference).exists():
            raise MachineCodecError(
                f"{self.path} has no picture of {reference.source}; run build-pcmp on the folder "
                "of references to restore it, which repeats no vote"
            )
        return _read_reference(self.file(reference))

    def remake(self, reference: Reference, point: str) -> tuple[Image.Image, bool]:
        """The distorted picture, and whether it is the one whose scores are stored."""
        picture = self.picture(reference)
        made = self.maker.make(picture, point, self.file(reference, f"{point}.bin"))
        gap = abs(psnr_between(picture, made) - reference.psnr.get(point, -1))
        return made, gap <= PSNR_TOLERANCE

    def distorted(self, reference: Reference, point: str) -> Image.Image:
        made, same = self.remake(reference, point)
        if not same:
            raise MachineCodecError(
                f"{point} of {reference.source} now comes out differently; run build-pcmp "
                "--check to vote on such pictures again"
            )
        return made
