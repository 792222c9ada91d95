"""Rate-score plots, with one panel for each protocol and score."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .curves import Curve, check_metrics, chosen_metrics, comparable_groups, metric_label

FORMATS = ("png", "svg", "pdf")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "osD^vPX"
_COLUMNS = 3
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "machinecodec",
    "text.parse_math": False,  # a name with dollar signs stays text
}


def _panel(axes: Axes, group: Sequence[Curve], metric: str, names: Sequence[str]) -> None:
    lines, labels = [], []
    for curve in (curve for curve in group if metric in curve.results):
        order, style = np.argsort(curve.results["bpp"]), names.index(curve.name)
        rates, scores = (np.array(curve.results[key])[order] for key in ("bpp", metric))
        colour, marker = _COLOURS[style % len(_COLOURS)], _MARKERS[style % len(_MARKERS)]
        foreign = curve.protocol is None and group[0].protocol is not None
        lines += axes.plot(
            rates, scores, "--" if foreign else "-", color=colour, marker=marker, ms=3.5, lw=1.3
        )
        labels.append(curve.name + " (protocol unknown)" * foreign)
    first = group[0]
    if metric in first.ceiling and first.protocol and first.protocol["task"] != "fidelity":
        lines.append(axes.axhline(first.ceiling[metric], color="0.4", ls=":", lw=1))
        labels.append("uncompressed")
    axes.set(xscale="log", xlabel="Rate (bits per pixel)", ylabel=metric_label(metric))
    axes.set_title(textwrap.fill(first.title, 52))
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 8 * low else range(1, 10)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="0.9", lw=0.6)
    # Set afterwards, as a legend passes over names that start with an underscore.
    legend = axes.legend(lines, ["-"] * len(lines), frameon=False, fontsize=8)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def plot(
    curves: Sequence[Curve], kind: str, metrics: Sequence[str] = (), names: Sequence[str] = ()
) -> bytes:
    """The file's bytes. By default a protocol shows its first score. `names` fixes colours."""
    check_metrics(curves, metrics)
    names = list(dict.fromkeys([*names, *(curve.name for curve in curves)]))
    panels = [
        (group, metric)
        for group in comparable_groups(curves)
        for metric in chosen_metrics(group, metrics)[: None if metrics else 1]
    ]
    rows, columns = -(-len(panels) // _COLUMNS), min(len(panels), _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        figure = Figure((4.2 * columns, 3.2 * rows), layout="constrained")
        for place, (group, metric) in enumerate(panels, 1):
            _panel(figure.add_subplot(rows, columns, place), group, metric, names)
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=200, metadata=undated)
    return buffer.getvalue()
