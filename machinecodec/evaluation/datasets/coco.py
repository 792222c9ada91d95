"""COCO's instance annotations."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from pycocotools import mask as rle

from ...errors import FormatError, MachineCodecError
from ...files import fields_of, read_json
from .samples import Dataset, Sample, Thing


def find_annotations(data: Path) -> Path | None:
    """Given the file, the data set's root, a split's folder, or a folder that holds one."""
    if data.is_file():
        return data if data.suffix.lower() == ".json" else None
    data = data.absolute()
    for folder, split in (
        (data, "val2017"),
        (data.parent, data.name),
        (data.parent.parent, data.name),
    ):
        if (path := folder / "annotations" / f"instances_{split}.json").is_file():
            return path
    near = [*data.glob("*.json"), *data.glob("annotations/*.json")]
    found = sorted(path for path in near if b'"annotations"' in path.read_bytes())
    if len(found) > 1:
        raise MachineCodecError(f"choose among {', '.join(p.name for p in found)} with --labels")
    return found[0] if found else None


def _picture_folder(data: Path, annotations: Path, names: list[str]) -> Path:
    split = annotations.stem.removeprefix("instances_")
    roots = [data] if data.is_dir() else [annotations.parent, annotations.absolute().parent.parent]
    folders = [root / below for root in roots for below in ("", split, f"images/{split}", "images")]
    return max(folders, key=lambda folder: sum((folder / name).is_file() for name in names[:50]))


def _by_id(rows: list[dict[str, Any]], what: str) -> dict[Any, dict[str, Any]]:
    if len(found := {row["id"]: row for row in rows}) < len(rows):
        raise ValueError(f"two {what} share an id")
    return found


def read_coco(data: Path, annotations: Path, outlines: bool) -> Dataset:
    document = read_json(annotations)
    with fields_of(annotations):
        categories = _by_id(document["categories"], "categories")
        indexes = {key: index for index, key in enumerate(sorted(categories))}
        classes = [str(categories[key]["name"] or "").strip() for key in indexes]
        if not all(classes):
            raise ValueError("a category has no name")
        pictures = _by_id(document["images"], "images")
        sizes = {key: (int(row["width"]), int(row["height"])) for key, row in pictures.items()}
        names = {key: row["file_name"].replace("\\", "/") for key, row in pictures.items()}
        rows = list(document["annotations"])
    things = defaultdict(list)
    for number, row in enumerate(rows, 1):
        with fields_of(f"{annotations}, annotation {number}"):
            for field, known in (("image_id", pictures), ("category_id", indexes)):
                if row[field] not in known:
                    raise ValueError(f"its {field} {row[field]!r} is not listed")
            box = tuple(map(float, row["bbox"]))
            if len(box) != 4 or min(box[2:]) < 0 or not math.isfinite(sum(box)):
                raise ValueError(f"{row['bbox']} is not left, top, width and height")
            outline = _checked(row["segmentation"], sizes[row["image_id"]]) if outlines else None
            crowd = bool(int(row.get("iscrowd", 0)))
            things[row["image_id"]].append(Thing(indexes[row["category_id"]], box, outline, crowd))
    if not things:
        raise FormatError(f"{annotations} annotates nothing")
    folder = _picture_folder(data, annotations, list(names.values()))
    samples = [Sample(name, folder / name, things[key], sizes[key]) for key, name in names.items()]
    name = annotations.stem.replace("instances_", "coco-")
    return Dataset(name, sorted(samples, key=lambda sample: sample.name), classes)


def _checked(outline: Any, size: tuple[int, int]) -> Any:
    """pycocotools trusts its input, and takes a polygon of two points for a box."""
    if isinstance(outline, dict):
        counts = outline["counts"]
        wrong_total = not isinstance(counts, str) and (
            min(counts) < 0 or sum(counts) != math.prod(size)
        )
        if tuple(outline["size"]) != size[::-1] or wrong_total:
            raise ValueError("its mask is not of its picture's size")
        return outline
    polygons = [[float(value) for value in polygon] for polygon in outline if len(polygon) >= 6]
    if not outline:
        raise ValueError("it has no segmentation")
    if not all(abs(value) < 4 * max(size) for polygon in polygons for value in polygon):
        raise ValueError("its polygon lies far outside its picture")
    return polygons


def outline_as_rle(outline: Any, size: tuple[int, int]) -> dict[str, Any]:
    if not outline:
        outline = {"size": size[::-1], "counts": [math.prod(size)]}
    if isinstance(outline, list):
        return rle.merge(rle.frPyObjects(outline, size[1], size[0]))
    return rle.frPyObjects(outline, *size[::-1]) if isinstance(outline["counts"], list) else outline
