"""Probes for what an entry brings with it: a friend's label, or a released detail such as a rating."""

import numpy as np

from traitveil.data.sparse import Matrix, entry_owners
from traitveil.defences.balance.probe import Reading, Secret
from traitveil.defences.balance.sheet import Sheet, Slopes, State
from traitveil.defences.balance.tastes import DenseProbe


class FriendProbe:
    """The average of friends' labels."""

    def __init__(self, sheet: Sheet, secret: Secret) -> None:
        self._sheet = sheet
        votes = np.zeros((sheet.signals.people_count, len(secret.prior) + 1), np.float32)
        votes[sheet.people, :-1] = secret.residuals(secret.teachers)
        votes[:, -1] = 1  # counts the friends
        blocks = sheet.signals.blocks.items()
        self._votes = np.vstack(
            [
                np.zeros((m.shape[1], votes.shape[1]), np.float32) if kind == "footprints" else votes
                for kind, m in blocks
            ]
        )

    def read(self, state: State) -> Reading:
        sums = state.shown @ self._votes
        friends = sums[:, -1:] + 2
        scores = sums[:, :-1] / friends

        def slopes(wanted: np.ndarray) -> Slopes:
            by_sum = wanted[:, 0] / friends
            return Slopes(self._sheet.products(np.column_stack([by_sum, -(by_sum * scores).sum(axis=1)]), self._votes))

        return Reading(scores[:, None], slopes)


class DetailProbe(DenseProbe):
    """The share of a person's entries in each band of the released details."""

    def __init__(self, sheet: Sheet, secret: Secret, rng: np.random.Generator, details: Matrix) -> None:
        super().__init__(sheet, secret, rng)
        self._details = details[sheet.origin]

    def features(self, state: State) -> np.ndarray:
        return (entry_owners(self.sheet.rows, state.live) @ self._details).toarray() / (1 + state.lengths[:, None])

    def slopes(self, state: State, features: np.ndarray, wanted: np.ndarray) -> Slopes:
        entries, bands = self._details.tocoo().coords
        people = self.sheet.spread(np.arange(len(wanted)))[entries]
        per_entry = np.bincount(entries, wanted[people, bands] / (1 + state.lengths[people]), self.sheet.rows.nnz)
        return Slopes(per_entry.astype(np.float32), log_lengths=-np.einsum("ij,ij->i", wanted, features))
