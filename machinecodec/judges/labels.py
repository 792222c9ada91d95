"""Class names, and matching those of a judge with those of a data set."""

import re
from collections.abc import Sequence

BACKGROUND = "background"
IMAGENET_CLASSES = 1000
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "television": "tv",
}


def _plain(name: str) -> str:
    plain = re.sub(r"[\W_]+", "", name.casefold())
    return _SYNONYMS.get(plain, plain)


def match_labels(labels: Sequence[str], classes: Sequence[str]) -> list[int]:
    """For each label, the index of the class that it names, or -1."""
    indexes = {_plain(name): index for index, name in enumerate(classes)}
    return [indexes.get(_plain(label), -1) for label in labels]


def imagenet_wnids() -> list[str]:
    from timm.data import ImageNetInfo

    return ImageNetInfo("imagenet-1k").label_names()


def imagenet_names() -> list[str]:
    from open_clip import IMAGENET_CLASSNAMES

    return list(IMAGENET_CLASSNAMES)


def coco_names() -> list[str]:
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_V2_Weights as Weights

    return [name for name in Weights.DEFAULT.meta["categories"][1:] if name != "N/A"]
