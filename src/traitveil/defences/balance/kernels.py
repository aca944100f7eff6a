"""Products between sparse rows and tables of column vectors, with one table for each fold of people."""

import numpy as np
from numba import njit

from traitveil.data.sparse import Matrix


def row_sums(rows: Matrix, tables: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
    """Each row times the table of its own fold; without `folds`, `rows @ tables`."""
    return _row_sums(rows.indptr, rows.indices, rows.data, *_by_fold(rows, tables, folds))


def entry_products(
    rows: Matrix, vectors: np.ndarray, tables: np.ndarray, folds: np.ndarray | None = None
) -> np.ndarray:
    """For each stored entry, its row's vector times its column's."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    return _entry_products(rows.indptr, rows.indices, vectors, *_by_fold(rows, tables, folds))


def unless_one(width: int) -> int | None:
    """Numba compiles apart for None, and then drops the inner loop that two classes would spend most time entering."""
    return None if width == 1 else width


def _by_fold(rows: Matrix, tables: np.ndarray, folds: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, int | None]:
    if folds is None:
        tables, folds = tables[None], np.zeros(rows.shape[0], np.intp)
    return np.ascontiguousarray(tables, np.float32), folds, unless_one(tables.shape[2])


@njit(cache=True, nogil=True, fastmath=True)
def _row_sums(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    tables: np.ndarray,
    folds: np.ndarray,
    width: int | None,
) -> np.ndarray:
    count = 1 if width is None else width
    sums = np.zeros((len(folds), count), np.float32)
    for row in range(len(folds)):
        table, mine = tables[folds[row]], sums[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column, value = np.uint32(columns[entry]), values[entry]
            for k in range(count):
                mine[k] += value * table[column, k]
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def _entry_products(
    starts: np.ndarray,
    columns: np.ndarray,
    vectors: np.ndarray,
    tables: np.ndarray,
    folds: np.ndarray,
    width: int | None,
) -> np.ndarray:
    count = 1 if width is None else width
    products = np.empty(len(columns), np.float32)
    for row in range(len(folds)):
        table, mine = tables[folds[row]], vectors[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column, total = np.uint32(columns[entry]), np.float32(0)
            for k in range(count):
                total += mine[k] * table[column, k]
            products[entry] = total
    return products
