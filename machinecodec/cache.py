"""Costly results, kept under the hash of all that they depend on. Safe to kill, and to delete."""

import hashlib
import io
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import MachineCodecError

Arrays = dict[str, NDArray[Any]]


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def picture_key(image: Image.Image) -> str:
    return key_of(image.mode, image.size, hashlib.sha256(image.tobytes()).hexdigest())


def pack(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> Arrays:
    with np.load(io.BytesIO(data)) as arrays:
        return dict(arrays)


class Cache:
    """One SQLite file, which several processes may share."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / "cache.sqlite"
        with self._named_errors():
            self._database = sqlite3.connect(self._path, timeout=600)
            self._database.execute("CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, value)")

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise MachineCodecError(f"{self._path}: {error}") from None

    def _select(self, column: str, key: str) -> Any:
        with self._named_errors():
            query = f"SELECT {column} FROM cache WHERE key = ?"
            rows = self._database.execute(query, [key]).fetchall()
        return rows[0][0] if rows else None

    def __contains__(self, key: str) -> bool:
        return self._select("1", key) is not None

    def __getitem__(self, key: str) -> Any:
        if (value := self._select("value", key)) is None:
            raise KeyError(key)
        return value

    def update(self, entries: Mapping[str, bytes | str | float]) -> None:
        """Stores all of them or none."""
        with self._named_errors(), self._database:
            self._database.executemany("REPLACE INTO cache VALUES (?, ?)", entries.items())

    def close(self) -> None:
        self._database.close()
