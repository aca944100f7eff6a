"""Least squares on sparse rows, for numeric traits and for the linear stand-in of another model."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from traitveil.data.sparse import Matrix, column_counts


def fit_ridge(rows: Matrix, values: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """The weights and the unpenalised bias that minimise squared error + penalty × |weights|²."""
    centre = column_counts(rows) / rows.shape[0]
    centred = LinearOperator(
        rows.shape,
        matvec=lambda weights: rows @ weights.astype(np.float32) - centre @ weights,
        rmatvec=lambda errors: rows.T @ errors.astype(np.float32) - centre * errors.sum(),
        dtype=float,
    )
    weights = lsqr(centred, values - values.mean(), damp=penalty**0.5, atol=1e-4, btol=1e-4, iter_lim=100)[0]
    return weights, float(values.mean() - centre @ weights)
