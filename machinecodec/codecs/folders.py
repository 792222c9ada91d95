"""Compressing and decompressing many files. Reading and writing overlap the networks.

A file that fails is reported in its outcome, and the others are still done.
"""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ..errors import MachineCodecError
from ..files import refuse_existing, write_bytes
from ..pictures import read_picture
from ..progress import ahead
from .jobs import Job
from .learned import LearnedCodec, codec_for
from .mci import MciFile, read_mci

GROUP_PIXELS = 1_000_000  # small pictures are coded together, up to this many pixels
GROUP_FILES = 64
_LOSSLESS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True, "exact": True},
}
_FILE_ERRORS = (MachineCodecError, OSError)


@dataclass(frozen=True)
class Outcome:
    job: Job
    file: MciFile | None = None
    error: str | None = None


@dataclass(frozen=True)
class _Item[In]:
    job: Job
    content: In
    pixels: int


def compress_files(
    jobs: Sequence[Job], codec: LearnedCodec, quality: float | None, bpp: float | None, force: bool
) -> Iterator[Outcome]:
    def read(job: Job) -> _Item[Image.Image]:
        image = read_picture(job.source)
        return _Item(job, image, image.width * image.height)

    def code(images: list[Image.Image]) -> list[bytes]:
        if bpp is None:
            return codec.compress_many(images, quality)
        return [codec.compress(image, bpp=bpp) for image in images]

    def write(job: Job, data: bytes) -> MciFile:
        write_bytes(job.target, data)
        return MciFile.parse(data)

    codec.checked(quality)
    return _run(jobs, read, code, write, force)


def decompress_files(
    jobs: Sequence[Job], codec: LearnedCodec | None, device: str | None, force: bool
) -> Iterator[Outcome]:
    """Without a codec, each file is decoded by the shipped model that made it."""

    def read(job: Job) -> _Item[MciFile]:
        _picture_format(job)
        file = read_mci(job.source)
        return _Item(job, file, file.width * file.height)

    def code(files: list[MciFile]) -> list[tuple[MciFile, Image.Image]]:
        images = (codec or codec_for(files[0], device)).decompress_many(
            [f.to_bytes() for f in files]
        )
        return list(zip(files, images, strict=True))

    def write(job: Job, result: tuple[MciFile, Image.Image]) -> MciFile:
        file, image = result
        kind, buffer = _picture_format(job), io.BytesIO()
        image.save(buffer, kind, **_LOSSLESS.get(kind, {}))
        write_bytes(job.target, buffer.getvalue())
        return file

    return _run(jobs, read, code, write, force)


def _picture_format(job: Job) -> str:
    kind = Image.registered_extensions().get(job.target.suffix.lower())
    if kind is None or kind not in Image.SAVE:
        raise MachineCodecError(f"cannot write a picture named {job.target.name}; use .png")
    return kind


def _failure(job: Job, error: Exception) -> Outcome:
    message = str(error)
    named = str(job.source) in message
    return Outcome(job, error=message if named else f"{job.source}: {message}")


def _run[In, Out](
    jobs: Sequence[Job],
    read: Callable[[Job], _Item[In]],
    code: Callable[[list[In]], list[Out]],
    write: Callable[[Job, Out], MciFile],
    force: bool,
) -> Iterator[Outcome]:
    def load(job: Job) -> _Item[In] | Outcome:
        try:
            refuse_existing(job.target, force)
            return read(job)
        except _FILE_ERRORS as error:
            return _failure(job, error)

    def process(group: list[_Item[In]]) -> list[tuple[Job, Out] | Outcome]:
        try:
            results = code([item.content for item in group])
            return [(item.job, result) for item, result in zip(group, results, strict=True)]
        except _FILE_ERRORS as error:
            if len(group) == 1:
                return [_failure(group[0].job, error)]
            return [result for item in group for result in process([item])]

    def coded() -> Iterator[list[tuple[Job, Out] | Outcome]]:
        groups = _grouped(ahead(load, jobs))
        with closing(ahead(lambda _: next(groups, None), itertools.count(), depth=1)) as ready:
            while (group := next(ready)) is not None:
                yield [group] if isinstance(group, Outcome) else process(group)

    def store(result: tuple[Job, Out] | Outcome) -> Outcome:
        if isinstance(result, Outcome):
            return result
        try:
            return Outcome(result[0], write(*result))
        except _FILE_ERRORS as error:
            return _failure(result[0], error)

    return itertools.chain.from_iterable(ahead(lambda group: list(map(store, group)), coded()))


def _grouped[In](items: Iterable[_Item[In] | Outcome]) -> Iterator[list[_Item[In]] | Outcome]:
    group: list[_Item[In]] = []
    for item in items:
        if isinstance(item, Outcome):
            yield item
            continue
        group.append(item)
        if len(group) == GROUP_FILES or sum(member.pixels for member in group) >= GROUP_PIXELS:
            yield group
            group = []
    if group:
        yield group
