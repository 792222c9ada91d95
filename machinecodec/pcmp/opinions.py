"""Sets of opinion scores: TID2013, LIVE release 2, and any table."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import FormatError, MachineCodecError
from ..files import fields_of, read_text
from ..tables import read_rows

_LIVE_FOLDERS = ("jp2k", "jpeg", "wn", "gblur", "fastfading")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Opinion:
    reference: Path
    distorted: Path
    score: float  # higher is better
    group: str


@dataclass(frozen=True)
class Columns:
    reference: str = "reference"
    distorted: str = "distorted"
    score: str = "score"
    group: str | None = None
    lower_is_better: bool = False


def read_opinions(path: Path, columns: Columns) -> list[Opinion]:
    if path.is_file():
        found = _table(path, columns)
    elif (path / "mos_with_names.txt").is_file():
        found = _tid2013(path)
    elif (path / "dmos.mat").is_file():
        found = _live(path)
    else:
        raise MachineCodecError(
            f"{path} is not a PCMP set, TID2013 (mos_with_names.txt), LIVE (dmos.mat) or a table"
        )
    if not found:
        raise FormatError(f"{path} holds no scores")
    return found


def _number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"the score is {text!r}")
    return value


def _table(path: Path, columns: Columns) -> list[Opinion]:
    """Pictures are named relative to the table."""
    named = (columns.reference, columns.distorted, columns.score, columns.group)
    names = [name.strip().casefold() for name in named if name]
    found, rows = [], list(read_rows(path, names))
    with_comma = [row[names[2]] for _, row in rows if "," in row[names[2]]]
    if with_comma and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise FormatError(f"{path}: the comma in {with_comma[0]} may mark thousands; write a point")
    for where, row in rows:
        reference, distorted, score, *group = (row[name] for name in names)
        with fields_of(where):
            value = _number(score.replace(",", ".")) * (-1 if columns.lower_is_better else 1)
        files = (path.parent / name.replace("\\", "/") for name in (reference, distorted))
        found.append(Opinion(next(files), next(files), value, "".join(group)))
    return found


def _any_case(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir()}


def _tid2013(path: Path) -> list[Opinion]:
    references, distorted = (
        _any_case(path / "reference_images"),
        _any_case(path / "distorted_images"),
    )
    listing, found = path / "mos_with_names.txt", []
    for number, line in enumerate(read_text(listing).lower().splitlines(), 1):
        if line.strip():
            with fields_of(f"{listing}, line {number}"):
                score, name = line.split()
                picture, kind, _ = name.split("_")
                found.append(
                    Opinion(references[f"{picture}.bmp"], distorted[name], _number(score), kind)
                )
    return found


def _live(path: Path) -> list[Opinion]:
    from scipy.io import loadmat

    files: list[Path] = []
    for folder in _LIVE_FOLDERS:
        count = len(list((path / folder).glob("img*.bmp")))
        files += [path / folder / f"img{number + 1}.bmp" for number in range(count)]
    with fields_of(path / "dmos.mat"):
        scores = loadmat(path / "dmos.mat", squeeze_me=True)
        names = loadmat(path / "refnames_all.mat", squeeze_me=True)["refnames_all"]
        if len(files) != len(scores["dmos"]):
            raise FormatError(f"{path} has {len(files)} pictures for {len(scores['dmos'])} scores")
        return [
            Opinion(path / "refimgs" / str(name).strip(), file, -float(score), file.parent.name)
            for file, name, score, original in zip(
                files, names, scores["dmos"], scores["orgs"], strict=True
            )
            if not original
        ]
