"""Convolutions with under half of the multiplications (Lavin and Gray, 2016).

They serve coding on a CPU: `in_float64` the prior, and the others the paper-size transforms.
"""

from functools import cache, reduce

import torch
import torch.nn.functional as F
from torch import Tensor

_TILE = 4
_STRIP = 6
_POINTS = (0, 0.625, -0.625, 1.5, -1.5, 1, -1)  # and infinity
_PART_BYTES = 10_000_000  # of transformed weights at a time, so that they stay in the cache


def is_coding(x: Tensor) -> bool:
    return x.is_cpu and not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")


@cache
def nnpack_pays() -> bool:
    """Its kernels are for AVX2. With AVX-512, `along_columns` is faster."""
    vectors = torch.backends.cpu.get_cpu_capability()
    return vectors == "AVX2" and torch.backends.nnpack.is_available()


def by_nnpack(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A 3x3 convolution of (batch, channels, rows, columns) that keeps the size."""
    return torch._nnpack_spatial_convolution(x.contiguous(), weight.contiguous(), bias, [1, 1])


@cache
def _matrices(tile: int, kernel: int, axes: int) -> list[Tensor]:
    """Flattened patches to points, kernels to points, and points to tiles."""
    span = tile + kernel - 1

    def evaluation(terms: int) -> Tensor:
        points = torch.tensor(_POINTS[: span - 1], dtype=torch.float64)
        return torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])

    along_one_axis = (evaluation(span).inverse().T, evaluation(kernel), evaluation(tile).T)
    return [reduce(torch.kron, [matrix.contiguous()] * axes) for matrix in along_one_axis]


def _apply(matrix: Tensor, stack: Tensor, out: Tensor | None = None) -> Tensor:
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack, out=out)


def along_columns(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The same convolution, with only the columns as polynomials.

    That leaves a 1x3 convolution at each point, for which torch has its widest vector kernels.
    """
    batch, inputs, rows, columns = x.shape
    span, down = _STRIP + 2, -(-rows // _STRIP)
    from_patches, from_kernels, to_tiles = (m.to(x) for m in _matrices(_STRIP, 3, 1))
    planes = x.new_empty(span, batch, down, columns * inputs)
    for picture, place in zip(x.permute(0, 2, 3, 1), planes.permute(1, 2, 0, 3), strict=True):
        strips = F.pad(picture.flatten(1), (0, 0, 1, 1 + -rows % _STRIP)).unfold(0, span, _STRIP)
        _apply(from_patches, strips.mT, place)
    planes = planes.unflatten(3, (columns, inputs)).movedim(4, 2)
    kernels = torch.einsum("pr,oirc->poic", from_kernels, weight)[:, :, :, None]

    products = x.new_empty(batch, down, span, columns, len(weight))
    for point, place in enumerate(products.permute(2, 0, 4, 1, 3)):
        own_bias = bias if point == _POINTS.index(1) else None  # which every row adds once
        place.copy_(F.conv2d(planes[point], kernels[point], own_bias, padding=(0, 1)))
    del strips, planes
    out = _apply(to_tiles, products.view(batch * down, span, -1))
    return out.view(batch, down * _STRIP, columns, -1)[:, :rows].permute(0, 3, 1, 2)


def in_float64(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A 3x3 or 5x5 convolution of (batch, rows, columns, channels) that keeps the size.

    Each 4x4 tile is a product of polynomials, which is taken at a few points and interpolated.
    Weights are transformed on each call, as keeping them would take gigabytes.
    """
    batch, rows, columns, inputs = x.shape
    kernel = weight.shape[2]
    reach, span = kernel // 2, _TILE + kernel - 1
    from_patches, from_kernels, to_tiles = _matrices(_TILE, kernel, 2)
    padded = F.pad(x, (0, 0, reach, reach + -columns % _TILE, reach, reach + -rows % _TILE))
    patches = padded.unfold(1, span, _TILE).unfold(2, span, _TILE).movedim(3, 5)
    down, across = patches.shape[1:3]
    patches = _apply(from_patches, patches.reshape(-1, span**2, inputs)).permute(1, 2, 0)

    out = x.new_empty(batch, down, _TILE, across, _TILE, len(weight))
    width = max(16, _PART_BYTES // (8 * span**2 * inputs) // 16 * 16)
    taps, places = weight.permute(0, 2, 3, 1).flatten(1, 2), out.permute(2, 4, 5, 0, 1, 3)
    parts = zip(taps.split(width), bias.split(width), places.split(width, 2), strict=True)
    for own_taps, own_bias, place in parts:
        products = _apply(from_kernels, own_taps).transpose(0, 1) @ patches
        tiles = (to_tiles @ products.flatten(1)).view(place.shape)
        torch.add(tiles, own_bias[:, None, None, None], out=place)
    return out.view(batch, down * _TILE, across * _TILE, -1)[:, :rows, :columns]
