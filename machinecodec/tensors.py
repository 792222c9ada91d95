"""Pictures as tensors, and where tensors live."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from .errors import MachineCodecError

IMAGENET_COLOURS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # mean and deviation


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or the best one present (under torchrun, this process's own GPU)."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise MachineCodecError(f"device {str(name)!r} is not usable: {reason}") from None
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """True float32, whatever the caller's autocast, and without cuDNN's default of TF32."""
    with ExitStack() as stack:
        for kind in {"cpu", device.type}:
            stack.enter_context(torch.autocast(kind, enabled=False))
        if device.type == "cuda":
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        yield


def channels_last[Module: nn.Module](module: Module) -> Module:
    return module.to(memory_format=torch.channels_last)


def from_levels(levels: NDArray[np.uint8], device: torch.device | None = None) -> Tensor:
    return torch.from_numpy(levels).to(device).float().div_(255)


def to_tensor(image: Image.Image, device: torch.device | None = None) -> Tensor:
    """An RGB picture as (1, 3, height, width) in [0, 1], stored channels-last."""
    return from_levels(np.array(image)[None], device).permute(0, 3, 1, 2)


def to_batch(images: Sequence[Image.Image], device: torch.device | None = None) -> Tensor:
    return torch.cat([to_tensor(image, device) for image in images])


def normalised(x: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    # Filled in place, as a copy from the CPU cannot be part of a CUDA graph.
    centre, scale = (torch.stack([x.new_full((1, 1), v) for v in own]) for own in (mean, std))
    return (x - centre) / scale


def unit_length(features: Tensor) -> Tensor:
    """Along the channels of (batch, channels, rows, columns), in float32."""
    x = features.float()
    return x * (x.square().sum(1, keepdim=True) + 1e-6).rsqrt()


def to_image(x: Tensor) -> Image.Image:
    """(3, height, width) in [0, 1], rounded to 8 bits."""
    levels = x.permute(1, 2, 0).mul(255).round_().clamp_(0, 255).byte()
    return Image.fromarray(levels.contiguous().cpu().numpy())
