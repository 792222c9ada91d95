"""Reading what `train-metric` wrote."""

from pathlib import Path

from ..checkpoints.shipped import FOLDER, METRICS
from ..checkpoints.store import Checkpoint, load_learned, read_card
from ..errors import ModelError
from . import student
from .base import Distortion
from .clip_heads import HEADS, Head


def _locate(name: str) -> Path:
    path = FOLDER / METRICS[name] if name in METRICS else Path(name)
    if not path.is_file():
        raise ModelError(f"{name} does not exist")
    return path


def read_head(name: str) -> Head:
    checkpoint = Checkpoint.read(_locate(name), "metric")
    if (architecture := checkpoint.card.architecture) not in HEADS:
        raise ModelError(f"{name} holds {architecture}, which is not a head on CLIP")
    head = HEADS[architecture]()
    load_learned(head, checkpoint.tensors, name)
    return head


def load_fitted(name: str) -> Distortion:
    if read_card(_locate(name), "metric").architecture != student.ARCHITECTURE:
        from .clip import ClipDistance

        return ClipDistance(read_head(name))
    model = student.Student()
    load_learned(model, Checkpoint.read(_locate(name), "metric").tensors, name)
    return model
