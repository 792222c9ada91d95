"""Compares codecs quickly on validation pictures, by how far a judge's predictions move.

    python benchmarks/trial.py PICTURES ANCHOR CODEC... --judge NAME [--side 224 [--sheet 18 13]]

That is smoother than accuracy, so a few hundred pictures without labels tell short training runs
apart. Each codec is measured at the settings nearest to four rates. With `--sheet`, pictures are
coded side by side as one large picture, and cut apart again for the judge.
"""

import argparse
import json
import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image, ImageOps

from machinecodec import ranks
from machinecodec.cache import Cache, key_of, picture_key
from machinecodec.codecs.base import Codec
from machinecodec.codecs.choice import open_codec
from machinecodec.evaluation.bd_rate import bd_rate
from machinecodec.judges import create_judge
from machinecodec.judges.base import Predictor
from machinecodec.pcmp.shifts import shift
from machinecodec.pictures import find_pictures, read_rgb, spread

RATES = (0.08, 0.16, 0.32, 0.64)


def bpps(files: list[bytes], pictures: list[Image.Image]) -> list[float]:
    return [8 * len(f) / math.prod(p.size) for f, p in zip(files, pictures, strict=True)]


def settings(codec: Codec, pictures: list[Image.Image]) -> list[float]:
    few = spread(pictures, 4)
    rates = {q: fmean(bpps(codec.compress_many(few, q), few)) for q in codec.curve_qualities}
    return sorted({min(rates, key=lambda q: abs(math.log(rates[q] / rate))) for rate in RATES})


def sheets(pictures: list[Image.Image], columns: int, rows: int) -> list[Image.Image]:
    """Pictures that do not fill a last sheet are left out."""
    lines = [np.hstack(line) for line in batched(pictures, columns, strict=False)]
    count = len(pictures) // (columns * rows)
    return [Image.fromarray(np.vstack(lines[i * rows : (i + 1) * rows])) for i in range(count)]


def predictions(judge: Predictor, columns: int, rows: int, whole: list[Image.Image]) -> list:
    """For each sheet, the size of each of its pictures and what the judge makes of it."""
    lines = [line for sheet in whole for line in np.vsplit(np.asarray(sheet), rows)]
    cells = [Image.fromarray(cell) for line in lines for cell in np.hsplit(line, columns)]
    found = zip((cell.size for cell in cells), judge.predict(cells), strict=True)
    return list(batched(found, columns * rows, strict=True))


def curve(codec: Codec, predict: Callable, pictures: list[Image.Image], clean: list) -> list:
    """For each setting, the mean bpp, shift and PSNR. `clean` is for this rank's pictures."""
    own, points = ranks.share(pictures), []
    for quality in settings(codec, pictures):
        files = codec.compress_many(own, quality)
        decoded = codec.decompress_many(files)
        rows = []
        for picture, bpp, image, before, after in zip(
            own, bpps(files, own), decoded, clean, predict(decoded), strict=True
        ):
            error = np.mean((np.asarray(picture, float) - np.asarray(image)) ** 2)
            psnr = 10 * math.log10(255**2 / max(error, 1e-3))
            moved = [shift(a, b, size) for (size, a), (_, b) in zip(before, after, strict=True)]
            rows.append((bpp, fmean(moved), psnr))
        points.append(np.concatenate(ranks.gather(rows)).mean(0).tolist())
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("codecs", nargs="+")
    parser.add_argument("--judge", default="convnext-t")
    parser.add_argument("--side", type=int, help="use each picture's centre square, at this size")
    parser.add_argument("--sheet", type=int, nargs=2, default=[1, 1], metavar=("COLUMNS", "ROWS"))
    parser.add_argument("--limit", type=int)
    parser.add_argument("--cache", type=Path, default=Path("runs/trials"))
    args = parser.parse_args()
    pictures = [read_rgb(path) for path in spread(find_pictures([args.pictures]), args.limit)]
    if args.side:
        pictures = [ImageOps.fit(picture, (args.side, args.side)) for picture in pictures]
    judge, anchor = create_judge(args.judge), None
    pictures, predict = sheets(pictures, *args.sheet), partial(predictions, judge, *args.sheet)
    clean, content = predict(ranks.share(pictures)), list(map(picture_key, pictures))
    with closing(Cache(args.cache)) as cache:
        for codec in map(open_codec, args.codecs):
            key = key_of(content, codec.identity, judge.identity, RATES)
            if not ranks.gather(key in cache)[0]:
                cache.update({key: json.dumps(curve(codec, predict, pictures, clean)).encode()})
            rates, shifts, _ = zip(*(points := json.loads(cache[key])), strict=True)
            anchor = anchor or (rates, np.log(shifts))
            change = bd_rate(anchor, (rates, np.log(shifts)), lower_is_better=True).bd_rate
            if ranks.is_first():
                shown = ("{:.3f} bpp {:.3f} {:.1f} dB".format(*point) for point in points)
                figure = "n/a" if change is None else f"{change:+.1f}%"
                print(f"{codec.name:16}{figure:>8}", *shown, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
