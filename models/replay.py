"""Take a training step again and again on a GPU, with no Python between its hundreds of kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

REHEARSALS = 2
"""Steps taken the plain way, to make the caches and the optimiser's state that a recording cannot."""


def replayed(step: Callable[[], Tensor], random: torch.Generator) -> Iterator[Tensor]:
    """Each step's result. A step must keep its state in tensors, and never wait for a value on the host."""
    stream, usual = torch.cuda.Stream(), torch.cuda.current_stream()
    for _ in range(REHEARSALS):
        stream.wait_stream(usual)
        with torch.cuda.stream(stream), _rough_products():
            result = step()
        usual.wait_stream(stream)
        yield result
    recording = torch.cuda.CUDAGraph()
    recording.register_generator_state(random)
    with torch.cuda.graph(recording, stream=stream), _rough_products():
        result = step()
    while True:
        recording.replay()
        yield result


@contextmanager
def _rough_products() -> Iterator[None]:
    """TF32, for training alone. Scores keep every digit, so that top-k stays exact."""
    usual = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(usual)
