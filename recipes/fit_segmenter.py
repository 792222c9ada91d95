"""Fits the `dinov2-seg` judge's linear head to COCO's masks.

python recipes/fit_segmenter.py COCO/train2017 machinecodec/checkpoints/weights/FILE.safetensors
"""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F

from machinecodec.checkpoints.store import Card, Checkpoint
from machinecodec.evaluation.tasks import create_task
from machinecodec.evaluation.tasks.segmentation import true_classes
from machinecodec.judges.linear_probe import ARCHITECTURE, LinearProbe

STEPS, BATCH, RATE, DECAY = 2500, 2048, 2e-3, 0.5


@torch.no_grad()
def patches(probe: LinearProbe, data: Path) -> tuple[torch.Tensor, torch.Tensor, int]:
    """Every patch's features, and the share of its pixels in each class."""
    task = create_task("segmentation", data)
    assert list(task.data.classes) == probe.labels
    features, shares = [], []
    for sample in task.samples:
        (grid,) = probe.features([task.picture(sample)])
        classes = torch.from_numpy(true_classes(sample)).long()
        share = torch.zeros(*grid.shape[:2], len(probe.labels))
        for label in classes.unique():
            share[..., label] = F.adaptive_avg_pool2d(
                (classes == label)[None].float(), grid.shape[:2]
            )
        features.append(grid.flatten(0, 1))
        shares.append(share.flatten(0, 1))
    return torch.cat(features), torch.cat(shares), len(task.samples)


def main(data: Path, out: Path) -> None:
    torch.manual_seed(0)
    probe = LinearProbe()
    features, shares, pictures = patches(probe, data)
    # mIoU counts rare classes as much as common ones, so they are drawn more often.
    chances = shares @ shares.sum(0).clamp_min(1) ** -0.25
    optimizer = torch.optim.AdamW(probe.head.parameters(), RATE, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for drawn in torch.multinomial(chances, STEPS * BATCH, replacement=True).split(BATCH):
        optimizer.zero_grad()
        F.cross_entropy(probe.head(features[drawn]), shares[drawn]).backward()
        optimizer.step()
        schedule.step()
    history = [{"data": f"COCO {data.name}", "pictures": pictures, "steps": STEPS}]
    Checkpoint.sealed(
        Card("segmenter", ARCHITECTURE, history=history), probe.head.state_dict()
    ).write(out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
