"""Pretrained models by name: they vote in PCMP and are scored in evaluation. Needs no torch."""

import importlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import unknown_name

if TYPE_CHECKING:
    from .base import Judge

# family: the module that loads it, and what follows the colon
FAMILIES = {
    "timm": ("from_timm", "a timm classifier's name, or local-dir:FOLDER"),
    "hf": ("from_transformers", "a transformers model's name or folder"),
    "torchvision": ("from_torchvision", "a torchvision model's name"),
    "ultralytics": ("from_ultralytics", "a YOLO file; needs the ultralytics extra"),
    "open_clip": ("from_open_clip", "ARCHITECTURE/WEIGHTS, for zero-shot classification"),
    "linear-probe": ("linear_probe", "a linear segmentation head on DINOv2"),
}
SHORT_NAMES = {
    "resnet50": "timm:resnet50.a1_in1k",
    "vit-b16": "hf:google/vit-base-patch16-224",
    "convnext-t": "timm:convnext_tiny.fb_in1k",
    "clip": "open_clip:ViT-B-16-quickgelu/openai",
    "detr": "hf:facebook/detr-resnet-50",
    "faster-rcnn": "torchvision:fasterrcnn_resnet50_fpn_v2",
    "yolov8n": "ultralytics:yolov8n.pt",
    "grounding-dino": "hf:IDEA-Research/grounding-dino-tiny",
    "mask-rcnn": "torchvision:maskrcnn_resnet50_fpn_v2",
    "dinov2-seg": "linear-probe:shipped",
    "deeplabv3": "torchvision:deeplabv3_resnet50",
    "clipseg": "hf:CIDAS/clipseg-rd64-refined",
    "smolvlm": "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
}
VOTER_PRESETS = {
    "default": ("resnet50", "vit-b16", "convnext-t", "detr@480", "dinov2-seg"),
    "paper": (
        *("torchvision:resnet50", "torchvision:vit_b_16", "torchvision:convnext_tiny"),
        *("yolov8n", "faster-rcnn", "mask-rcnn", "deeplabv3"),
    ),
}


def expand_presets(voters: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for v in voters for name in VOTER_PRESETS.get(v, (v,))))


def create_judge(name: str, device: str | None = None) -> Judge:
    """A short name or `family:model`. `@N` behind it sets the side that pictures are resized to."""
    sized = re.fullmatch(r"(.+)@([1-9]\d*)", name)
    spec, side = (sized[1], int(sized[2])) if sized else (name, None)
    family, _, model = SHORT_NAMES.get(spec, spec).partition(":")
    if family not in FAMILIES or not model:
        raise unknown_name("judge", name, [*SHORT_NAMES, *(f"{key}:..." for key in FAMILIES)])
    from ..tensors import choose_device

    chosen = choose_device(device)
    judge = importlib.import_module(f".{FAMILIES[family][0]}", __name__).load(model, side)
    return judge.placed(name, chosen)
