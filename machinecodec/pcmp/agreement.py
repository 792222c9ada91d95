"""`evaluate-metric`: rows that say how well each metric agrees with a set's labels."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ..cache import Cache
from ..distortions.metric import Metric
from ..distortions.scoring import match, score
from ..progress import Progress, silent, tracked
from .measured import Teacher, values_on
from .opinions import Columns, read_opinions
from .points import family_of
from .released import open_pcmp
from .statistics import against_opinions, against_votes

ALL = "all"


def _sign(metric: Metric) -> int:
    return 1 if metric.higher_is_better else -1


def on_pcmp(
    path: Path,
    metric_names: Sequence[str],
    split: str = "test",
    voters: Sequence[str] | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """A task's row counts the votes of its voters; a family's, the pairs that it is part of."""
    votes = open_pcmp(path, device)
    votes.check_voters(voters)
    references = votes.split(split)
    metrics = [Metric(name, device) for name in metric_names]
    with closing(Cache(path)) as cache:
        teacher = Teacher(cache, device)
        values = [
            values_on(votes, reference, metrics, cache, teacher)
            for reference in tracked(references, "measuring", progress)
        ]

    def pairs_of(own: Sequence[str] | None) -> list[tuple[int, Any]]:
        return [(i, pair) for i, r in enumerate(references) for pair in votes.pairs(r, own)]

    groups = {ALL: pairs_of(voters)}
    counted = {voter: votes.voters[voter] for voter in voters or votes.voters}
    for task in sorted({*counted.values()}):
        groups[f"task {task}"] = pairs_of([voter for voter in counted if counted[voter] == task])
    for i, pair in sorted(groups[ALL], key=lambda own: own[1].first):
        for family in sorted({family_of(pair.first), family_of(pair.second)}):
            groups.setdefault(f"family {family}", []).append((i, pair))

    rows = []
    for group, pairs in tracked([g for g in groups.items() if g[1]], "resampling", progress):
        shares = np.array([pair.share for _, pair in pairs])
        for m, metric in enumerate(metrics):
            lead = np.array([values[i][m][p.first] - values[i][m][p.second] for i, p in pairs])
            found = against_votes(_sign(metric) * lead, shares, [i for i, _ in pairs])
            rows.append({"metric": metric.name, "group": group} | found)
    return rows


def on_opinions(
    path: Path,
    metric_names: Sequence[str],
    columns: Columns,
    device: str | None = None,
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    opinions = sorted(read_opinions(path, columns), key=lambda opinion: opinion.reference)
    pairs = [pair for own in opinions for pair in match(own.reference, [own.distorted])]
    metrics = [Metric(name, device) for name in metric_names]
    values = list(score(tracked(pairs, "measuring", progress), metrics))
    rows = []
    for group in [None, *sorted({opinion.group for opinion in opinions} - {""})]:
        chosen = [i for i, opinion in enumerate(opinions) if group in (None, opinion.group)]
        scores = np.array([opinions[i].score for i in chosen])
        for metric in metrics:
            quality = _sign(metric) * np.array([values[i][metric.name] for i in chosen])
            found = against_opinions(quality, scores, [opinions[i].reference for i in chosen])
            rows.append(
                {"metric": metric.name, "group": f"group {group}" if group else ALL} | found
            )
    return rows


def table(rows: Sequence[dict[str, Any]]) -> list[list[str]]:
    """Each statistic with its 95% interval."""

    def cell(row: dict[str, Any], key: str) -> str:
        if not isinstance(value := row[key], float):
            return "n/a" if value is None else str(value)
        style = "{:.1%}" if key == "accuracy" else "{:.3f}"
        ci = row[f"{key}_ci"]
        return style.format(value) + (f" ({style} to {style})".format(*ci) if ci else "")

    keys = [key for key in rows[0] if not key.endswith("_ci")]
    return [keys, *([cell(row, key) for key in keys] for row in rows)]
