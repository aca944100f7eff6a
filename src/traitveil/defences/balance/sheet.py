"""The rows being edited, their state in one round, and the slopes that probes send back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from traitveil.attacks.features import TASTES, inverse_frequencies, leading_directions
from traitveil.attacks.protocol import LONG_ROW
from traitveil.data.signals import Signals
from traitveil.data.sparse import row_lengths, select_entries, with_values

SAMPLE = 30_000


class Sheet:
    """The people who have entries, in random order: any run of them is a fair sample or fold."""

    def __init__(self, signals: Signals, rng: np.random.Generator) -> None:
        self.signals = signals
        self.people = rng.permutation(np.flatnonzero(signals.lengths))
        self.rows = signals.rows[self.people]
        self.lengths = row_lengths(self.rows)
        self.origin = self.spread(signals.rows.indptr[self.people] - self.rows.indptr[:-1])
        """Where each stored value of `rows` is in `signals.rows`."""
        self.origin += np.arange(self.rows.nnz, dtype=self.origin.dtype)
        self.long = self.lengths >= LONG_ROW
        self.idf = inverse_frequencies(self.rows)
        self.original = State(self, np.ones(self.rows.nnz, bool))
        self.basis = leading_directions(self.original.tfidf[:SAMPLE], TASTES, rng)

    def spread(self, per_person: np.ndarray) -> np.ndarray:
        """Repeat each person's value for each of their entries."""
        return np.repeat(per_person, self.lengths)

    def products(self, per_person: np.ndarray, per_column: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """For each entry, its person's vector times its column's. With `folds`, there is a table for each fold."""
        if folds is None:
            per_column, folds = per_column[None], np.zeros(len(per_person), int)
        left, right = np.ascontiguousarray(per_person, np.float32), np.ascontiguousarray(per_column, np.float32)
        return _products(self.rows.indptr, self.rows.indices, left, right, folds)


class State:
    """The rows with some entries hidden. Hidden entries keep their place, so that they can come back."""

    def __init__(self, sheet: Sheet, live: np.ndarray) -> None:
        self.sheet, self.live = sheet, live
        self.shown = select_entries(sheet.rows, live)
        self.lengths = row_lengths(self.shown).astype(np.float32)
        # The added constant keeps slopes finite for a row that has lost everything.
        self.norms = np.sqrt(self.shown @ sheet.idf**2 + np.median(sheet.idf) ** 2 / 4)
        weights = sheet.idf[self.shown.indices] / np.repeat(self.norms, row_lengths(self.shown))
        self.tfidf = with_values(self.shown, weights)

    @cached_property
    def tastes(self) -> np.ndarray:
        return self.tfidf @ self.sheet.basis


@dataclass
class Slopes:
    """How much the critic's advantage grows with each entry, directly and through each person's summaries."""

    entries: np.ndarray | float = 0.0
    tastes: np.ndarray | float = 0.0
    log_norms: np.ndarray | float = 0.0
    log_lengths: np.ndarray | float = 0.0

    def add(self, other: "Slopes") -> None:
        for name, value in vars(other).items():
            vars(self)[name] += value

    def per_entry(self, state: State) -> np.ndarray:
        """Apply the chain rule."""
        sheet = state.sheet
        by_taste = np.broadcast_to(self.tastes, state.tastes.shape)
        by_norm = self.log_norms - np.einsum("ij,ij->i", by_taste, state.tastes)
        norms = state.norms[:, None]
        per_person = [by_taste / norms, by_norm[:, None] / (2 * norms**2), self.log_lengths / (1 + state.lengths)]
        per_column = [sheet.basis * sheet.idf[:, None], sheet.idf**2, np.ones_like(sheet.idf)]
        return self.entries + sheet.products(np.column_stack(per_person), np.column_stack(per_column))


@njit(cache=True, nogil=True, fastmath=True)
def _products(
    starts: np.ndarray, columns: np.ndarray, left: np.ndarray, right: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    products = np.empty(len(columns), np.float32)
    for person in range(len(starts) - 1):
        mine, table = left[person], right[folds[person]]
        for entry in range(starts[person], starts[person + 1]):
            column, total = np.uint32(columns[entry]), np.float32(0)
            for k in range(len(mine)):
                total += mine[k] * table[column, k]
            products[entry] = total
    return products
