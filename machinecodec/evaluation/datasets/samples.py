"""What every reader gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...pictures import find_pictures

NO_LABELS = "none"
FOLDER_LABELS = "folders"


@dataclass(frozen=True)
class Sample:
    name: str
    source: Path | bytes
    truth: Any = None  # its annotation, of a type that the task knows
    size: tuple[int, int] | None = None  # the width and height that the annotation assumes


@dataclass(frozen=True)
class Thing:
    """An annotated object."""

    label: int
    box: tuple[float, ...]  # left, top, width, height
    outline: Any = None  # COCO's polygons or RLE
    crowd: bool = False
    difficult: bool = False


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: list[Sample]
    classes: Sequence[str] = ()
    labelled: bool = True


def unlabelled(data: Path) -> Dataset:
    samples = [Sample(name_within(data, path), path) for path in find_pictures([data])]
    return Dataset(data.resolve().stem, samples, labelled=False)


def name_within(data: Path, path: Path) -> str:
    return path.relative_to(data).as_posix() if data.is_dir() else path.name
