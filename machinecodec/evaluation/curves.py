"""Curve files: CompressAI's result JSON, with the protocol and bootstrap replicates added."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import FormatError, MachineCodecError, check_version
from ..files import fields_of, read_json, write_json

VERSION = 1
_NOT_SCORES = ("bpp", "quality", "encoding_time", "decoding_time")
_ALIASES = {"psnr": "psnr-rgb", "ms-ssim": "ms-ssim-rgb", "ms_ssim": "ms-ssim-rgb"}
_LOWER_IS_BETTER = ("lpips", "dists", "mse", "fid", "kid")  # in files that do not say
_LABELS = {
    "psnr-rgb": "PSNR (dB)",
    "ms-ssim-rgb": "MS-SSIM",
    "top1": "Top-1 (%)",
    "ap": "AP (%)",
    "ap50": "AP50 (%)",
    "miou": "mIoU (%)",
    "f1": "F1 (%)",
    "accuracy": "Accuracy (%)",
}
# The parts of a protocol that decide what is comparable. The names of data and judge do not.
_DECISIVE = ("task", "labels", "pictures", "content", "judge_identity")


@dataclass(frozen=True)
class Curve:
    name: str
    results: dict[str, list[float]]  # parallel lists: bpp, quality, and each score
    protocol: dict[str, Any] | None = None  # None in others' files
    ceiling: dict[str, float] = field(default_factory=dict)  # the scores without compression
    lower_is_better: list[str] = field(default_factory=list)
    codec_identity: str = ""
    caveats: list[str] = field(default_factory=list)
    bootstrap: dict[str, list[list[float]]] = field(default_factory=dict)  # by draw and point

    @property
    def metrics(self) -> list[str]:
        return [key for key in self.results if key not in _NOT_SCORES]

    def differences(self, other: Curve) -> list[str]:
        """What keeps two known protocols apart."""
        if self.protocol is None or other.protocol is None:
            return []
        return [key for key in _DECISIVE if self.protocol.get(key) != other.protocol.get(key)]

    @property
    def title(self) -> str:
        if (protocol := self.protocol) is None:
            return ""
        judge = f", {protocol['judge']}" if protocol["judge"] else ""
        agreement = ", agreement" if protocol["labels"] == "judge" else ""
        return "{task} on {data} ({pictures} pictures)".format(**protocol) + judge + agreement

    def write(self, path: Path) -> None:
        write_json(path, {"version": VERSION, "description": self.title} | asdict(self), None)


def metric_key(name: str) -> str:
    return _ALIASES.get(name, name)


def metric_label(key: str) -> str:
    return _LABELS.get(key, key)


def read_curve(path: Path) -> Curve:
    """Ours, CompressAI's, or MLIC's, which has its lists at the top."""
    document = read_json(path)
    with fields_of(path):
        ours = "protocol" in document
        if ours:
            check_version("curve", document["version"], VERSION)
        lists = {k: v for k, v in document.get("results", document).items() if isinstance(v, list)}
        results = {metric_key(key): [float(v) for v in values] for key, values in lists.items()}
        if not results["bpp"] or not all(0 < bpp < math.inf for bpp in results["bpp"]):
            raise ValueError("its rates must be above 0")
        for key, values in results.items():
            if len(values) != len(results["bpp"]) or not all(map(math.isfinite, values)):
                raise ValueError(f"{key} must have one finite number for each bpp")
        name = str(document.get("name") or path.stem)
        if not ours:
            return Curve(
                name, results, lower_is_better=[k for k in results if k in _LOWER_IS_BETTER]
            )
        own = ("protocol", "ceiling", "lower_is_better", "codec_identity", "caveats", "bootstrap")
        curve = Curve(name, results, **{key: document[key] for key in own})
        for key, draws in curve.bootstrap.items():
            if {len([float(value) for value in draw]) for draw in draws} != {len(results[key])}:
                raise ValueError(f"the bootstrap of {key} does not fit its points")
        if not curve.title:
            raise FormatError(f"{path} has an empty protocol")
        return curve


def curve_files(inputs: Sequence[Path]) -> list[Path]:
    """The given files, and those at the top of the given folders."""
    files = []
    for path in inputs:
        if not (found := sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]):
            raise MachineCodecError(f"{path} holds no curves")
        files += found
    return list({path.resolve(): path for path in files}.values())


def examples_file(curve_file: Path) -> Path:
    return curve_file.parent / "examples" / curve_file.name


def comparable_groups(curves: Sequence[Curve]) -> list[list[Curve]]:
    """Curves of one protocol. One of unknown protocol joins each group that has its scores."""
    groups: list[list[Curve]] = []
    for curve in sorted(curves, key=lambda curve: curve.protocol is None):
        if curve.protocol is None:
            own = [group for group in groups if {*group[0].metrics} & {*curve.metrics}]
        else:
            own = [group for group in groups if not curve.differences(group[0])]
        for group in own:
            group.append(curve)
        groups += [] if own else [[curve]]
    return groups


def chosen_metrics(group: Sequence[Curve], wanted: Sequence[str]) -> list[str]:
    present = list(dict.fromkeys(key for curve in group for key in curve.metrics))
    return [key for key in map(metric_key, wanted) if key in present] if wanted else present


def check_metrics(curves: Sequence[Curve], wanted: Sequence[str]) -> None:
    present = chosen_metrics(curves, ())
    for key in wanted:
        if metric_key(key) not in present:
            raise MachineCodecError(f"no curve has {key!r}; they have {', '.join(present)}")
    if not present:
        raise FormatError("the curves hold rates, but no scores")
