"""Pictures sorted into one folder for each class, as ImageNet's are."""

import re
from dataclasses import replace
from pathlib import Path

from ...errors import MachineCodecError
from ...judges.labels import imagenet_wnids
from .samples import FOLDER_LABELS, NO_LABELS, Dataset, unlabelled

IMAGENET = "imagenet"
_WNID = re.compile(r"n\d{8}")


def read_class_folders(data: Path, labels: str | None) -> Dataset:
    """Folders named by wnid are labels. Others are only if asked, as most are not classes."""
    if labels not in (None, NO_LABELS, FOLDER_LABELS):
        raise MachineCodecError(f"classification takes --labels {FOLDER_LABELS} or {NO_LABELS}")
    if labels is None and any(_WNID.fullmatch(path.name) for path in data.glob("val/n*")):
        data = data / "val"
    found = unlabelled(data)
    folders = [(data.resolve() / sample.name).parent.name for sample in found.samples]
    if labels == NO_LABELS or not (labels or any(map(_WNID.fullmatch, folders))):
        return found
    imagenet = any(map(_WNID.fullmatch, folders))
    classes = imagenet_wnids() if imagenet else sorted({*folders})
    indexes = {name: index for index, name in enumerate(classes)}
    for sample, folder in zip(found.samples, folders, strict=True):
        if folder not in indexes:
            raise MachineCodecError(f"{sample.source!s}: {folder} is not an ImageNet-1k class")
    samples = [replace(s, truth=indexes[f]) for s, f in zip(found.samples, folders, strict=True)]
    return Dataset(IMAGENET if imagenet else f"{found.name}-classes", samples, classes)
