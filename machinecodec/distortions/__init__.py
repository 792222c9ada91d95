"""Distortions by name. Importing this module needs no torch."""

import importlib
import math
import re
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ..checkpoints.shipped import METRICS
from ..errors import MachineCodecError, unknown_name

if TYPE_CHECKING:
    from .base import Distortion

# name: module, factory, description
BUILT_IN = {
    "mse": ("pixel", "MSE", "mean squared error, in 8-bit levels"),
    "periodic": ("pixel", "Periodic", "the MSE that repeats every 16 pixels, as a grid does"),
    "ms-ssim": ("pixel", "MSSSIM", "1 - MS-SSIM"),
    "lpips": ("vgg", "LPIPS", "LPIPS on VGG16"),
    "dists": ("vgg", "DISTS", "DISTS: structure and texture on VGG16"),
    "clip": ("clip", "clip_cosine", "1 - cosine of CLIP's image embeddings"),
    "mlclipsim": ("clip", "mlclipsim", "1 - ML-CLIPSim, on the picture squashed to 224x224"),
    "mlclipsim-native": ("clip", "mlclipsim_native", "the same, at the picture's own scale"),
    "mlclipsim-texture": ("texture", "Textured", "mlclipsim-fast, with local texture statistics"),
    "clip-resnet": ("clip_resnet", "ClipResNet", "distance between features of CLIP's ResNet-50"),
    "resnet": ("clip_resnet", "imagenet_resnet", "the same, on a ResNet-50 trained on ImageNet"),
    "ugicm": ("ugicm", "ThreeScales", "UG-ICM: MSE for people, CLIP at three scales for machines"),
    "ugicm-whole": ("ugicm", "WholePicture", "its first stage, with CLIP on the whole picture"),
}
_registered: dict[str, Callable[[], Distortion]] = {}
_WEIGHTED = re.compile(r"([^*]+)\*(.+)")
_PLUS = re.compile(r"(?<![\d.][eE])\+")


def register_distortion(name: str, factory: Callable[[], Distortion]) -> None:
    """Makes `name` known to `create_distortion` in this process."""
    _registered[name] = factory


def create_distortion(spec: str) -> Distortion:
    """A name, a file from `train-metric`, `module:factory` or `file.py:factory`.

    Or a weighted sum of those, such as `ms-ssim + 0.001*mse`.
    """
    from .base import WeightedSum

    terms = [_term(text.strip()) for text in _PLUS.split(spec)]
    single = len(terms) == 1 and terms[0][0] == 1
    return (terms[0][1] if single else WeightedSum(terms)).eval().requires_grad_(False)


def _term(text: str) -> tuple[float, Distortion]:
    if not (match := _WEIGHTED.fullmatch(text)):
        return 1.0, _create(text)
    try:
        weight = float(match[1])
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise MachineCodecError(f"in {text!r}, a positive weight must come before the '*'")
    return weight, _create(match[2].strip())


def _create(name: str) -> Distortion:
    if name in _registered:
        return _registered[name]()
    if name in BUILT_IN:
        module, factory, _ = BUILT_IN[name]
        return getattr(importlib.import_module(f".{module}", __name__), factory)()
    if name.endswith(".safetensors") or name in METRICS:
        from .fitted import load_fitted

        return load_fitted(name)
    if ":" in name:
        return _plug_in(name)
    raise unknown_name("distortion", name, dict.fromkeys([*BUILT_IN, *METRICS, *_registered]))


def _plug_in(name: str) -> Distortion:
    from .base import Distortion

    source, _, attribute = name.rpartition(":")
    try:
        is_file = Path(source).suffix == ".py"
        members = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    except (ImportError, FileNotFoundError) as error:
        raise MachineCodecError(f"cannot load {name}: {error}") from None
    if attribute not in members:
        raise MachineCodecError(f"{source} defines no {attribute!r}")
    if not isinstance(distortion := members[attribute](), Distortion):
        raise MachineCodecError(f"{name} does not give a machinecodec.Distortion")
    return distortion
