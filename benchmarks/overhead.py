"""How much time `evaluate` adds to what its codec and its judge take.

    python benchmarks/overhead.py TASK DATA CODEC JUDGE [--limit N]

Loading the two is left out. The report's examples count as overhead, coding and judging included.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from machinecodec.evaluation import evaluate
from machinecodec.evaluation.tasks import base
from machinecodec.process import keep_freed_memory

WORK = ("compress_many", "decompress_many", "predict", "answer")
seconds: Counter[str] = Counter()
running: list[str] = []


def clocked(kind: str, function: Callable) -> Callable:
    """Time counts for the outermost clocked call."""

    def call(*args: object) -> object:
        running.append(kind)
        began, result = time.perf_counter(), function(*args)
        if running.pop() and not running:
            seconds[kind] += time.perf_counter() - began
        return result

    return call


def watched(create: Callable) -> Callable:
    def call(*args: object) -> object:
        made = create(*args)
        for name in filter(lambda name: hasattr(made, name), WORK):
            setattr(made, name, clocked("work", getattr(made, name)))
        return made

    return clocked("loading", call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("task", "data", "codec", "judge"):
        parser.add_argument(name)
    parser.add_argument("--limit", type=int)
    args = parser.parse_args()
    keep_freed_memory()
    evaluate.open_codec, base.create_judge = map(watched, (evaluate.open_codec, base.create_judge))
    evaluate.examples = clocked("examples", evaluate.examples)
    plan = evaluate.Plan(args.task, Path(args.data), [args.codec], [args.judge], limit=args.limit)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        evaluate.evaluate(plan, Path(folder))
        added = time.perf_counter() - began - seconds["loading"] - seconds["work"]
    print(
        f"codec and judge take {seconds['work']:.1f} s, and the harness adds "
        f"{added / seconds['work']:.1%}, of which {seconds['examples'] / added:.0%} is examples"
    )


if __name__ == "__main__":
    main()
