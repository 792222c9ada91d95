"""BD-Rate: the mean change in rate at equal score, from PCHIP on each curve's rising front."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from ..errors import MachineCodecError
from ..resampling import interval
from .curves import Curve, check_metrics, chosen_metrics, comparable_groups

Points = tuple[Sequence[float], Sequence[float]]  # rates and scores


@dataclass(frozen=True)
class Comparison:
    bd_rate: float | None  # percent; below 0, fewer bits than the anchor
    reason: str | None = None  # why there is none
    overlap: float | None = None  # the share of the two fronts' joint range that both cover
    dropped: list[float] = field(default_factory=list)  # rates whose score a lower rate reaches
    anchor_dropped: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Row(Comparison):
    codec: str = ""
    anchor: str = ""
    protocol: str = ""
    metric: str = ""
    ci: list[float] | None = None  # 95%, from a paired bootstrap over pictures
    notes: list[str] = field(default_factory=list)


def _front(
    points: Points, sign: int
) -> tuple[NDArray[np.float64], NDArray[np.float64], list[float]]:
    rates, scores = np.asarray(points[0], float), sign * np.asarray(points[1], float)
    order = np.lexsort((-scores, rates))
    rates, scores = rates[order], scores[order]
    kept = scores > np.maximum.accumulate(np.concatenate([[-np.inf], scores[:-1]]))
    return scores[kept], np.log(rates[kept]), rates[~kept].tolist()


def bd_rate(anchor: Points, test: Points, lower_is_better: bool = False) -> Comparison:
    """Only where the scores overlap; nothing is extrapolated."""
    fronts = [_front(points, -1 if lower_is_better else 1) for points in (anchor, test)]
    result = Comparison(None, dropped=fronts[1][2], anchor_dropped=fronts[0][2])
    for (scores, _, _), which in zip(fronts, ("the anchor's", "the"), strict=True):
        if len(scores) < 2:
            return replace(result, reason=f"{which} score does not improve with rate")
    lows, highs = ([scores[end] for scores, _, _ in fronts] for end in (0, -1))
    if (low := max(lows)) >= (high := min(highs)):
        return replace(result, reason="the curves' scores do not overlap", overlap=0.0)
    areas = [PchipInterpolator(scores, rates).integrate(low, high) for scores, rates, _ in fronts]
    change = 100 * math.expm1((areas[1] - areas[0]) / (high - low))
    return replace(result, bd_rate=change, overlap=float((high - low) / (max(highs) - min(lows))))


def _row(anchor: Curve, curve: Curve, metric: str, title: str) -> Row:
    row = Row(None, codec=curve.name, anchor=anchor.name, protocol=title, metric=metric)
    if metric not in anchor.results:
        return replace(row, reason=f"{anchor.name} has no {metric}")
    lower, both = metric in {*anchor.lower_is_better, *curve.lower_is_better}, (anchor, curve)
    first, second = ((c.results["bpp"], c.results[metric]) for c in both)
    row = replace(
        row, **vars(bd_rate(first, second, lower)), notes=[*anchor.caveats, *curve.caveats]
    )
    if unknown := [c.name for c in both if c.protocol is None]:
        return replace(row, notes=[*row.notes, f"protocol unknown: {', '.join(unknown)}"])
    if row.bd_rate is None or not all(metric in c.bootstrap for c in both):
        return row
    draws = [zip(c.bootstrap["bpp"], c.bootstrap[metric], strict=True) for c in both]
    values = [bd_rate(a, b, lower).bd_rate for a, b in zip(*draws, strict=True)]
    return replace(row, ci=interval([math.nan if value is None else value for value in values]))


def _named(curves: Sequence[Curve], name: str) -> list[Curve]:
    exact = [curve for curve in curves if curve.name == name]
    return exact or [curve for curve in curves if curve.name.casefold() == name.casefold()]


def bd_table(curves: Sequence[Curve], anchor: str, metrics: Sequence[str] = ()) -> list[Row]:
    """Each curve against the anchor of its own protocol."""
    check_metrics(curves, metrics)
    if not (anchors := _named(curves, anchor)):
        names = ", ".join(dict.fromkeys(curve.name for curve in curves))
        raise MachineCodecError(f"no curve is named {anchor!r}; they are {names}")
    rows = []
    for group in comparable_groups(curves):
        if len(own := _named(group, anchor)) > 1:
            raise MachineCodecError(f"{len(own)} comparable curves are named {anchor!r}; give one")
        title = group[0].title
        for metric in chosen_metrics(group, metrics):
            for curve in group:
                if metric not in curve.results or (own and curve is own[0]):
                    continue
                if own:
                    rows.append(_row(own[0], curve, metric, title))
                    continue
                nearest = min(map(curve.differences, anchors), key=len)
                unlike = ", ".join(nearest) or "scores"
                reason = f"{anchor} was measured under another protocol ({unlike})"
                rows.append(
                    Row(
                        None, reason, codec=curve.name, anchor=anchor, protocol=title, metric=metric
                    )
                )
    if not rows:
        raise MachineCodecError(f"there is no other curve to compare with {anchor}")
    return rows
