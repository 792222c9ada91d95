"""A transform as a chain of sections, so that a picture of any size runs in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from torch import Tensor, nn

# A tile's side, counted at the coarser end of a section. Larger tensors would be mapped afresh by
# the allocator for each layer, which costs more than the tiles' overlap.
TILE_POSITIONS = 64


@dataclass(frozen=True)
class Section:
    """Some layers of a transform. Strides and reach are in the picture's pixels."""

    run: Callable[[Tensor, Tensor], Tensor]
    stride_in: int
    stride_out: int
    reach: int  # no output depends on input farther away; a multiple of both strides

    def tiled(self, x: Tensor, quality: Tensor) -> Tensor:
        """The same as `run`, computed on overlapping tiles."""
        height, width = (side * self.stride_in for side in x.shape[1:3])
        row_spans, column_spans = self._spans(height), self._spans(width)
        if len(row_spans) == len(column_spans) == 1:
            return self.run(x, quality)
        out = None
        for rows, columns in product(row_spans, column_spans):
            part = self.run(x[:, rows[0], columns[0]], quality)
            if out is None:
                size = (height // self.stride_out, width // self.stride_out)
                out = part.new_empty(len(x), *size, part.shape[3])
            out[:, rows[2], columns[2]] = part[:, rows[1], columns[1]]
        assert out is not None
        return out

    def _spans(self, length: int) -> list[tuple[slice, slice, slice]]:
        """Along one axis: what each tile reads, what it keeps, and where that goes."""
        unit, out = max(self.stride_in, self.stride_out), self.stride_out
        count = max(1, round(length / unit / TILE_POSITIONS))
        spans = []
        for start, stop in pairwise(length // unit * i // count * unit for i in range(count + 1)):
            low, high = max(0, start - self.reach), stop + self.reach
            read = slice(low // self.stride_in, high // self.stride_in)
            keep = slice((start - low) // out, (stop - low) // out)
            spans.append((read, keep, slice(start // out, stop // out)))
        return spans


class Transform(nn.Module):
    """g_a or g_s, between RGB in [0, 1] and the latent, both (batch, rows, columns, channels)."""

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def forward(
        self, x: Tensor, quality: Tensor, tiled: bool = False, biases: Sequence[Tensor] = ()
    ) -> Tensor:
        """`biases`, if any, are added to what enters each section."""
        for number, section in enumerate(self.sections()):
            if biases:
                x = x + biases[number]
            x = section.tiled(x, quality) if tiled else section.run(x, quality)
        return x
