"""The two halves of the latent grid. An anchor is a position whose row + column is odd."""

import torch
import torch.nn.functional as F
from torch import Tensor


class Half:
    """The positions of one colour, in raster order."""

    def __init__(self, rows: int, columns: int, parity: int, device: torch.device) -> None:
        self.rows, self.columns = rows, columns
        places = torch.arange(rows * columns, device=device)
        mask = (places // columns + places % columns) % 2 == parity
        self.mask = mask.view(1, rows, columns, 1)
        # One of each two neighbours. `nonzero` would wait for a GPU.
        self.positions = (places + ~mask)[: rows * columns - parity : 2]

    def take(self, grid: Tensor) -> Tensor:
        """(batch, rows, columns, channels) to (batch, positions, channels)."""
        return grid.flatten(1, 2).index_select(1, self.positions)

    def spread(self, values: Tensor) -> Tensor:
        """The inverse of `take`, with zeros on the other half."""
        grid = values.new_zeros(len(values), self.rows * self.columns, values.shape[2])
        return grid.index_copy_(1, self.positions, values).unflatten(1, (self.rows, self.columns))

    def windows(self, grid: Tensor, size: int, every: int = 1) -> Tensor:
        """Each position's window, zero outside the grid: (batch, positions, cells, channels).

        With `every=2` only the cells of the other colour are given.
        """
        reach = size // 2
        stride = self.columns + 2 * reach
        span = torch.arange(size, device=grid.device)
        cells = (span[:, None] * stride + span).flatten()[every - 1 :: every]
        corners = self.positions // self.columns * stride + self.positions % self.columns
        padded = F.pad(grid, (0, 0, reach, reach, reach, reach)).flatten(1, 2)
        taken = padded.index_select(1, (corners[:, None] + cells).flatten())
        return taken.unflatten(1, (len(corners), len(cells)))


class Checkerboard:
    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        self.anchors = Half(rows, columns, 1, device)
        self.others = Half(rows, columns, 0, device)
