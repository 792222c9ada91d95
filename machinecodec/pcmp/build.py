"""`build-pcmp`: degrade each reference, and let every voter score what it has not yet scored."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from .. import ranks
from ..cache import picture_key
from ..errors import MachineCodecError
from ..files import write_bytes
from ..judges import create_judge, expand_presets
from ..judges.base import Predictor
from ..pictures import find_pictures, read_rgb, shown_size, spread
from ..progress import Progress, silent, tracked
from .folder import PcmpFolder, psnr_between
from .released import LABELS
from .shifts import shift
from .votes import SPLITS, Reference, VoteSet, split_of

DEFAULT_SIDE = 640
_AT_ONCE = 16


@dataclass(frozen=True)
class Request:
    """What is asked for is added to what the set has. A new set gets the defaults."""

    images: Sequence[Path]
    voters: Sequence[str] = ()
    degradations: Sequence[str] = ()
    limit: int | None = None
    side: int | None = None  # references with a longer side are reduced to it
    check: bool = False  # remake every picture, and vote again on those that differ


def build_pcmp(
    request: Request, out: Path, device: str | None = None, progress: Progress = silent
) -> VoteSet:
    if (out / LABELS).exists():
        raise MachineCodecError(f"{out} holds the authors' layout, which is read but not added to")
    own_files = (out / "pictures").resolve()
    found = [
        path for path in find_pictures(request.images) if own_files not in path.resolve().parents
    ]
    paths = spread(found, request.limit)
    for path in paths:
        shown_size(path)
    folder = PcmpFolder(out, device)
    voters = _settle(folder, request, device)
    ranks.gather(None)  # all have read the set before any writes to it
    if ranks.is_first():
        folder.write_index()

    known = {reference.identifier: reference for reference in folder.references}
    for path in tracked(ranks.share(paths), "voting", progress):
        picture = read_rgb(path)
        picture.thumbnail((folder.index["side"],) * 2, Image.Resampling.LANCZOS, None)
        # By content, so that a copy of a picture cannot lie on both sides of the split.
        identifier = picture_key(picture)[:16]
        reference = known.setdefault(identifier, Reference(identifier, path.name))
        if not folder.file(reference).exists():
            picture.save(buffer := io.BytesIO(), "PNG", compress_level=1)
            write_bytes(folder.file(reference), buffer.getvalue())
        _vote(folder, reference, voters, request.check)
    ranks.gather(None)
    return PcmpFolder(out, device)


def _settle(folder: PcmpFolder, request: Request, device: str | None) -> list[Predictor[Any]]:
    """Brings the index up to date, and loads its voters."""
    index = folder.index
    if index["side"] and request.side not in (None, index["side"]):
        raise MachineCodecError(f"{folder.path} was built with --side {index['side']}")
    index["side"] = index["side"] or request.side or DEFAULT_SIDE
    degradations = request.degradations or (() if index["points"] else ("default",))
    index["points"] = list(dict.fromkeys([*index["points"], *folder.maker.named(degradations)]))
    voters = []
    for name in expand_presets([*index["voters"], *request.voters] or ["default"]):
        if not isinstance(voter := create_judge(name, device), Predictor):
            raise MachineCodecError(
                f"{name} cannot vote: it is no classifier, detector or segmenter"
            )
        about = {"task": voter.tasks[0], "weights": voter.weights}
        if index["voters"].setdefault(name, about) != about:
            raise MachineCodecError(
                f"{name} has other weights than those that voted in {folder.path}"
            )
        voters.append(voter)
    return voters


def _vote(
    folder: PcmpFolder, reference: Reference, voters: list[Predictor[Any]], check: bool
) -> None:
    picture = folder.picture(reference)
    made: dict[str, Image.Image] = {}
    for point in folder.index["points"]:
        if check or point not in reference.psnr:
            made[point], same = folder.remake(reference, point)
            if not same:
                reference.psnr[point] = psnr_between(picture, made[point])
                for scores in reference.shifts.values():
                    scores.pop(point, None)
    # A picture with no partner within the PSNR gap needs no votes until it gets one.
    paired = folder.paired_points(reference)
    changed = bool(made)
    for voter in voters:
        scores = reference.shifts.setdefault(voter.name, {})
        if not (missing := [point for point in paired if point not in scores]):
            continue
        changed, (before,) = True, voter.predict([picture])
        for start in range(0, len(missing), _AT_ONCE):
            points = missing[start : start + _AT_ONCE]
            made |= {p: folder.distorted(reference, p) for p in points if p not in made}
            for point, after in zip(points, voter.predict([made[p] for p in points]), strict=True):
                scores[point] = float(f"{shift(before, after, picture.size):.4g}")
    if changed:
        folder.write(reference)


def summary(votes: VoteSet) -> dict[str, Any]:
    counts = {name: {"references": 0, "pairs": 0} for name in SPLITS}
    for reference in votes.references:
        counts[split_of(reference.identifier)]["references"] += 1
        counts[split_of(reference.identifier)]["pairs"] += len(votes.pairs(reference))
    totals = {key: sum(own[key] for own in counts.values()) for key in ("references", "pairs")}
    return totals | {"voters": list(votes.voters), "splits": counts}
