"""Checks that files written here decode on an older instruction set, with one thread.

python benchmarks/portability.py PICTURES... [--model NAME|FILE] [--limit N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import machinecodec
from machinecodec.checkpoints.shipped import DEFAULT_CODEC
from machinecodec.pictures import find_pictures, read_picture, spread

OTHER_MACHINE = {
    "OMP_NUM_THREADS": "1",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_CBWR": "COMPATIBLE",  # SSE2 matrix products, on any maker's processor
    "CUDA_VISIBLE_DEVICES": "",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--model", default=DEFAULT_CODEC)
    parser.add_argument("--limit", type=int)
    args = parser.parse_args()
    codec, paths = machinecodec.load_codec(args.model), find_pictures(args.pictures)
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, path in enumerate(spread(paths, args.limit)):
            quality = codec.curve_qualities[number % len(codec.curve_qualities)]
            files.append(Path(folder, f"{number}.mci"))
            files[-1].write_bytes(codec.compress(read_picture(path), quality))
        command = [
            sys.executable,
            "-m",
            "machinecodec",
            "decompress",
            folder,
            "--model",
            args.model,
        ]
        subprocess.run(command, env=os.environ | OTHER_MACHINE, check=True)
        worst = 0
        for file in files:
            here, there = (
                codec.decompress(file.read_bytes()),
                read_picture(file.with_suffix(".png")),
            )
            worst = max(worst, np.abs(np.asarray(here, int) - np.asarray(there)).max())
    print(f"the largest difference of a pixel is {worst}")
    return int(worst > 1)


if __name__ == "__main__":
    sys.exit(main())
