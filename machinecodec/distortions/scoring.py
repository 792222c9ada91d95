"""The `score` command: which picture goes with which reference, and the evidence map."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..codecs import mci
from ..errors import MachineCodecError
from ..files import find_files, replacing
from ..pictures import SUFFIXES, read_rgb, shown_size

if TYPE_CHECKING:
    from torch import Tensor

    from .metric import Metric

Pair = tuple[Path, Path]


def _pictures(path: Path) -> list[Path]:
    if not path.exists():
        raise MachineCodecError(f"{path} does not exist")
    if not (found := find_files(path, SUFFIXES | {mci.SUFFIX}) if path.is_dir() else [path]):
        raise MachineCodecError(f"{path} holds no pictures")
    return found


def match(reference: Path, distorted: Sequence[Path]) -> list[Pair]:
    """In a folder of references, a picture's own has its relative path, with any suffix."""
    by_stem = defaultdict(list)
    for path in _pictures(reference):
        by_stem[path.relative_to(reference).with_suffix("") if reference.is_dir() else None].append(
            path
        )
    pairs = []
    for root in distorted:
        for path in _pictures(root):
            stem = path.relative_to(root if root.is_dir() else root.parent).with_suffix("")
            if len(own := by_stem[stem if reference.is_dir() else None]) != 1:
                amount = "several references" if own else "no reference"
                raise MachineCodecError(f"{path} has {amount} named {stem} in {reference}")
            if (size := shown_size(path)) != (wanted := shown_size(own[0])):
                raise MachineCodecError(
                    "{} is {}x{}, and its reference {}x{}".format(path, *size, *wanted)
                )
            pairs.append((own[0], path))
    return sorted(pairs, key=lambda pair: pair[0])


def score(
    pairs: Iterable[Pair], metrics: Sequence[Metric], map_file: Path | None = None
) -> Iterator[dict[str, str | float]]:
    """The map is that of the last metric."""
    current = None
    for reference_path, path in pairs:
        if reference_path != current:
            current, reference = reference_path, read_rgb(reference_path)
        row: dict[str, str | float] = {"reference": str(reference_path), "distorted": str(path)}
        distorted = read_rgb(path)
        for metric in metrics:
            wanted = map_file is not None and metric is metrics[-1]
            row[metric.name], evidence = metric.measure(reference, distorted, wanted)
        if map_file is not None:
            if evidence is None:
                raise MachineCodecError(f"{metrics[-1].name} has no map; try mlclipsim or lpips")
            with replacing(map_file) as partial:
                draw_map(reference, evidence).save(partial, "PNG")
        yield row


def draw_map(reference: Image.Image, evidence: Tensor) -> Image.Image:
    """The reference in grey, coloured from dark (nothing lost) to bright (this picture's worst)."""
    from matplotlib import colormaps

    values = np.asarray(
        Image.fromarray(evidence.numpy()).resize(reference.size, Image.Resampling.BILINEAR)
    )
    shares = values / max(float(np.quantile(values, 0.999)), 1e-9)
    heat = Image.fromarray(colormaps["inferno"](shares, bytes=True)[..., :3])
    return Image.blend(reference.convert("L").convert("RGB"), heat, 0.65)
