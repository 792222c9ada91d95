"""How long work tells its caller where it stands. Only the command line prints."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol


class Progress(Protocol):
    def __call__(self, label: str, done: float, total: float, note: str = "") -> None: ...


def silent(label: str, done: float, total: float, note: str = "") -> None:
    """The default `Progress`."""


def tracked[T](items: Sequence[T], label: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(label, done, len(items))
        yield item
    progress(label, len(items), len(items))


def ahead[T, U](work: Callable[[T], U], items: Iterable[T], depth: int = 2) -> Generator[U]:
    """`map`, with `depth` items at a time being prepared in threads.

    A caller that stops early must close it. Python would otherwise wait for the threads in a
    finalizer, where a kill or Ctrl-C is ignored.
    """
    with ThreadPoolExecutor(depth) as pool:
        pending: deque[Future[U]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
