"""The command line's arguments. Importing this needs no torch."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .checkpoints.shipped import DEFAULT_CODEC
from .codecs.mlic.architectures import ARCHITECTURES
from .codecs.training.settings import DEFAULT_STEPS, OPTIMIZERS, PRECISIONS, Settings
from .errors import MachineCodecError
from .evaluation.tasks import TASKS


class UsageError(MachineCodecError):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _positive[Number: (int, float)](kind: Callable[[str], Number]) -> Callable[[str], Number]:
    def positive_number(text: str) -> Number:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0; got {text}")
        return value

    return positive_number


def _lambdas(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(":")))


_SHARED: dict[str, dict[str, object]] = {
    "--device": {"help": "cpu, cuda, cuda:1, ... (default: the best present)"},
    "--json": {"action": "store_true", "help": "print one JSON document"},
    "--force": {"action": "store_true", "help": "replace files that exist"},
    "--limit": {"type": _positive(int), "metavar": "N", "help": "use N pictures, spread evenly"},
}
AddCommand = Callable[..., argparse.ArgumentParser]


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="machinecodec", description="Picture compression for machines.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        for option in shared:
            added.add_argument(option, **_SHARED[option])  # type: ignore[arg-type]
        return added

    _add_coding(command)
    _add_training(command)
    _add_metrics(command)
    _add_evaluation(command)
    command("list", "list the models, distortions, judges and tasks", "--json")
    return parser


def _add_coding(command: AddCommand) -> None:
    compress = command("compress", "pictures to .mci files", "--force", "--json", "--device")
    decompress = command("decompress", ".mci files to PNG", "--force", "--json", "--device")
    for p, model in ((compress, DEFAULT_CODEC), (decompress, "the one that made the file")):
        p.add_argument("inputs", nargs="+", metavar="INPUT", help="a file or a folder")
        p.add_argument("-o", "--out", help="a file or a folder (default: beside each input)")
        p.add_argument("--model", metavar="NAME|FILE", help=f"default: {model}")
        p.add_argument("--resume", action="store_true", help="pass over results that exist")
    decompress.add_argument(
        "--preference",
        type=float,
        metavar="P",
        help="with a ugicm model: 0 for people (default: 1)",
    )
    rate = compress.add_mutually_exclusive_group()
    rate.add_argument("--quality", type=float, metavar="Q", help="1 to 5 (default: 3)")
    rate.add_argument("--bpp", type=_positive(float), help="the most bits per pixel to spend")
    compress.add_argument(
        "--effort",
        type=int,
        default=0,
        metavar="STEPS",
        help="refine each picture for machines, which is slow; try 16 (default: 0)",
    )
    compress.add_argument(
        "--scale",
        type=float,
        metavar="S",
        help="code at this share of each side (default: the model's choice)",
    )

    command("info", "describe an .mci file", "--json").add_argument("file", type=Path)

    p = command("import-checkpoint", "convert published MLIC++ weights", "--force")
    p.add_argument("file", type=Path)
    p.add_argument("-o", "--out", type=Path, required=True, metavar="OUT.safetensors")


def _add_training(command: AddCommand) -> None:
    p = command("train-codec", "train a codec; writes RUN/model.safetensors", "--device")
    p.add_argument("images", nargs="+", metavar="IMAGES", help="folders of pictures")
    p.add_argument("-o", "--out", type=Path, required=True, metavar="RUN")
    p.add_argument("--distortion", required=True, metavar="NAME", help="see `list`; or a sum")
    p.add_argument("--arch", dest="architecture", choices=ARCHITECTURES, help="default: --init's")
    p.add_argument("--init", metavar="NAME|FILE", help="or none (default for lite: lite-mse)")
    p.add_argument(
        "--lambda",
        dest="lambdas",
        type=_lambdas,
        metavar="L|LOW:HIGH",
        help="one rate, or a range (default: the distortion's range)",
    )
    budget = p.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, metavar="N", help=f"default: {DEFAULT_STEPS}")
    budget.add_argument("--minutes", type=float, metavar="T")
    p.add_argument("--batch-size", type=int, default=Settings.batch_size, metavar="N")
    p.add_argument("--crop", type=int, metavar="SIDE", help="default: 224 for lite, else 256")
    p.add_argument("--zoom", type=float, default=Settings.zoom, help="rescale crops by up to this")
    p.add_argument(
        "--least-scale",
        type=float,
        metavar="S",
        help="at which the model will code low qualities (default: --init's)",
    )
    p.add_argument("--optimizer", choices=OPTIMIZERS, help="default: soap for lite, else adam")
    p.add_argument("--learning-rate", type=float, metavar="RATE")
    p.add_argument("--precision", choices=PRECISIONS, help="default: bfloat16 where it is fast")
    p.add_argument("--validation", metavar="DIR", help="default: held out from IMAGES")
    p.add_argument("--validate-every", type=int, default=Settings.validate_every, metavar="STEPS")
    p.add_argument("--decoder-only", action="store_true", help="train only the synthesis")
    p.add_argument("--seed", type=int, default=Settings.seed)
    p.add_argument("--resume", action="store_true", help="continue RUN, given the same arguments")


def _repeated(parser: argparse.ArgumentParser, *flags: str, **options: Any) -> None:
    """An option that may be given several times."""
    options = {"action": "append", "metavar": "NAME", "default": []} | options
    parser.add_argument(*flags, **options)


def _add_metrics(command: AddCommand) -> None:
    p = command("score", "compare pictures with their references", "--json", "--force", "--device")
    p.add_argument("reference", type=Path, metavar="REFERENCE", help="a file or a folder")
    p.add_argument("distorted", type=Path, nargs="+", metavar="DISTORTED")
    _repeated(p, "--metric", help="default: psnr and mlclipsim")
    p.add_argument("--map", type=Path, metavar="PNG", help="draw where the last metric sees loss")

    p = command("build-pcmp", "let models vote on distortions", "--limit", "--json", "--device")
    p.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="the references")
    p.add_argument("-o", "--out", type=Path, required=True, metavar="DIR", help="new, or to add to")
    _repeated(p, "--voter", dest="voters", help="a judge, or the preset default or paper")
    _repeated(p, "--degradation", dest="degradations", help="a family, a codec, default or paper")
    p.add_argument(
        "--side", type=_positive(int), help="the references' longest side (default: 640)"
    )
    p.add_argument("--check", action="store_true", help="vote again on pictures that have changed")

    p = command("train-metric", "fit a metric to a PCMP set", "--limit", "--force", "--device")
    p.add_argument("pcmp", type=Path, metavar="PCMP")
    p.add_argument("-o", "--out", type=Path, required=True, metavar="HEAD.safetensors")
    kinds = ("mlclipsim", "mlclipsim-rich", "mlclipsim-fast")
    p.add_argument("--arch", dest="architecture", choices=kinds, default=kinds[0])
    _repeated(p, "--voter", dest="voters", help="count only these voters")
    p.add_argument("--teacher", metavar="HEAD", help="for the student (default: mlclipsim's head)")
    _repeated(p, "--images", type=Path, metavar="DIR", help="more pictures for the student")
    _repeated(p, "--degradation", dest="degradations", help="for those pictures")
    p.add_argument(
        "--steps", type=_positive(int), metavar="N", help="for the student (default: 3000)"
    )

    p = command("evaluate-metric", "check metrics against votes or opinions", "--json", "--device")
    p.add_argument("data", type=Path, metavar="DATA", help="PCMP, TID2013, LIVE, or a CSV file")
    _repeated(p, "--metric", help="default: psnr, ms-ssim, lpips, dists, clip and mlclipsim")
    p.add_argument("--split", choices=("train", "validation", "test", "all"), default="test")
    _repeated(p, "--voter", dest="voters", help="count only these voters")
    for column in ("reference", "distorted", "score"):
        p.add_argument(
            f"--{column}-column", default=column, metavar="NAME", help=f"default: {column}"
        )
    p.add_argument("--group-column", metavar="NAME", help="also report each group by itself")
    p.add_argument("--lower-is-better", action="store_true", help="of the score column")


def _add_evaluation(command: AddCommand) -> None:
    p = command("evaluate", "measure rate-task curves", "--limit", "--json", "--force", "--device")
    p.add_argument("--task", required=True, choices=TASKS)
    p.add_argument("--data", type=Path, required=True, metavar="DIR")
    _repeated(
        p,
        "--codec",
        dest="codecs",
        action="extend",
        nargs="+",
        required=True,
        metavar="NAME|FILE",
        help="see `list`",
    )
    _repeated(
        p, "--judge", "--metric", dest="judges", help="see `list`; for fidelity, a distortion"
    )
    p.add_argument(
        "--labels", metavar="FILE|folders|none", help="default: found beside the pictures"
    )
    p.add_argument(
        "--example-bpp",
        type=_positive(float),
        default=0.25,
        metavar="B",
        help="the rate of the report's pictures (default: 0.25)",
    )
    p.add_argument("-o", "--out", type=Path, required=True, metavar="DIR")

    table, plot = command("bd-rate", "compare curves"), command("plot", "draw curves", "--force")
    for p in (table, plot):
        p.add_argument("curves", type=Path, nargs="+", metavar="CURVE", help="a file or a folder")
        _repeated(p, "--metric", metavar="KEY", help="a score, such as top1")
    table.add_argument(
        "--anchor", required=True, metavar="NAME", help="a curve's name, or its file"
    )
    table.add_argument("--format", choices=("table", "md", "csv", "latex", "json"), default="table")
    table.add_argument(
        "--json", dest="format", action="store_const", const="json", help="--format json"
    )
    plot.add_argument(
        "-o", "--out", type=Path, required=True, metavar="FILE", help="png, svg or pdf"
    )

    p = command("report", "one HTML page for a folder of curves", "--force")
    p.add_argument("folder", type=Path, metavar="DIR")
    p.add_argument("-o", "--out", type=Path, required=True, metavar="report.html")
    p.add_argument("--anchor", metavar="NAME", help="default: avif, webp or jpeg")
