"""Times one thing through the API, in a process of its own, and prints seconds as JSON."""

import io
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image

import machinecodec
from machinecodec.pictures import find_pictures, read_rgb
from machinecodec.tensors import to_tensor

Coder = tuple[Callable, Callable]


def timed(work: Callable) -> tuple[float, object]:
    """The best of up to 15 runs. Work that takes over 10 s is run once."""
    times: list[float] = []
    while len(times) < 15 and sum(times) < (10 if len(times) < 3 else 2):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def yardstick() -> float:
    x, weight = torch.randn(1, 192, 256, 384), torch.randn(192, 192, 3, 3)
    return timed(lambda: torch.nn.functional.conv2d(x, weight, padding=1))[0]


def avif() -> Coder:
    def encode(image: Image.Image) -> bytes:
        image.save(buffer := io.BytesIO(), "AVIF", quality=35)
        return buffer.getvalue()

    return lambda images: list(map(encode, images)), lambda files: list(map(read_rgb, files))


def zoo(name: str) -> Coder:
    from compressai.zoo import image_models

    model = image_models[name](quality=4).eval()
    model.update()

    def encode(image: Image.Image) -> dict:
        padding = (0, -image.width % 64, 0, -image.height % 64)
        return model.compress(torch.nn.functional.pad(to_tensor(image), padding).contiguous())

    return (
        lambda images: list(map(encode, images)),
        lambda files: [model.decompress(file["strings"], file["shape"]) for file in files],
    )


def coding(name: str, source: Path) -> dict[str, float]:
    if name == "avif":
        encode, decode = avif()
    elif name.startswith("compressai:"):
        encode, decode = zoo(name.removeprefix("compressai:"))
    else:
        codec = machinecodec.load_codec(name, "cpu")
        encode, decode = codec.compress_many, codec.decompress_many
    images = [read_rgb(path) for path in find_pictures([source])]
    with torch.inference_mode():
        seconds, files = timed(lambda: encode(images))
        return {"encode": seconds, "decode": timed(lambda: decode(files))[0]}


def loss(name: str, source: Path) -> dict[str, float]:
    distortion, x = machinecodec.create_distortion(name), to_tensor(read_rgb(source))
    noisy = (x + 0.02 * torch.randn_like(x)).requires_grad_()
    return {"forward and backward": timed(lambda: distortion(x, noisy).sum().backward())[0]}


if __name__ == "__main__":
    kind, *words = sys.argv[1:]
    if kind == "yardstick":
        print(json.dumps({"": yardstick()}))
    else:
        print(json.dumps({"coding": coding, "loss": loss}[kind](words[0], Path(words[1]))))
