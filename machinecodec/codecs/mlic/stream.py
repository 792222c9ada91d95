"""One tile's symbols as bytes, through constriction's ANS coder, which decodes any input safely.

Encoder and decoder compute scales in float64, where machines agree to about 1e-14. That still
leaves a scale that falls on the boundary between two tables. So the encoder lists the scales
within `MARGIN` of one, and for those both sides take the table above the nearest boundary.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import constriction
import numpy as np
import torch
from numpy.typing import NDArray

from ...errors import FormatError, ModelError
from .tables import SCALE_COUNT, Tables, unzigzag, zigzag

Integers = NDArray[np.int32]

MARGIN = 2.0**-18  # of a table's width: 5e-7 in the logarithm of a scale
_ESCAPE_BITS = 22
_CHECK_BITS = 20
_Uniform = constriction.stream.model.Uniform
_WIDTHS = _Uniform(_ESCAPE_BITS)
# For the number of listed scales, which is nearly always 0.
_COUNTS = Tables(torch.tensor([1 - 2.0**-8, 2.0**-8]), torch.tensor([2], dtype=torch.int32))
_ONLY_TABLE = np.zeros(1, np.int16)


def _mismatch() -> FormatError:
    return FormatError("the file's content does not decode to the symbols that were written")


def _runs(indexes: NDArray[np.int16]) -> tuple[NDArray[np.intp], Iterator[tuple[int, slice]]]:
    """The order that sorts symbols by table, and each table's run in that order."""
    order = np.argsort(indexes, kind="stable")
    ordered = indexes[order]
    starts = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
    runs = map(slice, starts[:-1], starts[1:], strict=True)
    return order, zip(ordered[starts[:-1]].tolist(), runs, strict=True)


def _table_indexes(positions: NDArray[np.float64], listed: NDArray[Any]) -> NDArray[np.int16]:
    indexes = positions.astype(np.int16)
    indexes[listed] = np.minimum(np.rint(positions[listed]), SCALE_COUNT - 1)
    return indexes


def _first_state(checksum: int) -> NDArray[np.uint32]:
    """The coder starts from the symbols' checksum, in bits that ANS would otherwise waste."""
    return np.array([1 + checksum % 2**_CHECK_BITS], np.uint32)


class StreamWriter:
    def __init__(self) -> None:
        self._queue: list[tuple[Any, ...]] = []  # ANS is a stack, so coding waits for the end
        self._checksum = 0

    def write(self, symbols: Integers, indexes: NDArray[np.int16], tables: Tables) -> None:
        if (
            not -(2 ** (_ESCAPE_BITS - 2))
            < symbols.min()
            <= symbols.max()
            < 2 ** (_ESCAPE_BITS - 2)
        ):
            raise ModelError("the model's latents overflow on this picture")
        self._checksum = zlib.crc32(symbols.astype("<i4", copy=False).data, self._checksum)
        order, runs = _runs(indexes)
        codes, escapes = zigzag(symbols)[order], tables.escapes[indexes[order]]
        bounded = np.minimum(codes, escapes)
        self._queue += [(bounded[run], tables.model(index)) for index, run in runs]
        if len(excess := (codes - escapes)[bounded == escapes]):
            widths = np.frexp(excess | 1)[1].astype(np.int32)
            self._queue += [(widths - 1, _WIDTHS), (excess, _Uniform(), 1 << widths)]

    def write_scaled(
        self, symbols: Integers, positions: NDArray[np.float64], tables: Tables
    ) -> None:
        """Writes symbols whose tables follow from computed `scale_positions`."""
        listed = np.flatnonzero(np.abs(positions - np.rint(positions)) < MARGIN).astype(np.int32)
        self.write(unzigzag(np.array([len(listed)], np.int32)), _ONLY_TABLE, _COUNTS)
        self._queue.append((listed, _Uniform(len(positions))))
        self.write(symbols, _table_indexes(positions, listed), tables)

    def finish(self) -> bytes:
        coder = constriction.stream.stack.AnsCoder(_first_state(self._checksum))
        for arguments in reversed(self._queue):
            coder.encode_reverse(*arguments)
        return bytes(coder.get_compressed().astype("<u4").tobytes().rstrip(b"\0"))


class StreamReader:
    def __init__(self, data: bytes) -> None:
        if not data or data[-1] == 0:
            raise _mismatch()
        words = np.frombuffer(data + b"\0" * (-len(data) % 4), "<u4").astype(np.uint32)
        self._coder = constriction.stream.stack.AnsCoder(words)
        self._checksum = 0

    def read(self, indexes: NDArray[np.int16], tables: Tables) -> Integers:
        order, runs = _runs(indexes)
        codes = np.concatenate(
            [self._coder.decode(tables.model(index), run.stop - run.start) for index, run in runs]
        )
        if len(escaped := np.flatnonzero(codes == tables.escapes[indexes[order]])):
            widths = self._coder.decode(_WIDTHS, len(escaped)) + 1
            codes[escaped] += self._coder.decode(_Uniform(), 1 << widths)
        symbols = np.empty_like(codes)
        symbols[order] = unzigzag(codes)
        self._checksum = zlib.crc32(symbols.astype("<i4", copy=False).data, self._checksum)
        return symbols

    def read_scaled(self, positions: NDArray[np.float64], tables: Tables) -> Integers:
        count = int(zigzag(self.read(_ONLY_TABLE, _COUNTS))[0])
        if count > len(positions):
            raise _mismatch()
        listed = self._coder.decode(_Uniform(len(positions)), count)
        return self.read(_table_indexes(positions, listed), tables)

    def finish(self) -> None:
        """Fails unless exactly what was written has been read."""
        if not np.array_equal(self._coder.get_compressed(), _first_state(self._checksum)):
            raise _mismatch()
