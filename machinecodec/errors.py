"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable


class MachineCodecError(Exception):
    """The base of every error that names a problem with the input."""


class PictureError(MachineCodecError, OSError):
    """A picture cannot be read, or is past the size limit."""


class FormatError(MachineCodecError, OSError):
    """A stored file is damaged, of another kind, or of a newer version."""


class ModelError(MachineCodecError):
    """Weights are missing, or are not the ones needed."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> MachineCodecError:
    return MachineCodecError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")


def wrong_content() -> FormatError:
    return FormatError("the file's content does not match the size in its header")


def check_version(kind: str, found: int, supported: int) -> None:
    if found > supported:
        raise FormatError(
            f"this {kind} has format version {found}, and this release reads up to version "
            f"{supported}; upgrade machinecodec"
        )
