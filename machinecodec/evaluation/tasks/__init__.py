"""Tasks by name. Importing this module needs no torch."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import MachineCodecError, unknown_name

if TYPE_CHECKING:
    from .base import Task

# name: module, class, description
TASKS = {
    "fidelity": ("fidelity", "Fidelity", "PSNR, MS-SSIM and any distortion"),
    "classification": ("classification", "Classification", "top-1; ImageNet or class folders"),
    "detection": ("detection", "Detection", "box AP; COCO or VOC"),
    "instance-segmentation": ("detection", "InstanceSegmentation", "mask AP; COCO"),
    "segmentation": ("segmentation", "Segmentation", "mIoU; VOC masks or COCO"),
    "vqa": ("vqa", "Vqa", "F1 and accuracy; POPE or multiple choice"),
}


def create_task(name: str, data: Path, labels: str | None = None, limit: int | None = None) -> Task:
    """`labels` is an annotation file, "folders" or "none". By default they are looked for."""
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    if not data.exists():
        raise MachineCodecError(f"{data} does not exist")
    module, kind, _ = TASKS[name]
    return getattr(importlib.import_module(f".{module}", __name__), kind)(name, data, labels, limit)
