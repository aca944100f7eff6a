"""Probes that are real logistic regressions, cross-fitted."""

import numpy as np
from numba import njit

from traitveil.attacks.linear import fit_logistic
from traitveil.defences.balance.probe import RETRAINED_GAIN, Reading, Secret
from traitveil.defences.balance.sheet import SAMPLE, Sheet, Slopes, State

_FROZEN_FOLDS, _RETRAINED_FOLDS = 6, 3
_FROZEN_ROUNDS = 6
_STEPS = 12


class LogisticProbe:
    """Its folds are drawn afresh at each fit: edits would soon learn to please fixed folds and nothing else."""

    def __init__(
        self, sheet: Sheet, secret: Secret, rng: np.random.Generator, *, c: float, long_only: bool, retrained: bool
    ) -> None:
        self._sheet, self._secret, self._rng, self._c, self._retrained = sheet, secret, rng, c, retrained
        self._teachers = secret.teachers & sheet.long if long_only else secret.teachers
        self._readings = 0

    def _fit(self, taught: State, folds: int) -> None:
        self._folds = self._rng.permutation(len(self._teachers)) % folds
        weights = []
        for fold in range(folds):
            people = np.sort(self._rng.permutation(np.flatnonzero(self._teachers & (self._folds != fold)))[:SAMPLE])
            fitted = fit_logistic(taught.tfidf[people], self._secret.shares[people], c=self._c, steps=_STEPS).weights
            weights.append(fitted - fitted.mean(axis=1, keepdims=True) if fitted.shape[1] > 1 else fitted)
        self._weights = np.stack(weights)

    def read(self, state: State) -> Reading:
        sheet = self._sheet
        if self._retrained:
            self._fit(state, _RETRAINED_FOLDS)
        elif self._readings % _FROZEN_ROUNDS == 0:
            self._fit(sheet.original, _FROZEN_FOLDS)
        self._readings += 1
        margins = _margins(state.tfidf.indptr, state.tfidf.indices, state.tfidf.data, self._weights, self._folds)
        centre = state.tfidf.T @ np.full(len(margins), 1 / len(margins), np.float32)
        scores = margins - (centre @ self._weights)[self._folds]

        def slopes(wanted: np.ndarray) -> Slopes:
            wanted = wanted[:, 0] * (RETRAINED_GAIN if self._retrained else 1)
            entries = sheet.products(wanted / state.norms[:, None], self._weights * sheet.idf[:, None], self._folds)
            return Slopes(entries, log_norms=-np.einsum("ij,ij->i", wanted, margins))

        return Reading(scores[:, None], slopes)


@njit(cache=True, nogil=True, fastmath=True)
def _margins(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Each person's row times the weights of their own fold."""
    margins = np.zeros((len(folds), weights.shape[2]), np.float32)
    for person in range(len(folds)):
        table, mine = weights[folds[person]], margins[person]
        for entry in range(starts[person], starts[person + 1]):
            for k in range(len(mine)):
                mine[k] += values[entry] * table[np.uint32(columns[entry]), k]
    return margins
