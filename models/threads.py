"""Share work among the cores. It must spend its time in code that releases the interpreter's lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from threading import RLock
from typing import TYPE_CHECKING, Any

import torch
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_filling = RLock()


class shared_property[Value](cached_property[Value]):
    """For a large cache that few blocks need: one thread works it out, and any other waits for it."""

    if not TYPE_CHECKING:  # which keeps the parent's overloads

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            with _filling:
                return super().__get__(instance, owner)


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
