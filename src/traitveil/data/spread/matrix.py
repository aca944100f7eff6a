"""A people-by-items matrix in blocks on a cluster, and the few functions that take it or an ordinary one alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from traitveil.blocks import Each
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, column_counts, entry_rows, row_lengths, select_entries

if TYPE_CHECKING:
    from traitveil.cluster.blocks import DaskBlocks

FEW_ENTRIES = 2_000_000
_Rows: TypeAlias = tuple[np.ndarray, Signals]
"""Some people's positions, and their signals."""


@dataclass(frozen=True, eq=False)
class SpreadMatrix:
    """Block k has the people from `bounds[k]` up to `bounds[k + 1]`. Choosing rows moves and copies nothing."""

    blocks: "DaskBlocks[Signals]"
    bounds: np.ndarray
    width: int
    lengths: np.ndarray
    """Of everyone in the blocks."""
    people: np.ndarray
    """The distinct people whose rows this matrix has, in order."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.people), self.width

    @cached_property
    def indptr(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.lengths[self.people], dtype=np.int64))

    @property
    def nnz(self) -> int:
        return int(self.indptr[-1])

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def __getitem__(self, chosen: np.ndarray | slice) -> "SpreadMatrix":
        return replace(self, people=self.people[chosen])

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate(self.blocks.gather(_product, weights))[self.people]

    def multiply(self, other: "SpreadMatrix") -> "SpreadMatrix":
        return rowwise(lambda first, second: first.multiply(second).tocsr(), self, other)

    def maximum(self, other: "SpreadMatrix") -> "SpreadMatrix":
        return rowwise(lambda first, second: first.maximum(second), self, other)

    def tocsr(self) -> "SpreadMatrix":
        return self

    def by_block(self, values: np.ndarray) -> Each:
        """From a value for each row, each block's values; 0 for people who are not chosen."""
        everyone = np.zeros((len(self.lengths), *values.shape[1:]), values.dtype)
        everyone[self.people] = values
        return Each(np.split(everyone, self.bounds[1:-1]))


@dataclass(frozen=True, eq=False)
class _Transposed:
    matrix: SpreadMatrix

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return self.matrix.blocks.total(_transposed_product, self.matrix.by_block(values))


def _product(block: Signals, weights: np.ndarray) -> np.ndarray:
    return block.rows @ weights


def _transposed_product(block: Signals, values: np.ndarray) -> np.ndarray:
    return block.rows.T @ values


@column_counts.register
def _(matrix: SpreadMatrix) -> np.ndarray:
    chosen = matrix.by_block(np.ones(matrix.shape[0], bool))
    return matrix.blocks.total(lambda block, mask: column_counts(block.rows[mask]), chosen)


def spread_signals(blocks: "DaskBlocks[Signals]") -> Signals:
    """Blocks of consecutive people as one. Its `details` only says whether the blocks have any."""
    lengths, widths, detailed = zip(
        *blocks.gather(lambda block: (block.lengths, block.rows.shape[1], block.details is not None)), strict=True
    )
    bounds = np.cumsum([0, *map(len, lengths)])
    matrix = SpreadMatrix(blocks, bounds, widths[0], np.concatenate(lengths), np.arange(bounds[-1]))
    return Signals(matrix, details=matrix if detailed[0] else None)


def spread_part(value: Any) -> SpreadMatrix | None:
    """The matrix on a cluster that this is, or that these signals have."""
    matrix = value.footprints if isinstance(value, Signals) else value
    return matrix if isinstance(matrix, SpreadMatrix) else None


@dataclass(frozen=True, eq=False)
class PerRow:
    """An argument of `rowwise` with a value for each row."""

    values: np.ndarray


def rowwise(work: Callable[..., Matrix], first: Any, *others: Any) -> Matrix:
    """`work(first, *others)`, for work that makes each row of a matrix from the same row of matrices or signals."""
    if (matrix := spread_part(first)) is None:
        return work(first, *(other.values if isinstance(other, PerRow) else other for other in others))
    bare = [isinstance(argument, SpreadMatrix) for argument in (first, *others)]

    def of_block(*arguments: Any) -> Signals:
        return Signals(work(*(each.rows if rows else each for each, rows in zip(arguments, bare, strict=True))))

    def placed(argument: Any) -> Any:
        if isinstance(argument, PerRow):
            return matrix.by_block(argument.values)
        return part.blocks if (part := spread_part(argument)) else argument

    of_block.__name__ = getattr(work, "__name__", "rowwise")
    return spread_signals(matrix.blocks.map(of_block, *map(placed, others))).rows[matrix.people]


def fetched(rows: Matrix) -> Matrix:
    """The rows as an ordinary matrix in this process. The caller sees to it that they are few."""
    return fetched_signals(Signals(rows), slice(None)).rows if isinstance(rows, SpreadMatrix) else rows


def fetched_if_few(rows: Matrix) -> Matrix:
    """For many passes over the same rows: below this size, asking the workers costs more than the work."""
    return fetched(rows) if rows.nnz <= FEW_ENTRIES else rows


def fetched_signals(signals: Signals, people: np.ndarray | slice) -> Signals:
    """Some people's signals, from a cluster; a person may be named twice."""
    matrix = signals.rows
    distinct, order = np.unique(matrix.people[people], return_inverse=True)
    wanted = np.split(distinct, np.searchsorted(distinct, matrix.bounds[1:-1]))
    places = Each([each - start for each, start in zip(wanted, matrix.bounds, strict=False)])
    detailed = signals.details is not None
    parts = matrix.blocks.gather(lambda block, rows: _picked(block if detailed else Signals(block.rows), rows), places)
    return _picked(_stacked(parts), order)


def only_rows(rows: Matrix, chosen: np.ndarray) -> Matrix:
    """An ordinary matrix of the same shape, in which the rows outside the mask are empty."""
    if not isinstance(rows, SpreadMatrix):
        return select_entries(rows, chosen[entry_rows(rows)])
    part = fetched(rows[chosen])
    starts = np.append(0, np.cumsum(row_lengths(rows) * chosen)).astype(part.indptr.dtype)
    return sp.csr_array((part.data, part.indices, starts), shape=rows.shape)


def regrouped(
    blocks: "DaskBlocks[Signals]", groups: Sequence[np.ndarray], new_groups: Sequence[np.ndarray]
) -> "DaskBlocks[Signals]":
    """Blocks with the people of `groups`, as blocks with those of `new_groups`. Each group is sorted."""
    homes = np.empty(sum(map(len, groups)), np.int32)
    for home, people in enumerate(new_groups):
        homes[people] = home
    labels = Each([(homes[people], people) for people in groups])
    parcels = blocks.map(lambda block, label: (label[0], (label[1], block)), labels)
    arrived = parcels.shuffled(len(new_groups), _take, _join)
    return arrived.map(lambda rows: _picked(rows[1], np.argsort(rows[0])))


def _take(rows: _Rows, mask: np.ndarray) -> _Rows:
    return rows[0][mask], _picked(rows[1], np.flatnonzero(mask))


def _join(parts: list[_Rows]) -> _Rows:
    return np.concatenate([people for people, _ in parts]), _stacked([signals for _, signals in parts])


def _picked(signals: Signals, people: np.ndarray) -> Signals:
    rows = signals.rows[people]
    if signals.details is None:
        return Signals(rows)
    entries = np.repeat(signals.rows.indptr[people] - rows.indptr[:-1], row_lengths(rows)) + np.arange(rows.nnz)
    return Signals(rows, details=signals.details[entries])


def _stacked(parts: list[Signals]) -> Signals:
    details = None if parts[0].details is None else sp.vstack([part.details for part in parts], format="csr")
    return Signals(sp.vstack([part.rows for part in parts], format="csr"), details=details)
