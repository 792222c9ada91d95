"""Getting pretrained models, with no usage reports and with one kind of error."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .errors import MachineCodecError, ModelError

if TYPE_CHECKING:
    from torch import nn

HUB_COPY = "copy it into the Hugging Face cache (HF_HOME) and set HF_HUB_OFFLINE=1"


@contextmanager
def loading(model: str, local_copy: str = HUB_COPY) -> Iterator[None]:
    """Whatever a library raises while it fetches or builds `model` becomes a `ModelError`."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if constants := sys.modules.get("huggingface_hub.constants"):  # it reads the variable once
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True
    try:
        yield
    except MachineCodecError:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise ModelError(
            f"cannot load {model}: {reason}\nto use a local copy, {local_copy}"
        ) from error


def weights_digest(module: nn.Module, *settings: Any) -> str:
    """Changes with any weight, and with the `repr` of any of the settings."""
    import torch

    digest = hashlib.sha256(repr(settings).encode())
    # By position, as libraries rename tensors between their releases.
    for tensor in module.state_dict().values():
        digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]
