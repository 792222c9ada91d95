"""One self-contained page for a folder that `evaluate` wrote."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from ..errors import unknown_name
from ..files import fields_of, read_json, read_text
from .bd_formats import cells
from .bd_rate import bd_table
from .curves import (
    Curve,
    chosen_metrics,
    comparable_groups,
    curve_files,
    examples_file,
    metric_label,
    read_curve,
)
from .plot import plot

_USUAL_ANCHORS = ("avif", "webp", "jpeg")


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = [
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    ]
    return f"<div class=wide><table><tr>{'</tr><tr>'.join(lines)}</tr></table></div>"


def _figure(name: str, example: dict[str, Any]) -> str:
    title = name if example["bpp"] is None else f"{name}, {example['bpp']:.3f} bpp"
    return (
        f'<figure><img tabindex=0 alt="{escape(title)}" '
        f'src="data:image/jpeg;base64,{escape(example["jpeg"])}">'
        f"<figcaption><b>{escape(title)}</b>\n{escape(example['caption'])}</figcaption></figure>"
    )


def _examples(files: Sequence[tuple[str, Path]]) -> str:
    rows: dict[str, list[str]] = {}
    for name, path in files:
        with fields_of(path):
            stored = read_json(path)
            for original, decoded in zip(stored["originals"], stored["decoded"], strict=True):
                row = rows.setdefault(original["sample"], [_figure("original", original)])
                row.append(_figure(name, decoded))
    return "".join(
        f"<h3>{escape(sample)}</h3><div class=row>{''.join(row)}</div>"
        for sample, row in rows.items()
    )


def _section(group: Sequence[Curve], anchor: str | None, names: Sequence[str]) -> str:
    picture = base64.b64encode(plot(group, "svg", chosen_metrics(group, ()), names)).decode()
    parts = [
        f"<h2>{escape(group[0].title or 'Curves')}</h2>",
        f'<img alt="Score against rate" src="data:image/svg+xml;base64,{picture}">',
    ]
    if group[0].protocol and group[0].protocol["task"] != "fidelity":
        ceiling = (f"{metric_label(key)} {value:.1f}" for key, value in group[0].ceiling.items())
        parts.append(f"<p>Uncompressed: {escape(', '.join(ceiling))}</p>")
    own = [curve.name for curve in group]
    if len(group) > 1:
        chosen = next(name for name in (anchor, *_USUAL_ANCHORS, own[0]) if name in own)
        rows = [replace(row, protocol="") for row in bd_table(group, str(chosen))]
        parts.append(_table(cells(rows)))
    return "\n".join(parts)


def report(folder: Path, anchor: str | None = None) -> str:
    files = curve_files([folder])
    curves = [read_curve(path) for path in files]
    names = list(dict.fromkeys(curve.name for curve in curves))
    if anchor not in (None, *names):
        raise unknown_name("anchor", str(anchor), names)
    shown = {id(curve): examples_file(path) for curve, path in zip(curves, files, strict=True)}
    sections = [
        _section(group, anchor, names)
        + _examples(
            [(curve.name, shown[id(curve)]) for curve in group if shown[id(curve)].exists()]
        )
        for group in comparable_groups(curves)
    ]
    page = Template(read_text(Path(__file__).with_name("report.html")))
    return page.substitute(sections="\n".join(sections))
