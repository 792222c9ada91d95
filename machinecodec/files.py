"""Writing files so that a kill or a full disk leaves either the old file or the whole new one."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import FormatError, MachineCodecError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, and moves it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_json(path: Path, document: Any, indent: int | None = 1) -> None:
    write_bytes(path, (json.dumps(document, indent=indent, allow_nan=False) + "\n").encode())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FormatError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FormatError(f"{path} is not valid JSON: {error}") from None


@contextmanager
def fields_of(source: object) -> Iterator[None]:
    """In this block, a missing or malformed field is reported as a fault of `source`."""
    try:
        yield
    except KeyError as error:
        raise FormatError(f"{source}: {error} is missing") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise FormatError(f"{source} is malformed: {error}") from None


def refuse_existing(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise MachineCodecError(f"{path} exists; pass --force to replace it")


def find_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """The files below `folder` with a suffix in any case, sorted, without hidden ones."""

    def fail(error: OSError) -> None:
        raise error

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link that leads back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            Path(parent, name)
            for name in sorted(names)
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in suffixes
        ]
    return found
