"""Probes that are real logistic regressions, cross-fitted."""

import numpy as np

from traitveil.attacks.linear import fit_logistic
from traitveil.defences.balance.kernels import entry_products, row_sums
from traitveil.defences.balance.probe import RETRAINED_GAIN, Evidence, Reading, Secret
from traitveil.defences.balance.state import SAMPLE, Slopes, State

_FROZEN_FOLDS, _RETRAINED_FOLDS = 6, 3
_FROZEN_ROUNDS = 6
_STEPS = 12


class LogisticProbe:
    """Its folds are drawn afresh at each fit: edits would soon learn to please fixed folds and nothing else."""

    def __init__(self, secret: Secret, rng: np.random.Generator, *, c: float, long_only: bool, retrained: bool) -> None:
        self._secret, self._rng, self._c, self._long_only, self._retrained = secret, rng, c, long_only, retrained

    def learn(self, evidence: Evidence) -> None:
        if self._retrained:
            self._fit(evidence.current, _RETRAINED_FOLDS)
        elif evidence.round % _FROZEN_ROUNDS == 0:
            self._fit(evidence.original(), _FROZEN_FOLDS)
        # Each fold's model is centred alike, or their offsets would pass for signal.
        tfidf = evidence.current.tfidf
        self._offsets = tfidf.T @ np.full(tfidf.shape[0], 1 / tfidf.shape[0], np.float32) @ self._weights

    def _fit(self, taught: State, count: int) -> None:
        sheet, self._salt = taught.sheet, int(self._rng.integers(2**32))
        folds, teachers = sheet.folds(self._salt, count), self._secret.teachers(sheet)
        teachers = teachers & sheet.long if self._long_only else teachers
        weights = []
        for fold in range(count):
            people = np.sort(self._rng.permutation(np.flatnonzero(teachers & (folds != fold)))[:SAMPLE])
            people = people if len(people) else np.flatnonzero(folds != fold)
            shares = sheet.shares[self._secret.trait][people]
            fitted = fit_logistic(taught.tfidf[people], shares, c=self._c, steps=_STEPS).weights
            weights.append(fitted - fitted.mean(axis=1, keepdims=True) if fitted.shape[1] > 1 else fitted)
        self._weights = np.stack(weights)
        self._per_entry = self._weights * taught.lens.idf[:, None]

    def read(self, state: State) -> Reading:
        folds, weights = state.sheet.folds(self._salt, len(self._weights)), self._weights
        margins = row_sums(state.tfidf, weights, folds)

        def slopes(wanted: np.ndarray) -> Slopes:
            wanted = wanted[:, 0] * (RETRAINED_GAIN if self._retrained else 1)
            entries = entry_products(state.sheet.rows, wanted / state.norms[:, None], self._per_entry, folds)
            return Slopes(entries, log_norms=-np.einsum("ij,ij->i", wanted, margins))

        return Reading((margins - self._offsets[folds])[:, None], slopes)
