"""A BD-Rate table as text."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict

from ..tables import as_csv, as_latex, as_markdown, as_text
from .bd_rate import Row


def _note(row: Row) -> str:
    dropped = [
        f"{name}: dropped {', '.join(f'{bpp:.3f}' for bpp in rates)} bpp"
        for name, rates in ((row.codec, row.dropped), (row.anchor, row.anchor_dropped))
        if rates
    ]
    return "; ".join(filter(None, [row.reason, *row.notes, *dropped]))


def cells(rows: Sequence[Row]) -> list[list[str]]:
    """The header and the rows, without columns that are empty."""
    header = ["protocol", "metric", "codec", f"BD-Rate against {rows[0].anchor}"]
    table = [[*header, "95% interval", "overlap", "note"]]
    for row in rows:
        value = "n/a" if row.bd_rate is None else f"{row.bd_rate:+.1f}%"
        ci = "{:+.1f} to {:+.1f}".format(*row.ci) if row.ci else ""
        overlap = "" if row.overlap is None else f"{row.overlap:.0%}"
        table.append([row.protocol, row.metric, row.codec, value, ci, overlap, _note(row)])
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def formatted(rows: Sequence[Row], kind: str) -> str:
    if kind == "json":
        return json.dumps([asdict(row) for row in rows], indent=1)
    if kind == "csv":
        header = [
            "protocol",
            "metric",
            "codec",
            "anchor",
            "bd_rate",
            "ci_low",
            "ci_high",
            "overlap",
            "note",
        ]
        body = [
            [
                r.protocol,
                r.metric,
                r.codec,
                r.anchor,
                r.bd_rate,
                *(r.ci or (None, None)),
                r.overlap,
                _note(r),
            ]
            for r in rows
        ]
        return as_csv([header, *body])
    return {"table": as_text, "md": as_markdown, "latex": as_latex}[kind](cells(rows))
