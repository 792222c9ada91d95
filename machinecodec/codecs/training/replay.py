"""CUDA graphs. A step of `lite` is thousands of small kernels, which Python launches too slowly."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed[T]:
    """For each shape of its inputs, `work` is run once, recorded once, and from then on replayed.

    So it must launch the same kernels each time, on tensors that stay where they are. Its result
    holds until the next call.
    """

    def __init__(self, work: Callable[..., T], device: torch.device) -> None:
        self._work = work
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._inputs: dict[object, list[Tensor]] = {}
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, T]] = {}

    def __call__(self, *inputs: Tensor) -> T:
        shapes = tuple(x.shape for x in inputs)
        with torch.cuda.device(self._stream.device):
            if shapes not in self._inputs:
                self._inputs[shapes] = [x.clone() for x in inputs]
                return self._warm_up(inputs)
            for own, x in zip(self._inputs[shapes], inputs, strict=True):
                own.copy_(x)
            if shapes not in self._graphs:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, self._pool, self._stream):
                    self._graphs[shapes] = graph, self._work(*self._inputs[shapes])
            graph, result = self._graphs[shapes]
            graph.replay()
        return result

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> T:
        """Libraries set themselves up for each stream, which cannot be recorded."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            result = self._work(*inputs)
        torch.cuda.synchronize()
        return result
