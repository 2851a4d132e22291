"""Share work among the cores. It must spend its time in code that releases the interpreter's lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


def cores() -> int:
    """Those that torch may use. Within `in_threads`, one."""
    return torch.get_num_threads()


def in_threads[Part, Result](work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """Each part has one thread, so its result does not depend on the number of cores."""
    if (count := cores()) == 1:
        return list(map(work, parts))
    torch.set_num_threads(1)
    try:
        with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(count) as pool:
            return list(pool.map(work, parts))
    finally:
        torch.set_num_threads(count)
