"""Probes that weigh single items by how one-sided their other holders are."""

import numpy as np
from numba import njit

from traitveil.data.sparse import column_counts
from traitveil.defences.balance.probe import RETRAINED_GAIN, Reading, Secret
from traitveil.defences.balance.sheet import Sheet, Slopes, State

# One score per band of popularity, so that rare items cannot offset popular ones; then three over all items.
_BANDS = 4
_SIGNIFICANT, _SATURATED, _STANDARDISED = _BANDS, _BANDS + 1, _BANDS + 2


class ItemProbe:
    def __init__(self, sheet: Sheet, secret: Secret, *, retrained: bool) -> None:
        self._sheet, self._secret, self._retrained = sheet, secret, retrained
        counts = column_counts(sheet.rows)
        edges = np.quantile(counts[sheet.rows.indices[:1_000_000]], np.arange(1, _BANDS) / _BANDS)
        self._bands = np.searchsorted(edges, counts).astype(np.uint8)
        self._frozen = self._tally(sheet.original)

    def _tally(self, taught: State) -> tuple[np.ndarray, ...]:
        teachers = self._secret.teachers
        weights = np.minimum(np.median(self._sheet.original.norms) / taught.norms, 2) * teachers
        residuals = self._secret.residuals(weights * taught.lengths) / np.maximum(taught.lengths, 1)[:, None]
        holders = taught.shown.T
        return taught.live, teachers, residuals, holders @ residuals, holders @ teachers.astype(np.float32)

    def read(self, state: State) -> Reading:
        sheet, prior = self._sheet, self._secret.prior
        tally = self._tally(state) if self._retrained else self._frozen
        scales = (np.minimum(prior, 1 - prior) / 2, 1 / (prior * (1 - prior)))
        inputs = (sheet.rows.indptr, sheet.rows.indices, state.live, *tally, self._bands, sheet.idf, *scales)
        scores = np.zeros((len(sheet.people), _BANDS + 3, len(prior)), np.float32)
        _sweep(*inputs, scores, np.zeros(0, np.float32))
        scores /= state.norms[:, None, None]

        def slopes(wanted: np.ndarray) -> Slopes:
            wanted = wanted * (RETRAINED_GAIN if self._retrained else 1)
            entries = np.zeros(sheet.rows.nnz, np.float32)
            _sweep(*inputs, np.ascontiguousarray(wanted / state.norms[:, None, None]), entries)
            return Slopes(entries, log_norms=-np.einsum("ijk,ijk->i", wanted, scores))

        return Reading(scores, slopes)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sweep(
    starts: np.ndarray,
    columns: np.ndarray,
    live: np.ndarray,
    taught: np.ndarray,
    teachers: np.ndarray,
    residuals: np.ndarray,
    leanings: np.ndarray,
    holders: np.ndarray,
    bands: np.ndarray,
    idf: np.ndarray,
    saturation: np.ndarray,
    precision: np.ndarray,
    per_person: np.ndarray,
    per_entry: np.ndarray,
) -> None:
    """Sum entries' weights into `per_person`; or, if `per_entry` is not empty, send `per_person` back into it."""
    backwards, one = len(per_entry) > 0, np.float32(1)
    for person in range(len(starts) - 1):
        mine, residual = per_person[person], residuals[person]
        for entry in range(starts[person], starts[person + 1]):
            if not (backwards or live[entry]):
                continue
            item, own = np.uint32(columns[entry]), np.float32(taught[entry] and teachers[person])
            others, band, weight, total = holders[item] - own, bands[item], idf[item], np.float32(0)
            shrink, per_root = one / (others + np.float32(6)), one / np.sqrt(others + one)
            for k in range(len(residual)):
                leaning = leanings[item, k] - own * residual[k]
                rate, standardised = leaning * shrink, leaning * per_root
                evidence = standardised * standardised * precision[k]
                certainty = evidence / (evidence + np.float32(9))
                significant, saturated = rate * certainty * certainty, rate / (saturation[k] + abs(rate))
                if backwards:
                    total += weight * (mine[band, k] * rate + mine[_STANDARDISED, k] * standardised)
                    total += mine[_SIGNIFICANT, k] * significant + mine[_SATURATED, k] * saturated
                else:
                    mine[band, k] += weight * rate
                    mine[_STANDARDISED, k] += weight * standardised
                    mine[_SIGNIFICANT, k] += significant
                    mine[_SATURATED, k] += saturated
            if backwards:
                per_entry[entry] = total
