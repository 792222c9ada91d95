"""A BD-Rate table as text."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from ..tables import as_csv, as_latex, as_markdown, as_text
from .bd_rate import Row

_CSV_HEADER = "protocol metric codec anchor bd_rate ci_low ci_high overlap note"


def _notes(row: Row) -> list[str]:
    dropped = [
        f"{name} gains nothing at {', '.join(f'{bpp:.3f}' for bpp in rates)} bpp (left out)"
        for name, rates in ((row.codec, row.dropped), (row.anchor, row.anchor_dropped))
        if rates
    ]
    return [*([f"{row.codec}: {row.reason}"] if row.reason else []), *row.notes, *dropped]


def cells(rows: Sequence[Row], without: Sequence[str] = ()) -> list[list[str]]:
    """The header and the rows, without columns that are empty."""
    header = ["protocol", "metric", "codec", f"BD-Rate against {rows[0].anchor}"]
    table = [[*header, "95% interval", "overlap", "note"]]
    for row in rows:
        value = "n/a" if row.bd_rate is None else f"{row.bd_rate:+.1f}%"
        ci = "{:+.1f} to {:+.1f}".format(*row.ci) if row.ci else ""
        overlap = "" if row.overlap is None else f"{row.overlap:.0%}"
        note = "; ".join(_notes(row))
        table.append([row.protocol, row.metric, row.codec, value, ci, overlap, note])
    columns = [c for c in zip(*table, strict=True) if any(c[1:]) and c[0] not in without]
    return [list(row) for row in zip(*columns, strict=True)]


def _for_terminal(protocol: str, rows: Sequence[Row]) -> str:
    """The protocol goes above the table and the notes below it, so that its lines stay short."""
    notes = dict.fromkeys(f"* {row.metric}: {note}" for row in rows for note in _notes(row))
    above, *below = (as_text([[line]]) for line in (protocol, *notes))
    return "\n".join([above, as_text(cells(rows, ("protocol", "note"))), *below]).strip()


def formatted(rows: Sequence[Row], kind: str) -> str:
    if kind == "json":
        return json.dumps([asdict(row) for row in rows], indent=1)
    if kind == "table":
        groups = groupby(rows, lambda row: row.protocol)
        return "\n\n".join(_for_terminal(protocol, list(own)) for protocol, own in groups)
    if kind == "csv":
        body = []
        for row in rows:
            figures = (row.bd_rate, *(row.ci or (None, None)), row.overlap)
            names = (row.protocol, row.metric, row.codec, row.anchor)
            body.append([*names, *figures, "; ".join(_notes(row))])
        return as_csv([_CSV_HEADER.split(), *body])
    return {"md": as_markdown, "latex": as_latex}[kind](cells(rows))
