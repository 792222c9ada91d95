"""Questions about pictures: POPE's JSON lines, VLMEvalKit's TSV, and JSON lines with choices."""

import base64
import string
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import FormatError, MachineCodecError
from ...files import fields_of, find_files
from ...pictures import SUFFIXES
from ...tables import Row, read_json_lines, read_rows
from .samples import Dataset, Sample

YES_NO = ("Yes", "No")
_SUFFIXES = (".json", ".jsonl", ".tsv")
_LONGEST_INDEX = 64  # a longer `image` cell is a picture


@dataclass(frozen=True)
class Question:
    prompt: str
    choices: tuple[str, ...]
    answer: int


def _question(text: str, options: dict[str, str], answer: str) -> Question:
    if not (text or "").strip():
        raise ValueError("the question is empty")
    choices = tuple(letter.upper() for letter in options) or YES_NO
    if (answer := answer.strip().capitalize()) not in choices:
        raise ValueError(f"the answer {answer!r} is not one of {', '.join(choices)}")
    lines = [f"{letter.upper()}. {option}" for letter, option in options.items()]
    request = ["Answer with the option's letter only."] if options else []  # POPE's stand alone
    prompt = "\n".join([text.strip(), *lines, *request]).replace("\N{NO-BREAK SPACE}", " ")
    return Question(prompt, choices, choices.index(answer))


def _from_lines(path: Path, folder: Path) -> Iterator[tuple[str, Path | bytes, Question]]:
    """A picture may lie anywhere below `folder`, as POPE does not say where."""
    by_name = defaultdict(list)
    for picture in find_files(folder, SUFFIXES):
        by_name[picture.name].append(picture)
    for where, row in read_json_lines(path):
        with fields_of(where):
            text, answer = ("text", "label") if "text" in row else ("question", "answer")
            question = _question(row[text], row.get("choices") or {}, row[answer])
            name = row["image"].replace("\\", "/")
        found = [p for p in by_name[Path(name).name] if p.as_posix().endswith(f"/{name}")]
        if (folder / name).is_file():
            found = [folder / name]
        if len(found) != 1:
            raise MachineCodecError(f"{where}: {folder} has {len(found)} pictures named {name}")
        yield name, found[0], question


def _from_table(path: Path) -> Iterator[tuple[str, Path | bytes, Question]]:
    rows = list(read_rows(path, ("index", "image", "question", "answer")))
    for _, row in rows:  # pandas writes whole numbers with a point if their column has gaps
        row.update({key: row[key].removesuffix(".0") for key in ("index", "image")})
    holders: dict[str, Row] = {row["index"]: row for _, row in rows}
    if len(holders) < len(rows):
        raise FormatError(f"two rows of {path} share an index")
    for where, row in rows:
        with fields_of(where):
            holder = row if len(row["image"]) > _LONGEST_INDEX else holders[row["image"]]
            options = {letter: row[letter] for letter in string.ascii_lowercase if row.get(letter)}
            text = "\n".join(filter(None, [row.get("hint"), row["question"]]))
            picture = base64.b64decode(holder["image"], validate=True)
            yield f"{path.stem} {holder['index']}", picture, _question(text, options, row["answer"])


def read_questions(data: Path, labels: str | None) -> Dataset:
    """From one file, or from every such file at the top of the folder."""
    folder = data if data.is_dir() else data.parent
    files = [Path(labels)] if labels else [data] if data.is_file() else sorted(folder.iterdir())
    files = [f for f in files if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")]
    samples: dict[str, Sample] = {}
    for file in files:
        for name, source, question in (
            _from_table(file)
            if file.suffix.lower() == ".tsv"
            else _from_lines(file, folder.absolute())
        ):
            samples.setdefault(name, Sample(name, source, [])).truth.append(question)
    if not samples:
        raise MachineCodecError(f"{labels or data} holds no questions ({', '.join(_SUFFIXES)})")
    name = files[0].stem if labels else data.resolve().stem
    return Dataset(name, [samples[key] for key in sorted(samples)])
