"""Deal people's rows into blocks of any make-up, and put them in order again: in threads, or on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from traitveil.blocks import Blocks, Each, LocalBlocks
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, spaced_out
from traitveil.data.spread.matrix import fetched_signals, picked, spread_part, spread_signals, stacked

_Rows: TypeAlias = tuple[np.ndarray, Signals]
"""Some people's places in their new block, and their signals."""


def dealt(signals: Signals, shares: Sequence[np.ndarray]) -> Blocks[Signals]:
    """For each share of the people, their whole rows in its order. A single share comes to this process."""
    if (matrix := spread_part(signals)) is None or len(shares) == 1:
        return LocalBlocks(shares).map(lambda people: fetched_signals(signals, people))
    return _regrouped(matrix.blocks, np.split(matrix.people, matrix.bounds[1:-1]), shares)


def reunited(blocks: Blocks[Signals], shares: Sequence[np.ndarray], like: Matrix) -> Matrix:
    """The rows of dealt blocks as one matrix, stored where `like` is. People in no share get empty rows."""
    matrix = spread_part(like)
    if matrix is not None and not isinstance(blocks, LocalBlocks):
        return spread_signals(_regrouped(blocks, shares, np.split(matrix.people, matrix.bounds[1:-1]))).rows
    whole = _in_place(_join(blocks.gather(lambda block, people: (people, block), Each(shares))), like.shape[0]).rows
    if matrix is None:
        return whole
    return spread_signals(matrix.blocks.map(lambda _, rows: Signals(rows), matrix.by_block(whole))).rows


def _regrouped(blocks: Any, groups: Sequence[np.ndarray], new_groups: Sequence[np.ndarray]) -> Any:
    homes, places = np.full((2, 1 + max(people.max(initial=0) for people in (*groups, *new_groups))), -1, np.int32)
    for home, people in enumerate(new_groups):
        homes[people], places[people] = home, np.arange(len(people))
    parcels = blocks.map(_addressed, Each([(homes[people], places[people]) for people in groups]))
    return parcels.shuffled(len(new_groups), _take, _join).map(_in_place, Each([*map(len, new_groups)]))


def _addressed(block: Signals, address: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, _Rows]:
    homes, places = address
    return homes[homes >= 0], _take((places, block), homes >= 0)


def _take(rows: _Rows, mask: np.ndarray) -> _Rows:
    return rows[0][mask], picked(rows[1], np.flatnonzero(mask))


def _join(parts: list[_Rows]) -> _Rows:
    return np.concatenate([places for places, _ in parts]), stacked([signals for _, signals in parts])


def _in_place(rows: _Rows, height: int) -> Signals:
    order = np.argsort(rows[0])
    signals = picked(rows[1], order)
    return replace(signals, footprints=spaced_out(signals.rows, rows[0][order], height))
