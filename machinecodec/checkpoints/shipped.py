"""The weights that come with the package. A released file is never changed or removed."""

from functools import cache
from pathlib import Path

from ..errors import ModelError
from .store import read_card

FOLDER = Path(__file__).parent / "weights"
# Each name leads to its current file. Superseded files stay, and are found by their fingerprint.
CODECS = {"lite": "codec-lite-1.safetensors", "lite-mse": "codec-lite-mse-1.safetensors"}
DEFAULT_CODEC = "lite"
METRICS = {
    "mlclipsim": "metric-mlclipsim-1.safetensors",
    "mlclipsim-fast": "metric-mlclipsim-fast-1.safetensors",
    "mlclipsim-rich": "metric-mlclipsim-rich-1.safetensors",
}
SEGMENTER = "segmenter-dinov2-1.safetensors"


def locate_codec(model: str | Path) -> Path:
    """The checkpoint for a shipped name, a file, or a training run's folder."""
    if isinstance(model, str) and model in CODECS:
        return FOLDER / CODECS[model]
    path = Path(model) / "model.safetensors" if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise ModelError(
            f"{str(model)!r} is neither a checkpoint file nor a shipped model ({', '.join(CODECS)})"
        )
    return path


@cache
def codec_with_fingerprint(prefix: str) -> Path | None:
    for path in sorted(FOLDER.glob("codec-*.safetensors")):
        if read_card(path, "codec").fingerprint.startswith(prefix):
            return path
    return None


def codec_name(path: Path) -> str:
    """What to call a checkpoint in messages and on curves."""
    for name, file in CODECS.items():
        if path == FOLDER / file:
            return name
    return path.resolve().parent.name if path.stem == "model" else path.stem
