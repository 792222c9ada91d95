"""A segmenter that downloads anywhere: a linear head on DINOv2-S's patch features."""

from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn

from ..checkpoints.shipped import FOLDER, SEGMENTER
from ..checkpoints.store import Checkpoint, load_learned
from ..hub import loading
from ..tensors import IMAGENET_COLOURS, normalised, to_batch
from .base import Predictor
from .labels import BACKGROUND, coco_names
from .predictions import Segments

BACKBONE = "facebook/dinov2-small"
ARCHITECTURE = "dinov2-linear"
SIDE = 336  # the geometric mean of the sides that the backbone sees
_PATCH = 14


class LinearProbe(nn.Module):
    def __init__(self, side: int = SIDE) -> None:
        super().__init__()
        with loading(BACKBONE):
            import transformers

            transformers.logging.disable_progress_bar()
            self.backbone = transformers.AutoModel.from_pretrained(BACKBONE)
        self.side, self.labels = side, [BACKGROUND, *coco_names()]
        self.head = nn.Linear(2 * self.backbone.config.hidden_size, len(self.labels))

    def features(self, images: list[Image.Image]) -> Tensor:
        """(batch, rows, columns, channels): each patch's last token beside their 3x3 mean."""
        scale = self.side / _PATCH / (images[0].width * images[0].height) ** 0.5
        columns, rows = (max(1, round(side * scale)) for side in images[0].size)
        resized = [
            i.resize((columns * _PATCH, rows * _PATCH), Image.Resampling.BICUBIC) for i in images
        ]
        return self.patch_features(to_batch(resized, self.head.weight.device))

    def patch_features(self, x: Tensor) -> Tensor:
        tokens = self.backbone(normalised(x, *IMAGENET_COLOURS)).last_hidden_state
        grid = tokens[:, 1:].mT.unflatten(2, [side // _PATCH for side in x.shape[2:]])
        around = nn.functional.avg_pool2d(grid, 3, 1, 1, count_include_pad=False)
        return torch.cat([grid, around], 1).permute(0, 2, 3, 1)


class ProbeSegmenter(Predictor[Segments]):
    tasks = ("segmentation",)
    cpu_batch = 2

    def __init__(self, probe: LinearProbe) -> None:
        super().__init__(probe, probe.side)
        self.labels = probe.labels

    def predict_batch(self, images: list[Image.Image]) -> list[Segments]:
        logits = self.model.head(self.model.features(images)).permute(0, 3, 1, 2)
        return [Segments(own) for own in logits.float().cpu().contiguous()]


def read_probe(name: str = "shipped", side: int = SIDE) -> LinearProbe:
    checkpoint = Checkpoint.read(
        FOLDER / SEGMENTER if name == "shipped" else Path(name), "segmenter"
    )
    probe = LinearProbe(side)
    load_learned(probe.head, checkpoint.tensors, name)
    return probe


def load(name: str, side: int | None) -> ProbeSegmenter:
    return ProbeSegmenter(read_probe(name, side or SIDE))
