"""Links the photos into two training and two validation folders, none of them evaluation data.

python recipes/split.py PHOTOS COCO/train2017 OUT
"""

import sys
from pathlib import Path

from machinecodec.pictures import find_pictures, spread

CLASSIFIED, DETECTED = 200, 48
PCMP_REFERENCES = 150  # as in metric.sh


def main(photos: Path, coco: Path, out: Path) -> None:
    everything, scenes = find_pictures([photos]), find_pictures([coco])
    objects = spread([path for path in everything if "imagenet" in path.name], CLASSIFIED)
    unvoted = sorted({*scenes} - {*spread(scenes, PCMP_REFERENCES)})
    detected = spread(unvoted, DETECTED)
    parts = {
        "train": {*everything} - {*objects},
        "coco": {*scenes} - {*detected},
        "objects": objects,
        "scenes": detected,
    }
    for name, paths in parts.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for path in paths:
            if not (link := out / name / path.name).exists():
                link.symlink_to(path.resolve())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
