"""Times every feature on the CPU, through the API (warm) and the command line (cold).

    python benchmarks/speed.py PHOTOS [--only REGEX] [--skip REGEX]

Each case runs in its own process, which gives its peak memory. Prints a Markdown table.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from machinecodec.checkpoints.shipped import DEFAULT_CODEC, METRICS

HERE = Path(__file__).resolve().parent
INPUTS = ("224x224.jpg", "768x512.jpg", "12MP.jpg", "500x224x224")
PAPER = "paper.safetensors"
IMPORT = f"import-checkpoint paper.pth -o {PAPER} --force"


def api_cases() -> Iterator[str]:
    yield "yardstick"
    for codec, inputs in (
        (DEFAULT_CODEC, INPUTS),
        ("avif", INPUTS),
        (PAPER, INPUTS[:3]),
        ("compressai:mbt2018-mean", INPUTS[:2]),
        ("compressai:cheng2020-attn", INPUTS[:2]),
    ):
        yield from (f"coding {codec} {source}" for source in inputs)
    for name in dict.fromkeys(["ms-ssim", "lpips", "dists", "mlclipsim", *METRICS]):
        yield from (f"loss {name} {source}" for source in INPUTS[:2])


def commands() -> Iterator[str]:
    """Later ones read what earlier ones wrote."""
    yield from ("--help", "list", IMPORT)
    for source in INPUTS:
        yield f"compress {source} -o mci/{Path(source).stem}/"
        yield f"decompress mci/{Path(source).stem} -o png/{Path(source).stem}"
    yield from (f"compress {source} -o refined/ --effort 16" for source in INPUTS[:2])
    yield "info mci/12MP/12MP.mci"
    yield from (f"score {source} png/{Path(source).stem}" for source in INPUTS[:3])
    yield "train-codec 500x224x224 -o run --distortion mse --steps 20"
    yield "build-pcmp few -o pcmp --voter resnet50 --degradation jpeg --degradation webp"
    yield "train-metric pcmp -o head"
    yield "evaluate-metric pcmp --metric head.safetensors --split all"
    yield f"evaluate --task classification --data few --codec jpeg {DEFAULT_CODEC} -o curves"
    yield from ("bd-rate curves --anchor jpeg", "plot curves -o a.pdf", "report curves -o a.html")


def run(arguments: list[object], scratch: str) -> tuple[str, float, float]:
    """The output, the seconds and the peak MiB of a Python process."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=scratch,
            stdout=out,
            stderr=errors,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        for file in (out, errors):
            file.seek(0)
        if status:
            sys.exit(f"{arguments} failed:\n{errors.read()}")
        return out.read(), seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--skip", default="^$", metavar="REGEX")
    args = parser.parse_args()
    cases = {f"api {case}": [HERE / "warm.py", *case.split()] for case in api_cases()}
    cases["python -c 'import torch'"] = ["-c", "import torch"]
    cases |= {f"cli {case}": [HERE.parent / "cli.py", *case.split()] for case in commands()}
    chosen = [n for n in cases if re.search(args.only, n) and not re.search(args.skip, n)]

    with tempfile.TemporaryDirectory() as scratch:
        run([HERE / "inputs.py", args.photos.resolve(), scratch], scratch)
        if any(f"coding {PAPER}" in name for name in chosen):
            run(cases[f"cli {IMPORT}"], scratch)
        print("| case | seconds | yardsticks | peak MiB |\n|---|---|---|---|")
        for name in dict.fromkeys(["api yardstick", *chosen]):
            out, seconds, peak = run(cases[name], scratch)
            parts = json.loads(out) if name.startswith("api") else {"": seconds}
            if name == "api yardstick":
                yardstick = parts[""]
            for part, took in parts.items():
                label = f"`{name}` {part}".strip()
                print(f"| {label} | {took:.3f} | {took / yardstick:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
