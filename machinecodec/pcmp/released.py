"""The layout in which the paper's authors released their PCMP."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from PIL import Image

from ..errors import MachineCodecError
from ..files import fields_of, read_json
from ..pictures import read_rgb
from .folder import INDEX, PcmpFolder
from .votes import Pair, Reference, VoteSet

LABELS = "labels.json"
_TASKS = {"cls": "classification", "det": "detection", "seg": "segmentation"}


class ReleasedPcmp(VoteSet):
    """Their pairs and labels. Their split by pair is replaced with ours by reference."""

    def __init__(self, path: Path) -> None:
        self.path, self.voters = path, {}
        self._pairs: dict[str, list[Pair]] = defaultdict(list)
        found: dict[str, Reference] = {}
        with fields_of(path / LABELS):
            for row in read_json(path / LABELS):
                name = str(row["image"]).removesuffix(".png")
                reference = found.setdefault(name, Reference(name, name))
                reference.psnr |= {row[side]: float(row["psnr"][side]) for side in ("p0", "p1")}
                self._pairs[name].append(Pair(row["p0"], row["p1"], float(row["mean_vote"])))
        if (scores := path / "scores.json").exists():
            with fields_of(scores):
                for point, by_name in read_json(scores).items():
                    for name in by_name.keys() & found.keys():
                        self._add_scores(found[name], point, by_name[name])
        self.references = list(found.values())

    def _add_scores(
        self, reference: Reference, point: str, scores: dict[str, dict[str, float]]
    ) -> None:
        for key, task in _TASKS.items():
            for name, value in scores.get(key, {}).items():
                if name.endswith("_loss"):
                    self.voters[voter := name.removesuffix("_loss")] = task
                    reference.shifts.setdefault(voter, {})[point] = float(value)

    def picture(self, reference: Reference) -> Image.Image:
        return self.distorted(reference, "ref")

    def distorted(self, reference: Reference, point: str) -> Image.Image:
        return read_rgb(self.path / "images" / point / f"{reference.identifier}.png")

    def candidates(self, reference: Reference) -> list[tuple[str, str]]:
        return [(pair.first, pair.second) for pair in self._pairs[reference.identifier]]

    def pairs(self, reference: Reference, voters: Collection[str] | None = None) -> list[Pair]:
        return super().pairs(reference, voters) if voters else self._pairs[reference.identifier]


def is_pcmp(path: Path) -> bool:
    return (path / INDEX).is_file() or (path / LABELS).is_file()


def open_pcmp(path: Path, device: str | None = None) -> VoteSet:
    if not is_pcmp(path):
        raise MachineCodecError(f"{path} is not a PCMP set: it has neither {INDEX} nor {LABELS}")
    return PcmpFolder(path, device) if (path / INDEX).is_file() else ReleasedPcmp(path)
