"""How well a metric agrees with votes or opinion scores, with intervals over references."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

from ..resampling import bootstrap_weights, interval

Values = NDArray[np.float64]
Statistic = Callable[[NDArray[np.int64]], float]  # of the rows drawn
_MIN_FOR_FIT = 8  # fewer points than twice its parameters, and a logistic fits anything


def logistic_fit(x: Values, y: Values) -> Values:
    """`x` through the four-parameter logistic that fits `y` best."""
    if len(x) < _MIN_FOR_FIT or not x.std():
        return x
    x = (x - x.mean()) / x.std()

    def curve(p: Values) -> Values:
        return p[0] + p[1] * special.expit(np.exp(p[2]) * (x - p[3]))

    start = (y.min(), np.ptp(y), 0, 0)
    bounds = ((-np.inf, 0, -8, -np.inf), (np.inf, np.inf, 8, np.inf))  # rising, to keep the sign
    fitted = curve(optimize.least_squares(lambda p: curve(p) - y, start, bounds=bounds).x)
    return fitted if stats.pearsonr(x, y)[0] > 0 else -logistic_fit(-x, y)


def _correlations(x: Values, y: Values, mirrored: bool) -> dict[str, Statistic]:
    """Mirroring counts each pair in both orders, so that its order does not matter."""

    def of(correlate: Any, values: Values) -> Statistic:
        def statistic(rows: NDArray[np.int64]) -> float:
            rows = np.concatenate([rows, rows + len(values) // 2]) if mirrored else rows
            return correlate(values[rows], y[rows])[0] if len(rows) > 2 else np.nan

        return statistic

    if mirrored:
        x, y = np.concatenate([x, -x]), np.concatenate([y, 1 - y])
    fitted = logistic_fit(x, y) if y.std() and x.std() and np.cov(x, y)[0, 1] else x
    return {
        "srcc": of(stats.spearmanr, x),
        "krcc": of(stats.kendalltau, x),
        "plcc": of(stats.pearsonr, fitted),
    }


def _with_intervals(statistics: dict[str, Statistic], groups: Sequence[object]) -> dict[str, Any]:
    names, owner = np.unique(np.array(groups, str), return_inverse=True)
    draws = [
        np.repeat(np.arange(len(owner)), w[owner].astype(int))
        for w in bootstrap_weights(len(names))
    ]
    result: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a draw of constant values has no correlation
        for name, statistic in statistics.items():
            value, *replicates = (statistic(rows) for rows in draws)
            result[name] = float(value) if np.isfinite(value) else None
            result[f"{name}_ci"] = interval(replicates) if len(names) > 1 else None
    return result


def against_votes(lead: Values, shares: Values, references: Sequence[object]) -> dict[str, Any]:
    """`lead` is how much better the metric finds the first of each pair."""
    decided = shares != 0.5
    right = (1 + np.sign(lead) * np.sign(shares - 0.5)) / 2  # the metric's ties count half
    statistics: dict[str, Statistic] = {"accuracy": lambda rows: right[rows][decided[rows]].mean()}
    statistics |= _correlations(lead, shares, mirrored=True)
    return {"pairs": len(shares)} | _with_intervals(statistics, references)


def against_opinions(
    quality: Values, opinions: Values, references: Sequence[object]
) -> dict[str, Any]:
    """Higher is better in both."""
    statistics = _correlations(quality, opinions, mirrored=False)
    return {"pictures": len(opinions)} | _with_intervals(statistics, references)
