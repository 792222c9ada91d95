"""Telling COCO, VOC and plain folders apart."""

from pathlib import Path

from ...errors import MachineCodecError
from . import coco, voc
from .samples import NO_LABELS, Dataset, unlabelled


def read_objects(task: str, data: Path, labels: str | None) -> Dataset:
    """`labels` is COCO's JSON, or the list of a VOC split."""
    if labels == NO_LABELS:
        return unlabelled(data)
    given = Path(labels) if labels else None
    if given and not given.is_file():
        raise MachineCodecError(f"{given} is not a file")
    if not (given and given.suffix.lower() == ".json") and (root := voc.find_root(data)):
        if task == "instance-segmentation":
            raise MachineCodecError(f"{task} reads COCO's annotations, and {data} is VOC")
        return (voc.read_boxes if task == "detection" else voc.read_masks)(root, given)
    if annotations := given or coco.find_annotations(data):
        return coco.read_coco(data, annotations, outlines=task != "detection")
    return unlabelled(data)
