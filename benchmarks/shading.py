"""What the shading of large pictures costs and gains, by decoding files with and without it.

python benchmarks/shading.py PICTURES... [--model NAME|FILE] [--limit N] [--side PIXELS]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch.nn.functional as F
from PIL import Image, ImageOps

import machinecodec
from machinecodec.codecs.mci import MciFile
from machinecodec.codecs.shading import needs_shading
from machinecodec.distortions.pixel import MSE, psnr
from machinecodec.pictures import find_pictures, read_rgb, spread
from machinecodec.tensors import to_tensor

BLOCK = 16
SMOOTH_LEVELS = 8  # the most by which colours differ among 5x5 blocks of a smooth area


def errors(original: Image.Image, decoded: Image.Image) -> tuple[float, float, int]:
    """The PSNR, and the summed squared error and the count of the smooth areas' colours."""
    x, x_hat = to_tensor(original), to_tensor(decoded)
    wanted, found = (255 * F.avg_pool2d(own, BLOCK) for own in (x, x_hat))
    ranges = F.max_pool2d(wanted, 5, 1, 2) + F.max_pool2d(-wanted, 5, 1, 2)
    squares = (wanted - found).square().mean(1)[ranges.amax(1) <= SMOOTH_LEVELS]
    return psnr(MSE()(x, x_hat).item()), squares.sum().item(), len(squares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--side", type=int, help="resize each picture's longer side to this")
    args = parser.parse_args()
    codec = machinecodec.load_codec(args.model)
    pictures = [read_rgb(path) for path in spread(find_pictures(args.pictures), args.limit)]
    if args.side:
        pictures = [
            ImageOps.contain(own, (args.side,) * 2, Image.Resampling.LANCZOS) for own in pictures
        ]
    for quality in (1, 3, 5):
        rows = []
        for picture in pictures:
            file = MciFile.parse(codec.compress(picture, quality))
            if file.lossless or not needs_shading(file.coded_size):
                parser.error("every picture must be one that gets a shading")
            pair = (replace(file, chunks=file.chunks[:-1]).to_bytes(), file.to_bytes())
            rows.append([(len(data), *errors(picture, codec.decompress(data))) for data in pair])
        size, decibels, squares, count = np.mean(rows, 0).T
        print(
            f"quality {quality}: {size[1] / size[0] - 1:+.1%} bytes,",
            "PSNR {:.2f} to {:.2f} dB,".format(*decibels),
            "smooth areas' colours off by {:.1f} to {:.1f} levels".format(
                *np.sqrt(squares / count)
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
