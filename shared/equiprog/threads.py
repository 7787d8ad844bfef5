"""Keeping the numerical libraries to one thread."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    """For the libraries imported so far. A study has a process for each core, and sums vary with the thread count."""
    limiter: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limiter


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after more modules have been imported."""
    return ThreadpoolController()
