"""Spread independent pieces of work over the machine's cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from traitveil.thread_warnings import steady_warnings

Piece = TypeVar("Piece")
Result = TypeVar("Result")

IMPORTING = threading.RLock()
"""Held while code that may run in a thread imports scikit-learn, whose circular imports can deadlock two threads."""

_worker = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _libraries() -> ThreadpoolController:
    return _libraries_after(len(sys.modules))


@lru_cache(1)
def _libraries_after(imports: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, and only an import can change them."""
    return ThreadpoolController()


def keep_to_one_core() -> None:
    """For a thread of a pool, ours or a cluster worker's, which already has a thread for each core."""
    _worker.active = True
    _libraries().limit(limits=1, user_api="openmp")  # OpenMP's limit is per thread


def thread_map(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """Map in threads, in order. The heavy kernels release the GIL; a nested call runs in its own thread."""
    pieces = list(pieces)
    if len(pieces) < 2 or getattr(_worker, "active", False):
        return [work(piece) for piece in pieces]
    with (
        steady_warnings(),
        _libraries().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(core_count(), initializer=keep_to_one_core) as pool,
    ):
        return list(pool.map(work, pieces))
