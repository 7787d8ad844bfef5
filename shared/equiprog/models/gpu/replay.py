"""CUDA graphs. Launching a kernel costs more than running one on a small network, and a graph launches thousands."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial

import torch
from torch import Tensor

# The types of device whose work is recorded. On others it is simply done again.
RECORDING = {"cuda"}


def side_stream(device: torch.device) -> AbstractContextManager[object]:
    """The default stream cannot be recorded. With all work on one other stream, none must wait for another."""
    return torch.cuda.stream(_stream()) if device.type == "cuda" else nullcontext()


@cache
def _stream() -> torch.cuda.Stream:
    # cuBLAS keeps a workspace for every stream that it has seen.
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]


class GraphedCall:
    """Does the same work on tensors of the same shapes, again and again, within `side_stream`.

    A recording repeats the kernels and none of the Python. So the work must change its persistent tensors in place,
    read no value back, and take all that varies from its arguments.
    """

    def __init__(self) -> None:
        self._static_inputs: list[Tensor] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, work: Callable[..., None], *arguments: Tensor) -> None:
        if not (self._static_inputs and arguments[0].device.type in RECORDING):
            # The first call is the warm-up that a recording needs. It is real work, so there is nothing to undo.
            self._static_inputs = [argument.clone(memory_format=torch.contiguous_format) for argument in arguments]
            work(*self._static_inputs)
            return
        for static, argument in zip(self._static_inputs, arguments, strict=True):
            static.copy_(argument)
        self._graph = self._graph or _record(partial(work, *self._static_inputs))
        self._graph.replay()


def _record(work: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """None of the work is done until the graph is replayed."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        work()
    return graph
