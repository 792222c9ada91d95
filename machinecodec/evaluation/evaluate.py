"""`evaluate`: from a task, codecs and judges to curve files."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .. import ranks
from ..cache import Cache
from ..codecs.base import Codec
from ..codecs.choice import open_codec
from ..errors import MachineCodecError
from ..files import write_json
from ..progress import Progress, ahead, silent, tracked
from .curves import Curve, examples_file, read_curve
from .examples import examples
from .harness import ORIGINAL, Harness
from .scoring import caveats, protocol_of, scored
from .tasks import create_task
from .tasks.base import Task


@dataclass(frozen=True)
class Plan:
    task: str
    data: Path
    codecs: Sequence[str]
    judges: Sequence[str] = ()
    labels: str | None = None
    limit: int | None = None
    example_bpp: float = 0.25
    force: bool = False  # replace curves that were measured under another protocol


def evaluate(
    plan: Plan, out: Path, device: str | None = None, progress: Progress = silent
) -> dict[Path, Curve]:
    """Writes one curve for each judge and codec. Only the first rank returns them."""
    task = create_task(plan.task, plan.data, plan.labels, plan.limit)
    codecs = [open_codec(spec, device) for spec in dict.fromkeys(plan.codecs)]
    _check_sides(codecs, task)
    panels = task.panels(list(dict.fromkeys(plan.judges)), device)
    with closing(Cache(out)) as cache:
        harness = Harness(task, [judge for judges in panels.values() for judge in judges], cache)
        # Every picture is decoded once now, so that a damaged one stops the run at its start.
        own = ranks.share(task.samples)
        read = [seen for seen, _ in ahead(harness.read, tracked(own, "reading", progress))]
        by_name = {seen.sample.name: seen for part in ranks.gather(read) for seen in part}
        seen = [by_name[sample.name] for sample in task.samples]

        blanks = {}
        for name, judges in panels.items():
            protocol = protocol_of(task, seen, name, judges)
            for codec in codecs:
                path = out / f"{_file_name(task.name, task.data.name, name, codec.name)}.json"
                blank = Curve(
                    codec.name,
                    {},
                    protocol,
                    codec_identity=codec.identity,
                    caveats=caveats(name, codec),
                )
                if path in blanks:
                    raise MachineCodecError(
                        f"two curves would be {path}; name a codec as LABEL=CODEC"
                    )
                if (
                    path.exists()
                    and not plan.force
                    and (unlike := read_curve(path).differences(blank))
                ):
                    raise MachineCodecError(
                        f"{path} has another protocol ({', '.join(unlike)}); --force replaces it"
                    )
                blanks[path] = (blank, codec, judges)

        points = [ORIGINAL, *((codec, q) for codec in codecs for q in codec.curve_qualities)]
        done = 0
        for group in harness.groups(own):
            for point in points:
                harness.measure(group, point)
                progress("evaluating", done := done + len(group), len(own) * len(points))
        ranks.gather(None)

        curves = {}
        for path in tracked(list(blanks) if ranks.is_first() else [], "scoring", progress):
            blank, codec, judges = blanks[path]
            curves[path] = scored(blank, harness, seen, codec, judges)
            curves[path].write(path)
            shown = [examples(harness, judges, own, plan.example_bpp) for own in (None, codec)]
            write_json(
                examples_file(path), dict(zip(("originals", "decoded"), shown, strict=True)), None
            )
    return curves


def _check_sides(codecs: Sequence[Codec], task: Task) -> None:
    for codec in codecs:
        for sample, size in zip(task.samples, task.sizes, strict=True):
            if max(size) > codec.max_side:
                raise MachineCodecError(
                    f"{task.where(sample)}: {codec.name} takes sides up to {codec.max_side}"
                )


def _file_name(*parts: str) -> str:
    return "_".join(
        re.sub(r"[^\w.@+-]+", "-", part).strip("-")[-60:] for part in parts if part
    ).lower()
