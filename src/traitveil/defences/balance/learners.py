"""Probes that are real logistic regressions, cross-fitted."""

import numpy as np

from traitveil.attacks.linear import fit_logistic
from traitveil.defences.balance.probe import RETRAINED_GAIN, Reading, Secret
from traitveil.defences.balance.sheet import SAMPLE, Sheet, Slopes, State

_FROZEN_FOLDS, _RETRAINED_FOLDS = 6, 3
_FROZEN_ROUNDS = 6
_STEPS = 10


class LogisticProbe:
    """Its folds are drawn afresh at each fit: edits would soon learn to please fixed folds and nothing else."""

    def __init__(
        self, sheet: Sheet, secret: Secret, rng: np.random.Generator, *, c: float, long_only: bool, retrained: bool
    ) -> None:
        self._sheet, self._secret, self._rng, self._c, self._retrained = sheet, secret, rng, c, retrained
        self._teachers = secret.teachers & sheet.long if long_only else secret.teachers
        self._readings = 0

    def _fit(self, taught: State, folds: int) -> None:
        parts = self._sheet.slices
        self._fold_of_slice = self._rng.permutation(len(parts)) % folds
        fold_of_person = np.repeat(self._fold_of_slice, [part.stop - part.start for part in parts])
        self._weights = []
        for fold in range(folds):
            people = self._rng.permutation(np.flatnonzero(self._teachers & (fold_of_person != fold)))
            people = np.sort(people[:SAMPLE])
            weights = fit_logistic(taught.tfidf[people], self._secret.shares[people], c=self._c, steps=_STEPS).weights
            self._weights.append(weights - weights.mean(axis=1, keepdims=True) if weights.shape[1] > 1 else weights)

    def read(self, state: State) -> Reading:
        sheet = self._sheet
        if self._retrained:
            self._fit(state, _RETRAINED_FOLDS)
        elif self._readings % _FROZEN_ROUNDS == 0:
            self._fit(sheet.original, _FROZEN_FOLDS)
        self._readings += 1
        pairs = list(zip(sheet.slices, self._fold_of_slice, strict=True))
        margins = np.vstack([state.tfidf[part] @ self._weights[fold] for part, fold in pairs])
        centre = state.tfidf.T @ np.full(len(margins), 1 / len(margins), np.float32)
        offsets = [centre @ weights for weights in self._weights]
        scores = np.vstack([margins[part] - offsets[fold] for part, fold in pairs])

        def slopes(wanted: np.ndarray) -> Slopes:
            wanted = wanted[:, 0] * (RETRAINED_GAIN if self._retrained else 1)
            entries, scaled = np.zeros(sheet.rows.nnz, np.float32), wanted / state.norms[:, None]
            per_column = [weights * sheet.idf[:, None] for weights in self._weights]
            for part, fold in pairs:
                sheet.products(scaled[part], per_column[fold], entries, part)
            return Slopes(entries, log_norms=-np.einsum("ij,ij->i", wanted, margins))

        return Reading(scores[:, None], slopes)
