"""Reading the tensors of a `torch.save` file without running any of its code."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import FormatError


class _Inert:
    """Stands in for whatever else the file names: an argparse namespace, a NumPy loss value."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def _load(path: Path) -> Any:
    foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [(type("Inert", (_Inert,), {}), name) for name in foreign]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def read_state(path: Path) -> dict[str, Tensor]:
    """The tensors under `lic_state` or `state_dict`, or at the top, without a `module.` prefix."""
    try:
        content = _load(path)
    except FileNotFoundError:
        raise
    except Exception as error:  # an unpickler raises anything at all on damaged input
        raise FormatError(
            f"{path} is damaged, or is not a file of torch.save (1.6 or later) that can be read "
            f"without running its code ({type(error).__name__})"
        ) from None
    if isinstance(content, dict):
        content = content.get("lic_state", content.get("state_dict", content))
    if not isinstance(content, dict):
        raise FormatError(f"{path} holds no state dict")
    return {str(k).removeprefix("module."): v for k, v in content.items() if isinstance(v, Tensor)}
