"""Reading tables as people save them, and writing rows for a terminal or a document."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from .errors import FormatError
from .files import read_text

Row = dict[str, Any]
_MAX_LINES_ABOVE = 20
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}


def read_rows(path: Path, needed: Sequence[str]) -> Iterator[tuple[str, Row]]:
    """Each row of a table with commas, semicolons or tabs, and where it stands.

    Column names lose their case and outer spaces. The header is the line, and the delimiter the
    one, that gives `needed`; so titles and comments above it are passed over.
    """
    csv.field_size_limit(2**31 - 1)  # cells may hold pictures
    text = io.StringIO(read_text(path))
    needed = [name.strip().casefold() for name in needed]
    headers = [
        (delimiter, above, [cell.strip().casefold() for cell in cells])
        for above, line in enumerate(islice(text, _MAX_LINES_ABOVE))
        for delimiter in ",;\t"
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    ]
    if not headers:
        raise FormatError(f"{path} is empty")
    delimiter, above, names = max(
        headers, key=lambda own: (len({*needed} & {*own[2]}), -own[1], len(own[2]))
    )
    for name in needed:
        if names.count(name) != 1:
            amount = "several columns" if name in names else "no column"
            raise FormatError(
                f"{path} has {amount} named {name!r}; it has {', '.join(names)[:200]}"
            )
    text.seek(0)
    body = islice(text, above + 1, None)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            where = f"{path}, line {above + 1 + reader.line_num}"
            if not any(cells := [cell.strip() for cell in cells]):
                continue
            if any(cells[len(names) :]) or len(cells) <= max(map(names.index, needed)):
                raise FormatError(f"{where} has {len(cells)} cells for {len(names)} columns")
            yield where, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise FormatError(f"{path}, line {above + 1 + reader.line_num}: {error}") from None


def read_json_lines(path: Path) -> Iterator[tuple[str, Row]]:
    """Each object of a file of JSON lines, or of one JSON list, and where it stands."""
    text = read_text(path)
    listed = text.lstrip().startswith("[")
    for number, line in enumerate([text] if listed else text.split("\n"), 1):
        try:
            rows = json.loads(line) if listed else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise FormatError(f"{path}, line {number + error.lineno - 1}: {error.msg}") from None
        for place, row in enumerate(rows, 1):
            yield f"{path}, {f'item {place}' if listed else f'line {number}'}", row


def as_csv(rows: Sequence[Sequence[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue().rstrip("\n")


def _on_one_line(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    return [[re.sub(r"[\x00-\x1f\x7f]", " ", cell) for cell in row] for row in rows]


def as_text(rows: Sequence[Sequence[str]]) -> str:
    rows = _on_one_line(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def as_markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (
        [re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", c) for c in row] for row in _on_one_line(rows)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def as_latex(rows: Sequence[Sequence[str]]) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = (
        " & ".join(c.translate(escapes) for c in row) + r" \\" for row in _on_one_line(rows)
    )
    begin = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])
