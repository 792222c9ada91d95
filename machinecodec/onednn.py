"""Linear layers through oneDNN, for pretrained models whose code is not ours.

torch gives float32 matrix products to MKL, which uses AVX-512 only on Intel's processors. On
AMD's, oneDNN is twice as fast.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MIN_ROWS = 32  # for fewer, repacking the weight costs more than it saves


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if (
        input.dtype == weight.dtype == torch.float32
        and weight.ndim == 2
        and input.shape[:-1].numel() >= _MIN_ROWS
        and input.is_cpu
        and (bias is None or (bias.shape == weight.shape[:1] and bias.is_contiguous()))
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    ):
        return torch.ops.mkldnn._linear_pointwise(input, weight.contiguous(), bias, "none", [], "")
    return F.linear(input, weight, bias)


class _Rerouted(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return (_linear if func is F.linear else func)(*args, **(kwargs or {}))


def fast_linear_layers() -> AbstractContextManager[Any]:
    """Holds for this thread, and for products that need no gradient."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return _Rerouted() if wide and torch.backends.mkldnn.is_available() else nullcontext()
