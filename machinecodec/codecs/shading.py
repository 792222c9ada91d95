"""The shading of a large picture: a correction of its colours, block by block.

At low rates the latent holds an area's colour only to within some ten levels. Over a sky that error
is no noise: it follows the prior's guesses, and so shows the tiles' borders, the hyperprior's grid
and bands of colour. For each cell of blocks, the encoder therefore chooses how much the decoder
smooths the blocks' colours, and sends the offset that is then left. Detail within a block is kept.

The decoder's side is part of the file format, and is continuous in the picture, so that machines
still agree within one level. Pictures are (1, 3, height, width) in [0, 1].
"""

import zlib

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import wrong_content
from .exact import deflate, inflate
from .quality import MIDDLE

BLOCK = 4  # pixels
_GROUP = 4  # blocks. Smoothing runs on these, as it is then far quicker
_CELL = 24  # blocks
_VERSIONS = 3
_AXES = torch.tensor([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) * torch.tensor([[1], [1.5], [0.5]]).sqrt()
_FITTING_ROUNDS = 4
# Smaller pictures are one tile, and models gain nothing there for the shading's bits.
LARGEST_PLAIN_SIDE = 768


def needs_shading(coded_size: tuple[int, int]) -> bool:
    return max(coded_size) > LARGEST_PLAIN_SIDE


def block_colours(picture: Tensor) -> Tensor:
    """In levels, on the CPU."""
    return F.avg_pool2d(picture, BLOCK).cpu() * 255


def encode_shading(wanted: Tensor, decoded: Tensor, quality: float) -> bytes:
    """From the `block_colours` of the original and of the decoded picture."""

    def by_cell(blocks: Tensor) -> Tensor:
        return F.interpolate(blocks, _cells(decoded), mode="bilinear", antialias=True)

    versions = _versions(decoded)
    errors = wanted - versions
    uneven = errors - _spread(by_cell(errors), decoded)
    choices = by_cell(uneven.square().sum(1, keepdim=True)).argmin(0, keepdim=True)
    error = wanted - _chosen(versions, choices)
    offsets = by_cell(error)
    for _ in range(_FITTING_ROUNDS - 1):
        offsets += by_cell(error - _spread(offsets, decoded))
    steps = torch.einsum("ac,bcij->baij", _AXES / 3, offsets) / _step(quality)
    planes = torch.cat([choices, steps.round().clamp(-128, 127)], 1)
    return deflate(planes.to(torch.int8).numpy().tobytes(), zlib.Z_RLE)


def apply_shading(picture: Tensor, data: bytes, quality: float) -> None:
    decoded = block_colours(picture)
    rows, columns = _cells(decoded)
    raw = bytearray(inflate(data, 4 * rows * columns))
    choices, steps = (
        torch.frombuffer(raw, dtype=torch.int8).view(1, 4, rows, columns).split([1, 3], 1)
    )
    if not 0 <= choices.min() <= choices.max() <= _VERSIONS - 1:
        raise wrong_content()
    offsets = torch.einsum("ac,baij->bcij", _AXES, steps * _step(quality))
    change = _chosen(_versions(decoded), choices) + _spread(offsets, decoded) - decoded
    picture += _spread(
        (change / 255).to(picture.device, memory_format=torch.channels_last), picture
    )


def _step(quality: float) -> float:
    return float(2 ** ((MIDDLE - quality) / 2))


def _cells(blocks: Tensor) -> list[int]:
    return [-(-side // _CELL) for side in blocks.shape[2:]]


def _spread(coarse: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(coarse, like.shape[2:], mode="bilinear")


def _versions(blocks: Tensor) -> Tensor:
    """As they are, gently smoothed with each group's detail kept, and wholly smooth."""
    groups = F.avg_pool2d(blocks, _GROUP)
    gentle = _smoothed(groups, reach=3, tolerance=10)
    smooth = _smoothed(gentle, reach=6, tolerance=25)
    return torch.cat([blocks, blocks + _spread(gentle - groups, blocks), _spread(smooth, blocks)])


def _smoothed(groups: Tensor, reach: int, tolerance: float) -> Tensor:
    """A bilateral filter, so that colours do not run over the edges of objects."""
    taps = reach + 1 - torch.arange(-reach, reach + 1).abs()
    for _ in ("along rows", "along columns"):
        windows, inside = (
            F.pad(own, (reach, reach)).unfold(-1, len(taps), 1)
            for own in (groups, torch.ones(groups.shape[-1]))
        )
        distances = (windows - groups[..., None]).square().mean(1, keepdim=True)
        weights = taps * inside * (distances / (-2 * tolerance**2)).exp()
        groups = ((weights * windows).sum(-1) / weights.sum(-1)).mT
    return groups


def _chosen(versions: Tensor, choices: Tensor) -> Tensor:
    shares = (choices == torch.arange(len(versions)).view(-1, 1, 1, 1)).float()
    return (_spread(shares, versions) * versions).sum(0, keepdim=True)
