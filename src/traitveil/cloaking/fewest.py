"""The fewest footprints whose removal brings a score under a threshold."""

import numpy as np

from traitveil.cloaking.columns import Columns
from traitveil.cloaking.search import search
from traitveil.cloaking.target import Model
from traitveil.data.sparse import Matrix, entry_rows

LOCKED = "locked items"
SEARCH_BOUND = "search bound"
BASELINE = "baseline"
"""Even someone with none of the telling footprints would be targeted."""


def fewest(
    model: Model, threshold: float, rows: Matrix, columns: Columns, locked: np.ndarray
) -> tuple[np.ndarray, list[str | None]]:
    """Mark the entries to hide. A row that cannot get there has none marked, and a reason in place of None."""
    scores = model.scores(rows, columns)
    if model.scorer is None:
        weights = columns.weights(model.weights)
        hidden, reached = heaviest_first(rows, weights, scores - threshold, locked)
        bounded = np.zeros(len(reached), bool)
        if not reached.all():
            hidden &= reached[entry_rows(rows)]
        blocked = rows @ np.minimum(weights, 0) + model.weights.bias < threshold
    else:
        hidden, reached, bounded = search(model.scorer, threshold, rows, scores, locked, model.search_steps)
        blocked = np.bincount(entry_rows(rows)[locked], minlength=len(reached)) > 0
    reasons: list[str | None] = [None] * len(reached)
    for row in np.flatnonzero(~reached):
        reasons[row] = SEARCH_BOUND if bounded[row] else LOCKED if blocked[row] else BASELINE
    return hidden, reasons


def heaviest_first(
    rows: Matrix, weights: np.ndarray, excess: np.ndarray, locked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mark each row's heaviest entries until they outweigh its excess, which is exact for a linear model.

    Also returns which rows got there; the others have all their unlocked positive entries marked.
    """
    positive = np.flatnonzero(weights > 0)
    by_weight = positive[np.argsort(-weights[positive], kind="stable")]
    rank = np.full(len(weights), -1, np.int32)
    rank[by_weight] = np.arange(len(by_weight))
    ranks = rank[rows.indices]
    entries = np.flatnonzero((ranks >= 0) & ~locked)
    bounds = np.searchsorted(entries, rows.indptr)
    owners, ranks = np.repeat(np.arange(rows.shape[0]), np.diff(bounds)), ranks[entries]
    # One sort of packed integers orders every row at once.
    ordered = np.sort(owners << 32 | ranks) & 0xFFFFFFFF
    totals = np.append(0, np.cumsum(weights[by_weight][ordered]))
    # The slack keeps a rounding error from leaving someone exactly on the threshold.
    goals = totals[bounds[:-1]] + excess + 1e-12 * totals[bounds[1:]]
    ends = np.searchsorted(totals, goals, side="right")
    reached = (excess < 0) | (ends <= bounds[1:])
    ends = np.where(excess < 0, bounds[:-1], np.minimum(ends, bounds[1:]))
    last_rank = np.where(ends > bounds[:-1], np.append(-1, ordered)[ends], -1)
    hidden = np.zeros(rows.nnz, bool)
    hidden[entries[ranks <= last_rank[owners]]] = True
    return hidden, reached
