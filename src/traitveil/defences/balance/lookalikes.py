"""Probes that let a person's closest look-alikes vote."""

import numpy as np
from numba import njit

from traitveil.attacks.neighbours import nearest
from traitveil.defences.balance.probe import RETRAINED_GAIN, Evidence, Reading, Secret
from traitveil.defences.balance.state import SAMPLE, Slopes, State

_LOOKALIKES = 48
_POWERS = (2, 6)
_ROUNDS_PER_SEARCH = 6


class LookalikeProbe:
    """It keeps each person's look-alikes between rounds, so it needs everyone in one block."""

    def __init__(self, secret: Secret, rng: np.random.Generator, *, retrained: bool) -> None:
        self._secret, self._rng, self._retrained = secret, rng, retrained

    def learn(self, evidence: Evidence) -> None:
        state, sheet = evidence.current, evidence.current.sheet
        self._taught = state if self._retrained else evidence.original()
        if evidence.round % _ROUNDS_PER_SEARCH:
            return
        teachers = self._secret.teachers(sheet)
        voting = teachers & sheet.long if sheet.long[teachers].mean() > 0.25 else teachers
        voters, itself = self._rng.permutation(np.flatnonzero(voting))[:SAMPLE], np.full(len(voting), -1)
        itself[voters] = np.arange(len(voters))
        found, likeness = nearest(state.tfidf, self._taught.tfidf[voters].T.tocsr(), _LOOKALIKES, itself)
        self._found = np.where(likeness > 0, voters[found], -1).astype(np.int32)
        self._votes = self._secret.residuals(sheet, voting)[self._found]

    def read(self, state: State) -> Reading:
        sheet, taught, votes = state.sheet, self._taught, self._votes
        own, theirs = state.tfidf, (taught.tfidf.indptr, taught.tfidf.indices, taught.tfidf.data, self._found)
        likeness = _likeness(own.indptr, own.indices, own.data, *theirs, own.shape[1])
        closest = likeness.max(axis=1, keepdims=True) + np.float32(1e-9)
        relative = np.maximum(likeness / closest, np.float32(1e-3))
        weights = np.stack([relative**power * (likeness > 0) for power in _POWERS], axis=1)
        weights /= weights.sum(axis=2, keepdims=True) + np.float32(1e-6)
        scores = weights @ votes

        def slopes(wanted: np.ndarray) -> Slopes:
            wanted = wanted * (RETRAINED_GAIN if self._retrained else 1)
            by_weight = wanted @ votes.transpose(0, 2, 1) - (wanted * scores).sum(axis=2, keepdims=True)
            by_likeness = np.array(_POWERS, np.float32) @ (by_weight * weights) / (relative * closest)
            by_likeness /= state.norms[:, None]
            return Slopes(_shared_items(sheet.rows.indptr, sheet.rows.indices, *theirs, by_likeness, state.lens.idf))

        return Reading(scores, slopes)


@njit(cache=True, nogil=True, fastmath=True)
def _likeness(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    their_starts: np.ndarray,
    their_columns: np.ndarray,
    their_values: np.ndarray,
    found: np.ndarray,
    width: int,
) -> np.ndarray:
    dense, likeness = np.zeros(width, np.float32), np.zeros(found.shape, np.float32)
    for person in range(len(found)):
        for entry in range(starts[person], starts[person + 1]):
            dense[columns[entry]] = values[entry]
        for rank, other in enumerate(found[person]):
            if other >= 0:
                total = np.float32(0)
                for place in range(np.uint64(their_starts[other]), np.uint64(their_starts[other + 1])):
                    total += dense[np.uint32(their_columns[place])] * their_values[place]
                likeness[person, rank] = total
        for entry in range(starts[person], starts[person + 1]):
            dense[columns[entry]] = 0
    return likeness


@njit(cache=True, nogil=True, fastmath=True)
def _shared_items(
    starts: np.ndarray,
    columns: np.ndarray,
    their_starts: np.ndarray,
    their_columns: np.ndarray,
    their_values: np.ndarray,
    found: np.ndarray,
    by_likeness: np.ndarray,
    idf: np.ndarray,
) -> np.ndarray:
    """Each entry's slope: the sum of `by_likeness` over the look-alikes who share its item."""
    dense, slopes = np.zeros(len(idf), np.float32), np.zeros(len(columns), np.float32)
    for person in range(len(found)):
        for entry in range(starts[person], starts[person + 1]):
            dense[columns[entry]] = 0
        for rank, other in enumerate(found[person]):
            if other >= 0:
                slope = by_likeness[person, rank]
                for place in range(np.uint64(their_starts[other]), np.uint64(their_starts[other + 1])):
                    dense[np.uint32(their_columns[place])] += slope * their_values[place]
        for entry in range(starts[person], starts[person + 1]):
            slopes[entry] = dense[columns[entry]] * idf[columns[entry]]
    return slopes
