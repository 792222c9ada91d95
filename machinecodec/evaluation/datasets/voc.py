"""PASCAL VOC's XML annotations and class masks."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError, MachineCodecError
from ...files import fields_of, find_files, read_text
from ...judges.labels import BACKGROUND
from ...pictures import SUFFIXES, opened
from .samples import Dataset, Sample, Thing

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
VOID = 255


def find_root(data: Path) -> Path | None:
    near = [data, *data.glob("VOC*"), *data.glob("VOCdevkit/VOC*")]
    if data.name == "JPEGImages":
        near = [data.parent]
    roots = sorted(path for path in near if (path / "JPEGImages").is_dir())
    if len(roots) > 1:
        raise MachineCodecError(f"{data} holds {' and '.join(r.name for r in roots)}; name one")
    return roots[0] if roots else None


def _listed(
    root: Path, kind: str, listing: Path | None, every: Path
) -> tuple[str, dict[str, Path]]:
    """The split's name, and its pictures. With no list, those annotated in `every`."""
    # Only VOC2007's test annotations are public.
    splits = ("test", "val") if root.resolve().name == "VOC2007" else ("val", "test")
    lists = [root / "ImageSets" / kind / f"{split}.txt" for split in splits]
    listing = listing or next((path for path in lists if path.is_file()), None)
    if listing is None:
        names = [path.stem for path in find_files(every, frozenset([".xml", ".png"]))]
    else:
        names = [line.strip() for line in read_text(listing).splitlines() if line.strip()]
    if not names:
        raise FormatError(f"{listing or every} names no pictures")
    files = {path.stem: path for path in find_files(root / "JPEGImages", SUFFIXES)}
    pictures = {
        name: files.get(name, root / "JPEGImages" / f"{name}.jpg") for name in sorted(names)
    }
    return f"{root.resolve().name}-{listing.stem if listing else 'all'}".lower(), pictures


def _field(element: ElementTree.Element, path: str) -> str:
    if not (text := (element.findtext(path) or "").strip()):
        raise KeyError(path)
    return text


def read_boxes(root: Path, listing: Path | None) -> Dataset:
    name, pictures = _listed(root, "Main", listing, root / "Annotations")
    classes, samples = list(CLASSES), []
    for stem, picture in pictures.items():
        path = root / "Annotations" / f"{stem}.xml"
        try:
            tree = ElementTree.fromstring(path.read_bytes().lstrip())
        except ElementTree.ParseError as error:
            raise FormatError(f"{path} is not valid XML: {error}") from None
        things = []
        with fields_of(path):
            size = (int(_field(tree, "size/width")), int(_field(tree, "size/height")))
            for element in tree.findall("object"):  # not their parts, such as heads and hands
                if (label := _field(element, "name")) not in classes:
                    classes.append(label)
                edges = ("xmin", "ymin", "xmax", "ymax")
                left, top, right, bottom = (float(_field(element, f"bndbox/{e}")) for e in edges)
                # VOC counts pixels from 1, and includes both ends.
                box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
                if min(box[2:]) < 0 or not math.isfinite(sum(box)):
                    raise ValueError(f"a box of {label} ends before it starts")
                difficult = bool(int((element.findtext("difficult") or "").strip() or 0))
                things.append(Thing(classes.index(label), box, difficult=difficult))
        samples.append(Sample(stem, picture, things, size))
    return Dataset(name, samples, classes)


def read_masks(root: Path, listing: Path | None) -> Dataset:
    folder = root / "SegmentationClass"
    name, pictures = _listed(root, "Segmentation", listing, folder)
    samples = []
    for stem, picture in pictures.items():
        mask = read_mask(data := (folder / f"{stem}.png").read_bytes(), str(folder / f"{stem}.png"))
        samples.append(Sample(stem, picture, data, (mask.shape[1], mask.shape[0])))
    return Dataset(name, samples, [BACKGROUND, *CLASSES])


def read_mask(data: bytes, name: str = "a mask") -> NDArray[np.int16]:
    """Class indexes, with -1 for void."""
    with opened(data, name) as image:
        values = np.asarray(image).astype(np.int16)
    if values.ndim != 2 or ((values > len(CLASSES)) & (values != VOID)).any():
        raise FormatError(f"{name} must hold class indexes up to {len(CLASSES)}, or {VOID}")
    values[values == VOID] = -1
    return values
