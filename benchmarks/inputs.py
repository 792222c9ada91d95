"""The benchmark's pictures and weights, made once in its scratch folder."""

import itertools
import sys
from pathlib import Path

import torch
from PIL import Image

from machinecodec.pictures import find_pictures, read_rgb

SIZES = {"224x224": (224, 224), "768x512": (768, 512), "12MP": (4000, 3000)}
FOLDER, FOLDER_COUNT = "500x224x224", 500
FEW, FEW_COUNT = "few", 12


def make(photos: Path, scratch: Path) -> None:
    """Each picture is cut from a mosaic of the photos, so that none is smoothed by enlarging."""
    mosaic, source = Image.new("RGB", SIZES["12MP"]), itertools.cycle(find_pictures([photos]))
    top = 0
    while top < mosaic.height:
        left, heights = 0, []
        while left < mosaic.width:
            mosaic.paste(photo := read_rgb(next(source)), (left, top))
            left, heights = left + photo.width, [*heights, photo.height]
        top += min(heights)
    for name, size in SIZES.items():
        mosaic.crop((0, 0, *size)).save(scratch / f"{name}.jpg", quality=95)
    for name, count in ((FOLDER, FOLDER_COUNT), (FEW, FEW_COUNT)):
        (scratch / name).mkdir()
        for i in range(count):
            left, top = i * 331 % 3776, i * 217 % 2776
            crop = mosaic.crop((left, top, left + 224, top + 224))
            crop.save(scratch / name / f"{i}.jpg", quality=95)

    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from published_weights import published_state

    torch.save(published_state(2024), scratch / "paper.pth")


if __name__ == "__main__":
    make(*map(Path, sys.argv[1:]))
