"""Importing the MLIC++ and ML-CLIPSim authors' codec checkpoints."""

import re
from pathlib import Path

from torch import Tensor

from ..codecs.mlic.model import MLICPlusPlus
from ..codecs.quality import MIDDLE
from ..errors import ModelError
from .codec import export
from .pickled import read_state
from .store import CONSTANTS, Checkpoint, check_finite, learned_tensors, load_learned, stored_name

_SLICE = r"network.prior.slices.\g<i>"
_RENAMES = (
    (r"(g_a|g_s)\.(analysis|synthesis)_transform", r"network.\1.layers"),
    (r"h_a\.reduction", "network.h_a"),
    (r"h_s\.increase", "network.prior.h_s"),
    (r"local_context\.(?P<i>\d+)", _SLICE + ".local"),
    (r"global_intra_context\.(?P<i>\d+)", _SLICE + ".intra"),
    (r"global_inter_context\.(?P<i>\d+)", _SLICE + ".from_done.0"),
    (r"channel_context\.(?P<i>\d+)\.fushion", _SLICE + ".from_done.1"),
    (r"(entropy_parameters)_(\w+)\.(?P<i>\d+)\.fusion", _SLICE + r".\2.\1"),
    (r"(lrp)_(\w+)\.(?P<i>\d+)\.lrp_transform", _SLICE + r".\2.\1"),
)


def _our_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(f"^{pattern}", replacement, name)
    return stored_name(name)


def model_from_published(state: dict[str, Tensor], source: str) -> MLICPlusPlus:
    tensors = {_our_name(k): v for k, v in state.items() if not CONSTANTS.fullmatch(k)}
    if "network.prior.slices.0.local.fusion.weight" not in tensors:
        raise ModelError(f"{source} does not hold MLIC++ weights")
    check_finite(state, source)
    older = "network.g_s.layers.0.skip.weight" in tensors
    model = MLICPlusPlus("mlicpp-2023" if older else "mlicpp-2024")
    untrained = {k: v for k, v in learned_tensors(model).items() if ".rate." in k}
    load_learned(model, tensors | untrained, source)
    return model


def import_checkpoint(path: Path) -> Checkpoint:
    """A published file as a single-rate checkpoint. No code in the file is run."""
    model = model_from_published(read_state(path), str(path))
    return export(model, (MIDDLE, MIDDLE), [{"imported": path.name}])
