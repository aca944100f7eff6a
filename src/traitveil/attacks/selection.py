"""Choose the columns that differ most between classes."""

import numpy as np

from traitveil.data.sparse import Matrix

SELECTED = 1000


def class_counts(rows: Matrix, shares: np.ndarray) -> np.ndarray:
    """Columns by classes: how many people of each class have each column."""
    return rows.T @ shares


def chi_squared(counts: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    expected = counts.sum(axis=1, keepdims=True) * (class_sizes / class_sizes.sum())
    return ((counts - expected) ** 2 / np.maximum(expected, 1e-12)).sum(axis=1)


def telling_columns(rows: Matrix, shares: np.ndarray, most: int = SELECTED) -> np.ndarray:
    """The columns with the highest χ², in column order."""
    strength = chi_squared(class_counts(rows, shares), shares.sum(axis=0))
    return np.sort(np.argsort(-strength, kind="stable")[:most])
