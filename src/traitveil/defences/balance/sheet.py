"""The rows of a block or a sample of people, with what is known of their traits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from traitveil.attacks.protocol import LONG_ROW
from traitveil.data.sparse import Matrix, entry_origins, row_lengths


@dataclass(frozen=True, eq=False)
class Sheet:
    """People who have entries, in random order: any run of them is a fair sample."""

    rows: Matrix
    """Of booleans, which take a quarter of the room."""
    tickets: np.ndarray
    """A random number for each person, which puts them in the same fold in their block and in a sample."""
    known: Sequence[np.ndarray]
    """For each trait, whose class is known."""
    shares: Sequence[np.ndarray]
    """For each trait, people by classes: one-hot where the class is known, else its probability."""
    details: Matrix | None = None

    @cached_property
    def lengths(self) -> np.ndarray:
        return row_lengths(self.rows)

    @cached_property
    def long(self) -> np.ndarray:
        return self.lengths >= LONG_ROW

    def folds(self, salt: int, count: int) -> np.ndarray:
        return ((self.tickets * np.uint32(salt | 1) >> 16) % count).astype(np.intp)

    def spread(self, per_person: np.ndarray) -> np.ndarray:
        """Repeat each person's value for each of their entries."""
        return np.repeat(per_person, self.lengths)

    def entries_of(self, people: slice) -> slice:
        return slice(self.rows.indptr[people.start], self.rows.indptr[people.stop])

    def run(self, people: slice) -> "Sheet":
        return Sheet(
            self.rows[people],
            self.tickets[people],
            [known[people] for known in self.known],
            [shares[people] for shares in self.shares],
            None if self.details is None else self.details[self.entries_of(people)],
        )


def joined(sheets: Sequence[Sheet], order: np.ndarray) -> tuple[Sheet, np.ndarray]:
    """The people of all the sheets in this order, and where each of their entries was."""
    rows = sp.vstack([sheet.rows for sheet in sheets], format="csr")
    origin = entry_origins(rows, order)
    details = [sheet.details for sheet in sheets if sheet.details is not None]
    return Sheet(
        rows[order],
        np.concatenate([sheet.tickets for sheet in sheets])[order],
        [np.concatenate(parts)[order] for parts in zip(*(sheet.known for sheet in sheets), strict=True)],
        [np.concatenate(parts)[order] for parts in zip(*(sheet.shares for sheet in sheets), strict=True)],
        sp.vstack(details, format="csr")[origin] if details else None,
    ), origin
