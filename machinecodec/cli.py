"""The commands' messages. Each imports its code when it runs, so light commands stay quick."""

import io
import json
import logging
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from . import ranks
from .arguments import UsageError, build_parser
from .checkpoints import shipped
from .codecs import mci
from .errors import MachineCodecError
from .files import refuse_existing, write_bytes
from .process import keep_freed_memory, keep_kernels, unwind_on_kill
from .progress import tracked
from .tables import as_text

if TYPE_CHECKING:
    from .codecs.folders import Outcome
    from .codecs.jobs import Job


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="machinecodec: %(message)s")
    warnings.filterwarnings("ignore", category=FutureWarning, module="compressai")
    warnings.filterwarnings("ignore", message=".*decompression bomb")  # limits.py decides
    warnings.filterwarnings("ignore", message="Grad strides do not match")  # DDP, on 1x1 kernels
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    keep_freed_memory()
    unwind_on_kill()
    try:
        args = build_parser().parse_args(argv)
        with _Bars() as args.progress:
            status = globals()["_" + args.command.replace("-", "_")](args) or 0
        print(end="", flush=True)
        return status
    except BrokenPipeError:  # the reader has seen enough, as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MachineCodecError, OSError) as error:
        _complain(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130


def _complain(message: str) -> None:
    print(f"machinecodec: {message}", file=sys.stderr)


def _answer(args: Namespace, document: Any, text: str) -> None:
    if ranks.is_first():
        print(json.dumps(document, indent=1) if getattr(args, "json", False) else text)


def _filled(kind: Any, args: Namespace) -> Any:
    """A dataclass, from the arguments that have its fields' names."""
    return kind(**{field.name: getattr(args, field.name) for field in fields(kind)})


class _Bars:
    """A `Progress` on stderr. A log file gets a line every half minute."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, label: str, done: float, total: float, note: str = "") -> None:
        if not ranks.is_first():
            return
        if self._bar is None or self._bar.desc != label:
            from tqdm import tqdm

            self.close()
            self._bar = tqdm(
                desc=label,
                total=total,
                initial=done,
                delay=2,
                miniters=0,
                mininterval=0.2 if sys.stderr.isatty() else 30,
                bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            )
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> _Bars:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _jobs(args: Namespace, suffixes: frozenset[str], target_suffix: str) -> Sequence[Job]:
    from .codecs.jobs import plan

    jobs = plan(args.inputs, args.out, suffixes, target_suffix)
    if len(jobs) == 1 and not args.resume:
        refuse_existing(jobs[0].target, args.force)
    return [job for job in ranks.share(jobs) if not (args.resume and job.target.exists())]


def _tell(args: Namespace, outcomes: Iterator[Outcome], count: int) -> int:
    rows: list[dict[str, Any]] = []
    for outcome in outcomes:
        row = {"input": str(outcome.job.source), "output": str(outcome.job.target)}
        if outcome.file is None:
            _complain(str(outcome.error))
        rows.append(row | (outcome.file.summary() if outcome.file else {"error": outcome.error}))
        args.progress(args.command, len(rows), count)
    rows = sorted((row for own in ranks.gather(rows) for row in own), key=lambda row: row["input"])
    done = [row for row in rows if "error" not in row]
    text = f"{len(done)} of {len(rows)} files done"
    if len(rows) == len(done) == 1:
        text = "{output}: {width}x{height}, {bytes} bytes as .mci, {bpp:.4f} bpp".format(**done[0])
    elif done:
        size, bpp = sum(row["bytes"] for row in done), sum(row["bpp"] for row in done) / len(done)
        text += f": {size} bytes as .mci, {bpp:.4f} bpp on average"
    _answer(args, rows, text)
    return int(len(done) < len(rows))


def _compress(args: Namespace) -> int:
    from .pictures import SUFFIXES

    jobs = _jobs(args, SUFFIXES, mci.SUFFIX)
    from .codecs.folders import compress_files
    from .codecs.learned import load_codec

    codec = load_codec(args.model, args.device, effort=args.effort, scale=args.scale)
    return _tell(args, compress_files(jobs, codec, args.quality, args.bpp, args.force), len(jobs))


def _decompress(args: Namespace) -> int:
    jobs = _jobs(args, frozenset([mci.SUFFIX]), ".png")
    from .codecs.folders import decompress_files
    from .codecs.learned import load_codec

    chosen = args.model or args.preference is not None
    codec = load_codec(args.model, args.device, args.preference) if chosen else None
    return _tell(args, decompress_files(jobs, codec, args.device, args.force), len(jobs))


def _info(args: Namespace) -> None:
    file = mci.read_mci(args.file)
    path = shipped.codec_with_fingerprint(file.fingerprint)
    facts = file.summary() | {"model": shipped.codec_name(path) if path else None}
    shown = facts | {"bpp": f"{facts['bpp']:.4f}", "model": facts["model"] or "not a shipped one"}
    _answer(args, facts, "\n".join(f"{key:<12}{value}" for key, value in shown.items()))


def _import_checkpoint(args: Namespace) -> None:
    refuse_existing(args.out, args.force)
    from .checkpoints.published import import_checkpoint

    checkpoint = import_checkpoint(args.file)
    checkpoint.write(args.out)
    print(f"{args.out}: {checkpoint.card.architecture}, {checkpoint.card.fingerprint[:6]}")


def _train_codec(args: Namespace) -> None:
    from .codecs.training.settings import Settings

    args.images = tuple(args.images)
    settings = _filled(Settings, args)
    keep_kernels()
    from .codecs.training.trainer import train_codec

    model = train_codec(
        settings, args.out, resume=args.resume, device=args.device, progress=args.progress
    )
    _answer(args, None, str(model))


def _score(args: Namespace) -> None:
    from .distortions.scoring import match, score

    pairs = match(args.reference, args.distorted)
    if args.map:
        if len(pairs) > 1 or args.map.suffix.lower() != ".png":
            raise UsageError("--map takes one distorted picture, and the name of a .png file")
        refuse_existing(args.map, args.force)
    from .distortions.metric import Metric

    names = list(dict.fromkeys(args.metric or ["psnr", "mlclipsim"]))
    metrics = [Metric(name, args.device) for name in names]
    rows = list(score(tracked(pairs, "scoring", args.progress), metrics, args.map))
    body = [[str(row["distorted"]), *(f"{row[name]:.5g}" for name in names)] for row in rows]
    header = ["psnr (dB)" if name == "psnr" else f"{name} (0 is best)" for name in names]
    _answer(args, rows, as_text([["picture", *header], *body]))


def _build_pcmp(args: Namespace) -> None:
    from .pcmp.build import Request, build_pcmp, summary

    facts = summary(build_pcmp(_filled(Request, args), args.out, args.device, args.progress))
    text = "{out}: {references} references, {pairs} model-labelled pairs".format(
        out=args.out, **facts
    )
    _answer(args, facts, text)


def _train_metric(args: Namespace) -> None:
    if args.out.suffix != ".safetensors":
        args.out = args.out.with_name(f"{args.out.name}.safetensors")
    refuse_existing(args.out, args.force)
    from .pcmp.train import Recipe, train_metric

    train_metric(args.pcmp, _filled(Recipe, args), args.device, args.progress).write(args.out)
    print(args.out)


def _evaluate_metric(args: Namespace) -> None:
    from .pcmp.agreement import on_opinions, on_pcmp, table
    from .pcmp.opinions import Columns
    from .pcmp.released import is_pcmp

    names = args.metric or ["psnr", "ms-ssim", "lpips", "dists", "clip", "mlclipsim"]
    if is_pcmp(args.data):
        rows = on_pcmp(args.data, names, args.split, args.voters, args.device, args.progress)
    else:
        named = (args.reference_column, args.distorted_column, args.score_column, args.group_column)
        columns = Columns(*named, args.lower_is_better)
        rows = on_opinions(args.data, names, columns, args.device, args.progress)
    _answer(args, rows, as_text(table(rows)))


def _evaluate(args: Namespace) -> None:
    from .evaluation.evaluate import Plan, evaluate

    curves = evaluate(_filled(Plan, args), args.out, args.device, args.progress)
    rows, lines, title = [], [], None
    for path, curve in curves.items():
        kept = {key: getattr(curve, key) for key in ("name", "protocol", "results", "ceiling")}
        rows.append({"file": str(path)} | kept)
        if title != (title := curve.title):
            ceiling = ", ".join(f"{key} {value:.4g}" for key, value in curve.ceiling.items())
            lines.append(f"{title}; uncompressed: {ceiling}")
        lines.append(f"  {path}")
    _answer(args, rows, "\n".join(lines))


def _bd_rate(args: Namespace) -> None:
    from .evaluation.bd_formats import formatted
    from .evaluation.bd_rate import bd_table
    from .evaluation.curves import curve_files, read_curve

    curves = {path: read_curve(path) for path in curve_files(args.curves)}
    by_file = {key: curve.name for path, curve in curves.items() for key in (str(path), path.stem)}
    by_name = {curve.name: curve.name for curve in curves.values()}
    anchor = (by_file | by_name).get(args.anchor, args.anchor)
    print(formatted(bd_table(list(curves.values()), anchor, args.metric), args.format))


def _plot(args: Namespace) -> None:
    from .evaluation.curves import curve_files, read_curve
    from .evaluation.plot import FORMATS, plot

    if (kind := args.out.suffix[1:].lower()) not in FORMATS:
        raise UsageError(f"the plot's name must end in one of {', '.join(FORMATS)}")
    refuse_existing(args.out, args.force)
    write_bytes(args.out, plot(list(map(read_curve, curve_files(args.curves))), kind, args.metric))
    print(args.out)


def _report(args: Namespace) -> None:
    refuse_existing(args.out, args.force)
    from .evaluation.report import report

    write_bytes(args.out, report(args.folder, args.anchor).encode())
    print(args.out)


def _list(args: Namespace) -> None:
    from .catalogue import catalogue

    sections = catalogue()
    text = "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<24}{about}" for name, about in entries.items())])
        for title, entries in sections.items()
    )
    _answer(args, sections, text)
