"""Running codecs and judges over a task's samples, doing only what the cache lacks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ..cache import Arrays, Cache, key_of, pack, picture_key, unpack
from ..codecs.base import Codec
from ..codecs.standard import Uncompressed
from ..progress import ahead
from .datasets.samples import Sample
from .tasks.base import Task

Point = tuple[Codec, float]
ORIGINAL: Point = (Uncompressed(), 0)
_GROUP_SAMPLES = 32


@dataclass(frozen=True)
class Seen:
    """A sample, once its picture has been read."""

    sample: Sample
    content: str
    pixels: int


class Harness:
    def __init__(self, task: Task, judges: Sequence[Any], cache: Cache) -> None:
        self.task, self._judges, self._cache = task, judges, cache
        self._identities = {id(judge): judge.identity for judge in judges}

    def _file_key(self, seen: Seen, point: Point) -> str:
        return key_of(seen.content, point[0].identity, float(point[1]))

    def _answer_key(self, seen: Seen, point: Point, judge: Any) -> str:
        asked = (self.task.name, self._identities[id(judge)], self.task.question(seen.sample))
        return key_of(self._file_key(seen, point), asked)

    def answer(self, seen: Seen, point: Point, judge: Any) -> Arrays:
        return unpack(self._cache[self._answer_key(seen, point, judge)])

    def bpp(self, seen: Seen, point: Point) -> float:
        return 8 * len(self._cache[self._file_key(seen, point)]) / seen.pixels

    def read(self, sample: Sample) -> tuple[Seen, Image.Image]:
        picture = self.task.picture(sample)
        return Seen(sample, picture_key(picture), picture.width * picture.height), picture

    def groups(self, samples: Iterable[Sample]) -> Iterator[list[tuple[Seen, Image.Image]]]:
        group = []
        for member in ahead(self.read, samples):
            group.append(member)
            pixels = sum(seen.pixels for seen, _ in group)
            if pixels >= self.task.group_pixels or len(group) == _GROUP_SAMPLES:
                yield group
                group = []
        if group:
            yield group

    def compress(self, group: Sequence[tuple[Seen, Image.Image]], point: Point) -> None:
        keys = {self._file_key(seen, point): picture for seen, picture in group}
        if missing := [key for key in keys if key not in self._cache]:
            files = point[0].compress_many([keys[key] for key in missing], point[1])
            self._cache.update(dict(zip(missing, files, strict=True)))

    def decoded(self, group: Sequence[tuple[Seen, Image.Image]], point: Point) -> list[Image.Image]:
        if point is ORIGINAL:
            return [picture for _, picture in group]
        return point[0].decompress_many([self._cache[self._file_key(s, point)] for s, _ in group])

    def measure(self, group: Sequence[tuple[Seen, Image.Image]], point: Point) -> None:
        if point is not ORIGINAL:
            self.compress(group, point)
        images: dict[int, Image.Image] = {}
        for judge in self._judges:
            keys = [self._answer_key(seen, point, judge) for seen, _ in group]
            if not (missing := [i for i, key in enumerate(keys) if key not in self._cache]):
                continue
            if new := [i for i in missing if i not in images]:
                images |= zip(new, self.decoded([group[i] for i in new], point), strict=True)
            samples, originals = (
                [group[i][0].sample for i in missing],
                [group[i][1] for i in missing],
            )
            answers = self.task.ask(judge, samples, originals, [images[i] for i in missing])
            self._cache.update(
                {keys[i]: pack(own) for i, own in zip(missing, answers, strict=True)}
            )
