"""Checkpoints: one safetensors file that describes itself. Reading its card needs no torch."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from ..codecs.quality import HIGHEST, LOWEST
from ..codecs.scaling import is_scale
from ..errors import FormatError, ModelError, check_version
from ..files import write_bytes

if TYPE_CHECKING:
    from torch import Tensor, nn

VERSION = 1
_KEY = "machinecodec"
CONSTANTS = re.compile(
    r".*\.(_offset|_quantized_cdf|_cdf_length|target|bound|pedestal|scale_table|scale_bound"
    r"|relative_position_index)"
)
_DENSITY = {"_matrix": "matrices.", "_bias": "biases.", "_factor": "factors."}


@dataclass(frozen=True)
class Card:
    """What a checkpoint says of itself."""

    kind: str  # "codec", "metric" or "segmenter"
    architecture: str
    qualities: tuple[float, float] | None = None  # a codec's lowest and highest
    history: list[dict[str, Any]] = field(default_factory=list)  # each run that shaped the weights
    fingerprint: str = ""  # SHA-256 of the architecture and the tensors
    least_scale: float = 1.0  # by which a codec reduces pictures at low qualities
    version: int = VERSION


def fingerprint(architecture: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(architecture.encode())
    for name in sorted(tensors):
        array = tensors[name].detach().cpu().contiguous().numpy()
        digest.update(f"{name} {array.dtype.str} {list(array.shape)}".encode())
        digest.update(array.data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    card: Card
    tensors: dict[str, Tensor]

    @classmethod
    def sealed(cls, card: Card, tensors: Mapping[str, Tensor]) -> Checkpoint:
        """A checkpoint whose card has the fingerprint of these tensors."""
        own = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        return cls(replace(card, fingerprint=fingerprint(card.architecture, own)), own)

    @classmethod
    def read(cls, path: Path, kind: str) -> Checkpoint:
        card = read_card(path, kind)
        with _opened(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            intact = fingerprint(card.architecture, tensors) == card.fingerprint
        if not intact:
            raise FormatError(f"{path} is damaged: its weights do not match its fingerprint")
        check_finite(tensors, str(path))
        return cls(card, tensors)

    def write(self, path: Path) -> None:
        from safetensors.torch import save

        write_bytes(path, save(self.tensors, {_KEY: json.dumps(asdict(self.card))}))

    def part(self, prefix: str) -> dict[str, Tensor]:
        """The tensors whose names start with `prefix`, without it."""
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[Any]:
    try:
        with safe_open(path, framework) as file:
            yield file
    except (SafetensorError, ValueError, TypeError, KeyError) as error:
        raise FormatError(
            f"{path} is damaged or is not a machinecodec checkpoint ({error}); "
            "published MLIC++ weights go through import-checkpoint first"
        ) from None


def read_card(path: Path, kind: str) -> Card:
    with _opened(path, "numpy") as file:
        fields = json.loads((file.metadata() or {})[_KEY])
        check_version("checkpoint", fields["version"], VERSION)
        card = Card(**fields)
        named = re.fullmatch("[0-9a-f]{64}", card.fingerprint) and isinstance(
            card.architecture, str
        )
        if not named or [dict(leg) for leg in card.history] != card.history:
            raise ValueError("bad card")
        if card.kind == "codec":
            low, high = map(float, fields["qualities"])
            if not LOWEST <= low <= high <= HIGHEST:
                raise ValueError("bad qualities")
            if not is_scale(card.least_scale):
                raise ValueError("bad scale")
            card = replace(card, qualities=(low, high))
    if card.kind != kind:
        raise ModelError(f"{path} holds a {card.kind}, not a {kind}")
    return card


def check_finite(tensors: Mapping[str, Tensor], source: str) -> None:
    if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise ModelError(f"{source} has values that are not finite, in {broken[0]}")


def _check_tensors(
    expected: Mapping[str, Tensor], found: Mapping[str, Tensor], source: str
) -> None:
    """Fails, naming the difference, unless every tensor is accounted for."""
    shared = expected.keys() & found.keys()
    differences = {
        "missing": expected.keys() - shared,
        "unexpected": found.keys() - shared,
        "of the wrong shape": {k for k in shared if expected[k].shape != found[k].shape},
    }
    problems = [
        f"{len(names)} {what} ({', '.join(sorted(names)[:3])}{', ...' * (len(names) > 3)})"
        for what, names in differences.items()
        if names
    ]
    if problems:
        raise ModelError(f"the tensors of {source} do not fit: {'; '.join(problems)}")


def stored_name(name: str) -> str:
    """CompressAI's releases name the density's tensors in two ways. Checkpoints use the newer."""
    return re.sub(r"(?<=entropy_bottleneck\.)_(matrix|bias|factor)", lambda m: _DENSITY[m[0]], name)


def learned_tensors(module: nn.Module) -> dict[str, Tensor]:
    """A module's state, without the constants and CDF buffers of CompressAI's layers."""
    return {stored_name(k): v for k, v in module.state_dict().items() if not CONSTANTS.fullmatch(k)}


def load_learned(module: nn.Module, tensors: Mapping[str, Tensor], source: str) -> None:
    own = learned_tensors(module)
    _check_tensors(own, tensors, source)
    for name, tensor in own.items():
        tensor.copy_(tensors[name])
