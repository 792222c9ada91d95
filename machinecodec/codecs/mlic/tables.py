"""Probability tables. They are stored with the weights, so every machine has the same ones.

A table lists the masses of the symbols 0, -1, 1, -2, 2, ... and last that of an escape.
"""

import math
from collections.abc import Sequence

import constriction
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

LOWEST_SCALE = 0.11
HIGHEST_SCALE = 256.0
SCALE_COUNT = 64
_LOG_RATIO = math.log(HIGHEST_SCALE / LOWEST_SCALE) / (SCALE_COUNT - 1)
SCALES = LOWEST_SCALE * torch.exp(_LOG_RATIO * torch.arange(SCALE_COUNT, dtype=torch.float64))


def scale_positions(scales: Tensor) -> Tensor:
    """Where scales lie among the tables: table i serves the positions from i up to i + 1."""
    bounded = scales.nan_to_num(HIGHEST_SCALE).clamp_(LOWEST_SCALE, HIGHEST_SCALE)
    return bounded.log_().mul_(1 / _LOG_RATIO).add_(0.5 - math.log(LOWEST_SCALE) / _LOG_RATIO)


def zigzag(symbols: NDArray[np.int32]) -> NDArray[np.int32]:
    return (symbols << 1) ^ (symbols >> 31)


def unzigzag(codes: NDArray[np.int32]) -> NDArray[np.int32]:
    return (codes >> 1) ^ -(codes & 1)


def pack_tables(masses: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """From masses over -r..r to the stored form: all tables end to end, and their lengths."""
    tables = []
    for mass in masses:
        values = mass.double().cpu().numpy()
        order = unzigzag(np.arange(len(values), dtype=np.int32)) + len(values) // 2
        tables.append(np.append(values[order], max(1 - values.sum(), 1e-9)))
    lengths = torch.tensor([len(table) for table in tables], dtype=torch.int32)
    return torch.from_numpy(np.concatenate(tables)).float(), lengths


class Tables:
    def __init__(self, masses: Tensor, lengths: Tensor) -> None:
        whole = lengths.dtype == torch.int32 and masses.ndim == lengths.ndim == 1
        if not whole or (lengths < 2).any() or lengths.sum() != len(masses):
            raise ValueError("its tables do not have their stated lengths")
        if not ((masses >= 0) & (masses <= 1)).all() or (masses[lengths.cumsum(0) - 1] == 0).any():
            raise ValueError("its tables do not hold probabilities")
        self.escapes: NDArray[np.int32] = lengths.numpy() - 1
        self._masses = np.split(masses.double().numpy(), lengths.cumsum(0).tolist()[:-1])
        self._models: dict[int, object] = {}

    def model(self, index: int) -> object:
        if index not in self._models:
            categorical = constriction.stream.model.Categorical
            self._models[index] = categorical(self._masses[index], perfect=False)
        return self._models[index]
