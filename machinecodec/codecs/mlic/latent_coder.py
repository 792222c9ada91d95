"""Latents to bytes and back, alike on every machine.

The prior runs on the CPU in float64. A large latent is cut into tiles that are coded apart, which
bounds memory. The transforms see the whole latent.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...checkpoints.store import Checkpoint
from ...errors import ModelError, wrong_content
from ...files import fields_of
from .network import HYPER_STRIDE, Network, Pass
from .rate import HYPER_LEVELS, hyper_level
from .stream import StreamReader, StreamWriter
from .tables import SCALE_COUNT, Tables, scale_positions

TILE_SIDE = 64  # part of the file format
BATCH_POSITIONS = 2048  # small latents of one size share a batch, up to this many positions

Size = tuple[int, int]
Tile = tuple[slice, slice]


def tiles(size: Size, side: int) -> list[Tile]:
    """Near-equal tiles in raster order, with inner edges on the hyperprior's grid."""

    def spans(length: int) -> list[slice]:
        count = -(-length // side)
        edges = [length * i // count // HYPER_STRIDE * HYPER_STRIDE for i in range(count)]
        return [slice(*pair) for pair in pairwise([*edges, length])]

    return list(product(spans(size[0]), spans(size[1])))


def tile_count(size: Size) -> int:
    return len(tiles(size, TILE_SIDE))


def alike(sizes: Sequence[Size]) -> Iterator[list[int]]:
    """The numbers of latents of one size, as many at a time as make a good batch."""
    by_size = defaultdict(list)
    for number, size in enumerate(sizes):
        by_size[size].append(number)
    for (rows, columns), numbers in by_size.items():
        count = max(1, BATCH_POSITIONS // (rows * columns))
        yield from (numbers[start : start + count] for start in range(0, len(numbers), count))


def _batches(sizes: Sequence[Size]) -> Iterator[tuple[Size, list[tuple[int, int, Tile]]]]:
    """Tiles of one shape, each as (latent's number, tile's number, tile)."""
    members = [
        (owner, *own)
        for owner, size in enumerate(sizes)
        for own in enumerate(tiles(size, TILE_SIDE))
    ]
    shapes = [(r.stop - r.start, c.stop - c.start) for _, _, (r, c) in members]
    for numbers in alike(shapes):
        yield shapes[numbers[0]], [members[number] for number in numbers]


def _integers(rounded: Tensor) -> NDArray[np.int32]:
    if not rounded.sum().isfinite():
        raise ModelError("the model's latents are not finite on this picture")
    return rounded.flatten(1).clamp(-(2**30), 2**30).int().numpy()


class LatentCoder:
    """Takes over the network's prior. Latents are (rows, columns, channels)."""

    def __init__(self, network: Network, checkpoint: Checkpoint) -> None:
        self._h_a = network.h_a
        self._prior = network.prior.to("cpu", torch.float64)
        with fields_of("the checkpoint"):
            self._medians = checkpoint.tensors["entropy_bottleneck.quantiles"][:, 0, 1].double()
            self._y_tables = Tables(**checkpoint.part("tables.y."))
            self._z_tables = Tables(**checkpoint.part("tables.z."))
            counts = (len(self._y_tables.escapes), len(self._z_tables.escapes), self._medians.shape)
            channels = self._prior.z_channels
            if counts != (SCALE_COUNT, HYPER_LEVELS * channels, (channels,)):
                raise ValueError("its tables do not fit its architecture")

    def encode(self, latents: Sequence[Tensor], qualities: Sequence[float]) -> list[list[bytes]]:
        """The streams of each latent's tiles. The latents become what those decode to."""
        sizes = [(y.shape[0], y.shape[1]) for y in latents]
        streams = [[b""] * tile_count(size) for size in sizes]
        for _, members in _batches(sizes):
            y = torch.stack([latents[owner][tile] for owner, _, tile in members])
            quality = torch.tensor([qualities[owner] for owner, *_ in members], dtype=torch.float64)
            coded = zip(members, *self._encode(y, quality), strict=True)
            for (owner, number, tile), data, y_hat in coded:
                streams[owner][number], latents[owner][tile] = data, y_hat
        return streams

    def decode(
        self, streams: Sequence[Sequence[bytes]], sizes: Sequence[Size], qualities: Sequence[float]
    ) -> list[Tensor]:
        if [len(own) for own in streams] != list(map(tile_count, sizes)):
            raise wrong_content()
        latents = [torch.empty(*size, self._prior.y_channels) for size in sizes]
        for shape, members in _batches(sizes):
            readers = [StreamReader(streams[owner][number]) for owner, number, _ in members]
            quality = torch.tensor([qualities[owner] for owner, *_ in members], dtype=torch.float64)
            decoded = self._decode(readers, shape, quality)
            for (owner, _, tile), y_hat in zip(members, decoded, strict=True):
                latents[owner][tile] = y_hat
        return latents

    def _z_coding(self, size: Sequence[int], quality: Tensor) -> tuple[Tensor, Tensor]:
        """z's quantisation step, and the table of each of its symbols."""
        level, channels = hyper_level(quality), self._prior.z_channels
        indexes = level[:, None, None, None] * channels + torch.arange(channels)
        rows, columns = (-(-side // HYPER_STRIDE) for side in size)
        return self._prior.rate.z_step(level), indexes.short().expand(-1, rows, columns, -1)

    def _encode(self, y: Tensor, quality: Tensor) -> tuple[list[bytes], Tensor]:
        writers = [StreamWriter() for _ in y]
        step, indexes = self._z_coding(y.shape[1:3], quality)
        z = ((self._h_a(y).cpu() - self._medians) / step).round()
        for writer, own, tables in zip(writers, _integers(z), indexes.flatten(1), strict=True):
            writer.write(own, tables.numpy(), self._z_tables)
        y_in_steps = y.cpu() / self._prior.rate.y_step(quality)

        def symbols(current: Pass) -> Tensor:
            rounded = current.residuals(y_in_steps).round_()
            positions = scale_positions(current.scales).flatten(1).numpy()
            for writer, own, where in zip(writers, _integers(rounded), positions, strict=True):
                writer.write_scaled(own, where, self._y_tables)
            return rounded

        y_hat = self._prior.walk(z * step + self._medians, y.shape[1:3], quality, symbols)
        return [writer.finish() for writer in writers], y_hat

    def _decode(self, readers: list[StreamReader], size: Size, quality: Tensor) -> Tensor:
        step, indexes = self._z_coding(size, quality)
        pairs = zip(readers, indexes.flatten(1).numpy(), strict=True)
        z = torch.from_numpy(np.stack([r.read(tables, self._z_tables) for r, tables in pairs]))

        def symbols(current: Pass) -> Tensor:
            pairs = zip(readers, scale_positions(current.scales).flatten(1).numpy(), strict=True)
            read = np.stack([r.read_scaled(where, self._y_tables) for r, where in pairs])
            return torch.from_numpy(read).view(current.scales.shape).double()

        y_hat = self._prior.walk(
            z.view(indexes.shape) * step + self._medians, size, quality, symbols
        )
        for reader in readers:
            reader.finish()
        return y_hat
