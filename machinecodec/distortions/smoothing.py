"""Smoother gradients for networks of ReLUs, whose values stay as they are.

A ReLU's gradient flips with the slightest change of its input. Through many layers that is mostly
noise, which a codec cannot learn from.
"""

from typing import Any

import torch
from torch import Tensor, nn

WIDTH = 0.25  # of the step, in deviations of its channel


class _SoftStep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.relu()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (x,) = ctx.saved_tensors
        squares = (x - x.mean((2, 3), keepdim=True)).square_()  # several times as fast as std
        width = WIDTH * squares.mean((2, 3), keepdim=True).sqrt() + 1e-6
        return torch.div(x, width.to(x), out=squares).sigmoid_().mul_(gradient)


class _SmoothedReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _SoftStep.apply(x)


def smoothed[Module: nn.Module](network: Module) -> Module:
    """Replaces each `nn.ReLU` of a convolutional network, in place."""
    for name, part in list(network.named_modules(remove_duplicate=False)):
        if isinstance(part, nn.ReLU):
            network.set_submodule(name, _SmoothedReLU())
    return network
