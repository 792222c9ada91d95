"""Mutates `.mci` files and checkpoints. Anything but a named error or an honest picture is a fault.

    python tests/fuzz.py 10000 500

runs that many of each, under a cap on memory and on each file's time.
"""

import faulthandler
import json
import random
import resource
import sys
import tempfile
import zlib
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import save

import machinecodec
from machinecodec.checkpoints.shipped import locate_codec
from machinecodec.checkpoints.store import Checkpoint
from machinecodec.codecs.mci import HEADER_BYTES, MODES, MciFile

MEMORY_BYTES = 2 << 30
SECONDS = 20
ODD_VALUES = (None, -1, 2, 1e999, "", "x", [], [9, 0], [[]], {}, {"a": 1})


def mutated(data, draw, reach=None):
    data = bytearray(data)
    for _ in range(draw.choice((1, 1, 2, 8))):
        at, length = draw.randrange(min(reach or len(data), len(data)) + 1), draw.randint(1, 9)
        old = data[at : at + 1] or b"\0"
        changes = [
            (1, bytes([old[0] ^ 1 << draw.randrange(8)])),
            (1, draw.choice((b"\0", b"\x7f", b"\x80", b"\xff"))),
            (length, draw.randbytes(length)),
            (length, b""),
            (0, draw.randbytes(length)),
            (len(data), b""),
        ]
        count, new = draw.choices(changes, (4, 3, 2, 1, 1, 1))[0]
        data[at : at + count] = new
    return bytes(data)


def resealed(data):
    fields, body = data[: HEADER_BYTES - 4], data[HEADER_BYTES:]
    return fields + zlib.crc32(fields + body).to_bytes(4) + body


def outcome(work, *arguments):
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    try:
        work(*arguments)
    except machinecodec.MachineCodecError as error:
        return type(error).__name__
    finally:
        faulthandler.cancel_dump_traceback_later()
    return "accepted"


def fuzz_files(count):
    codec, draw = machinecodec.load_codec("lite-mse", "cpu"), random.Random(0)
    figure = Image.effect_mandelbrot((70, 40), (-2, -1, 1, 1), 20)
    picture = Image.blend(figure, Image.linear_gradient("L").rotate(30).resize(figure.size), 0.5)
    originals = [codec.compress(picture.convert(mode), q) for mode in MODES for q in (1, 4)]
    originals.append(codec.compress(picture.resize((1100, 40)), 1))  # two tiles and a shading
    originals.append(machinecodec.load_codec("lite-mse", "cpu", scale=0.6).compress(picture, 1))
    originals += [codec.compress(figure.resize((9, 9), 0).convert(mode)) for mode in MODES]
    assert sum(MciFile.parse(data).lossless for data in originals) == len(MODES)

    def decode(data):
        image, file = codec.decompress(data), MciFile.parse(data)
        assert data == resealed(data)
        assert (image.size, image.mode) == ((file.width, file.height), file.mode)

    tally = Counter()
    for number in range(count):
        original = data = draw.choice(originals)
        while data == original:
            data = mutated(original, draw, draw.choice((None, None, HEADER_BYTES + 4)))
            data = resealed(data) if number % 2 else data
        tally["valid checksum" if number % 2 else "failing checksum", outcome(decode, data)] += 1
    return tally


def odd_checkpoint(whole, draw):
    """Wrong in its bytes, in its card, or in a tensor behind a valid fingerprint."""
    card, tensors = asdict(whole.card), dict(whole.tensors)
    if (kind := draw.choice(("bytes", "card", "tensor"))) == "card":
        card[draw.choice(list(card))] = draw.choice(ODD_VALUES)
    elif kind == "tensor":
        unchecked = [name for name in tensors if not name.startswith("network.")]
        name = draw.choice(draw.choice(([*tensors], unchecked, unchecked[-4:])))
        old = tensors.pop(name)
        forms = (
            old[1:],
            old.flatten()[0],
            -old,
            0 * old,
            10**4 * old,
            old / 0,
            old.int(),
            old[None],
        )
        if draw.random() < 0.9:
            tensors[name] = draw.choice(forms).clone()
        card = asdict(Checkpoint.sealed(whole.card, tensors).card)
    data = save(tensors, {"machinecodec": json.dumps(card)})
    return kind, mutated(data, draw, draw.choice((None, 1000, 60_000))) if kind == "bytes" else data


def fuzz_checkpoints(count):
    whole, draw = Checkpoint.read(locate_codec("lite-mse"), "codec"), random.Random(0)

    def use(path):
        codec = machinecodec.load_codec(path, "cpu")
        assert codec.decompress(codec.compress(Image.new("RGB", (9, 9), "red"))).size == (9, 9)

    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(count):
            kind, data = odd_checkpoint(whole, draw)
            (path := Path(folder, "odd.safetensors")).write_bytes(data)
            tally[kind, outcome(use, path)] += 1
    return tally


if __name__ == "__main__":
    torch.set_num_threads(1)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    tally = fuzz_files(int(sys.argv[1])) + fuzz_checkpoints(int(sys.argv[2]))
    json.dump({": ".join(key): tally[key] for key in sorted(tally)}, sys.stdout, indent=1)
