"""MLIC++'s attention contexts. The channel context is a plain stack of convolutions."""

from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .checkerboard import Checkerboard
from .layers import Conv, Depthwise, separable_mlp

HEADS = 2
MASK_PENALTY = 100.0


class LocalContext(nn.Module):
    """Attention among the cells of the window around each non-anchor."""

    relative_position_index: Tensor

    def __init__(self, inputs: int, width: int, outputs: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.norm1 = nn.LayerNorm(inputs)
        self.qkv_proj = nn.Linear(inputs, 3 * width)
        self.relative_position_table = nn.Parameter(torch.zeros((2 * window - 1) ** 2, HEADS))
        self.fusion = nn.Conv2d(width, 2 * width, window)
        self.proj = nn.Linear(2 * width, outputs)
        self.norm2 = nn.LayerNorm(outputs)
        self.mlp = nn.Sequential(
            OrderedDict(
                fc1=nn.Linear(outputs, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, outputs)
            )
        )
        span = torch.arange(window, device="cpu")
        cells = torch.cartesian_prod(span, span)
        offsets = cells[:, None] - cells + window - 1
        index = offsets[..., 0] * (2 * window - 1) + offsets[..., 1]
        self.register_buffer("relative_position_index", index, persistent=False)

    def forward(self, anchors: Tensor, board: Checkerboard) -> Tensor:
        """From the slice's anchors on their grid to (batch, non-anchors, outputs)."""
        qkv = self.qkv_proj(self.norm1(anchors)).to(anchors.dtype)
        # Heads are interleaved in the projection, and contiguous from here on.
        qkv = qkv.unflatten(-1, (3, -1, HEADS)).transpose(-1, -2).flatten(-3)
        cells = board.others.windows(qkv, self.window).flatten(0, 1)
        q, k, v = cells.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)

        known = board.others.windows(board.anchors.mask.to(qkv.dtype), self.window)[0]
        penalty = (known * known.mT - 1) * MASK_PENALTY
        bias = self.relative_position_table[self.relative_position_index].permute(2, 0, 1)
        bias = (bias + penalty[:, None]).repeat(len(anchors), 1, 1, 1)
        with torch.autocast(qkv.device.type, enabled=False):  # 16 bits would lose bias to penalty
            attended = F.scaled_dot_product_attention(q, k, v, bias)

        attended = attended.transpose(1, 2).reshape(len(anchors), len(known), -1)
        fusion = self.fusion.weight.permute(0, 2, 3, 1).flatten(1)
        t = self.proj(F.linear(attended, fusion, self.fusion.bias))
        return t + self.mlp(self.norm2(t.to(anchors.dtype)))


def _projection(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(Conv(inputs, width), Depthwise(width))


def _linear_attention(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """All three are (batch, positions, channels); the queries may have other positions."""
    q, k, v = (t.unflatten(-1, (heads, -1)).transpose(1, 2) for t in (queries, keys, values))
    summary = k.mT.softmax(-1) @ v
    return (q.softmax(-1) @ summary).transpose(1, 2).flatten(2)


class InterContext(nn.Module):
    """Linear attention over all positions of the finished slices."""

    def __init__(self, inputs: int, width: int, heads: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.heads = heads
        self.queries = _projection(inputs, width)
        self.keys = _projection(inputs, width)
        self.values = _projection(inputs, width)
        self.reprojection = Conv(width, outputs * 3 // 2, kernel)
        self.mlp = separable_mlp(outputs * 3 // 2, 2 * outputs, outputs)
        self.skip = Conv(outputs * 3 // 2, outputs)

    def forward(self, done: Tensor) -> Tensor:
        q, k, v = (part(done).flatten(1, 2) for part in (self.queries, self.keys, self.values))
        t = self.reprojection(_linear_attention(q, k, v, self.heads).unflatten(1, done.shape[1:3]))
        return self.skip(t) + self.mlp(t)


class IntraContext(nn.Module):
    """Mixes this slice's anchors by how alike the positions were in the previous slice."""

    def __init__(self, previous: int, inputs: int, width: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.queries = _projection(previous, width)
        self.keys = _projection(previous, width)
        self.values = _projection(inputs, width)
        self.reprojection = Conv(width, outputs, kernel)
        self.mlp = separable_mlp(outputs, 2 * outputs, outputs)

    def forward(self, previous: Tensor, anchors: Tensor, board: Checkerboard) -> Tensor:
        q = board.others.take(self.queries(previous * board.others.mask))
        k = board.anchors.take(self.keys(previous * board.anchors.mask))
        v = board.anchors.take(self.values(anchors))
        t = self.reprojection(board.others.spread(_linear_attention(q, k, v, HEADS)))
        return t + self.mlp(t)
