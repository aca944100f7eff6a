"""A sheet with some entries hidden, as probes see it, and the slopes that they send back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from traitveil.attacks.features import TASTES, idf_from_counts, leading_directions, unit_rows
from traitveil.data.sparse import row_lengths, select_entries, with_values
from traitveil.defences.balance.kernels import entry_products, row_sums
from traitveil.defences.balance.sheet import Sheet

Value = TypeVar("Value")
SAMPLE = 24_000


class Lens:
    """The weight of each column, and the main directions of taste. All blocks share one."""

    def __init__(self, sample: Sheet, counts: np.ndarray, people: int, rng: np.random.Generator) -> None:
        self.counts = counts
        self.idf = idf_from_counts(counts, people)
        self.basis = leading_directions(unit_rows(sample.rows[:SAMPLE], self.idf), TASTES, rng)
        # Added to each squared norm, it keeps slopes finite for a row that has lost everything.
        self.slack = np.median(self.idf) ** 2 / 4


class State:
    """Hidden entries keep their place in the sheet, so that they can come back."""

    def __init__(self, sheet: Sheet, lens: Lens, live: np.ndarray) -> None:
        self.sheet, self.lens, self.live = sheet, lens, live
        self.shown = select_entries(sheet.rows, live)
        lengths = row_lengths(self.shown)
        self.lengths = lengths.astype(np.float32)
        self.log_lengths = np.log1p(self.lengths)
        self.norms = np.sqrt(self.shown @ lens.idf**2 + lens.slack)
        self.tfidf = with_values(self.shown, lens.idf.take(self.shown.indices) / np.repeat(self.norms, lengths))
        self.tastes = row_sums(self.tfidf, lens.basis)
        self._memory: dict[int, Any] = {}

    def remember(self, owner: object, compute: Callable[[], Value]) -> Value:
        if id(owner) not in self._memory:
            self._memory[id(owner)] = owner, compute()  # holding the owner keeps its id from being reused
        return self._memory[id(owner)][1]

    def forget(self) -> None:
        """What is remembered refers back to the state, and would wait for the garbage collector."""
        self._memory.clear()


def unedited(sheet: Sheet, lens: Lens) -> State:
    return State(sheet, lens, np.ones(sheet.rows.nnz, bool))


@dataclass
class Slopes:
    """How much the critics' advantage grows with each entry, directly and through each person's summaries."""

    entries: np.ndarray | float = 0.0
    tastes: np.ndarray | float = 0.0
    log_norms: np.ndarray | float = 0.0
    log_lengths: np.ndarray | float = 0.0

    def add(self, other: "Slopes") -> None:
        for name, value in vars(other).items():
            if isinstance(value, np.ndarray):
                vars(self)[name] += value

    def per_entry(self, state: State) -> np.ndarray:
        """Apply the chain rule."""
        by_taste = np.broadcast_to(self.tastes, state.tastes.shape)
        by_norm = self.log_norms - np.einsum("ij,ij->i", by_taste, state.tastes)
        sheet, idf = state.sheet, state.lens.idf.take(state.sheet.rows.indices)
        slopes = entry_products(sheet.rows, by_taste / state.norms[:, None], state.lens.basis)
        slopes += idf * sheet.spread(by_norm / (2 * state.norms**2))
        slopes *= idf
        slopes += sheet.spread(self.log_lengths / (1 + state.lengths))
        slopes += self.entries
        return slopes
