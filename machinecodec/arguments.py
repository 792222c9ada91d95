"""The command line's arguments. Importing this needs no torch."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

from .checkpoints.shipped import DEFAULT_CODEC
from .codecs.mlic.architectures import ARCHITECTURES
from .codecs.training.settings import DEFAULT_STEPS, OPTIMIZERS, PRECISIONS, Settings
from .errors import MachineCodecError

Number = TypeVar("Number", int, float)


class UsageError(MachineCodecError):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _positive(kind: Callable[[str], Number]) -> Callable[[str], Number]:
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
    rate = compress.add_mutually_exclusive_group()
    rate.add_argument("--quality", type=float, metavar="Q", help="1 to 5 (default: 3)")
    rate.add_argument("--bpp", type=_positive(float), help="the most bits per pixel to spend")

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
    p.add_argument("--optimizer", choices=OPTIMIZERS, help="default: soap for lite, else adam")
    p.add_argument("--learning-rate", type=float, metavar="RATE")
    p.add_argument("--precision", choices=PRECISIONS, help="default: bfloat16 where it is fast")
    p.add_argument("--validation", metavar="DIR", help="default: held out from IMAGES")
    p.add_argument("--validate-every", type=int, default=Settings.validate_every, metavar="STEPS")
    p.add_argument("--seed", type=int, default=Settings.seed)
    p.add_argument("--resume", action="store_true", help="continue RUN, given the same arguments")
