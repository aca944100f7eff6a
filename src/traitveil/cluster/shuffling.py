"""The tasks of one stage of a shuffle. A parcel is a pair: each row's destination, and the rows."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from traitveil.cluster.held import Held

Parcel: TypeAlias = tuple[np.ndarray, Any]


def branches_and_stages(blocks: int, most_branches: int) -> tuple[int, int]:
    stages = max(1, math.ceil(math.log(blocks, most_branches)))
    return next(branches for branches in range(1, blocks + 1) if branches**stages >= blocks), stages


def split(parcel: Parcel, take: Callable[..., Any], unit: int, branches: int) -> list[Parcel]:
    homes, rows = parcel
    digits = homes // unit % branches
    return [(homes[mask], take(rows, mask)) for mask in (digits == digit for digit in range(branches))]


def pick(shards: Held, digit: int) -> Held:
    return Held(shards.value[digit])


def merge(shards: list[Held], join: Callable[[list[Any]], Any]) -> Held:
    homes, rows = zip(*(shard.value for shard in shards), strict=True)
    return Held((np.concatenate(homes), join(list(rows))))
