"""YOLO detectors and instance segmenters. ultralytics is AGPL, and so an optional extra."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from PIL import Image

from ..errors import ModelError
from ..hub import loading
from .base import Predictor
from .predictions import MAX_DETECTIONS, Detections

_TASKS = {"detect": ("detection",), "segment": ("instance-segmentation", "detection")}


@contextmanager
def _contained() -> Iterator[None]:
    """Undoes what ultralytics changes in the whole process, on import and on its first picture."""
    threads, open_picture, save = torch.get_num_threads(), Image.open, torch.save
    inherited = "OMP_NUM_THREADS" in os.environ
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        Image.open, torch.save = open_picture, save
        if not inherited:
            os.environ.pop("OMP_NUM_THREADS", None)


class Yolo(Predictor[Detections]):
    def __init__(self, yolo: Any, side: int) -> None:
        super().__init__(yolo.model, side)
        self._yolo, self._side = yolo, side
        self.tasks, self.labels = _TASKS[yolo.task], list(yolo.names.values())

    def predict_batch(self, images: list[Image.Image]) -> list[Detections]:
        with _contained():
            results = self._yolo.predict(
                images,
                imgsz=self._side,
                conf=0.001,
                max_det=MAX_DETECTIONS,
                retina_masks=True,
                device=self.device,
                verbose=False,
                save=False,
            )
        return [
            Detections.best(
                out.boxes.xyxy,
                out.boxes.conf,
                out.boxes.cls,
                None if out.masks is None else out.masks.data > 0,
            )
            for out in results
        ]


def _import_quietly() -> Any:
    """Without its usage reports, and its installing of packages."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")
    try:
        with _contained():
            import ultralytics
            from ultralytics.utils.events import events
    except ModuleNotFoundError:
        raise ModelError("YOLO needs the extra: pip install 'machinecodec[ultralytics]'") from None
    events.enabled = False
    return ultralytics


def load(name: str, side: int | None) -> Yolo:
    with loading(f"ultralytics' {name}", "name its file: ultralytics:FILE.pt"):
        yolo = _import_quietly().YOLO(name)
    if yolo.task not in _TASKS:
        raise ModelError(f"{name} is a {yolo.task} model; YOLO judges detect or segment")
    return Yolo(yolo, side or 640)
