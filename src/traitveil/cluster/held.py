"""A value on a worker, with its size."""

import sys
from typing import Any

import numpy as np
import polars as pl

_LONG_LIST = 1000


class Held:
    """Dask takes an object that it does not know to weigh nothing, so it would move blocks freely and never spill."""

    def __init__(self, value: Any) -> None:
        self.value, self._size = value, _size_of(value, set())

    def __sizeof__(self) -> int:
        return self._size


def _size_of(value: Any, seen: set[int]) -> int:
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pl.DataFrame | pl.Series):
        return int(value.estimated_size())
    if isinstance(value, dict | list | tuple):
        parts = list(value.values() if isinstance(value, dict) else value)
    else:
        parts = [] if callable(value) else list(getattr(value, "__dict__", {}).values())
    step = 1 + len(parts) // _LONG_LIST
    return sys.getsizeof(value) + step * sum(_size_of(part, seen) for part in parts[::step])
