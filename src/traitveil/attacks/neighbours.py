"""Nearest neighbours: a person is taken to be like their closest look-alikes."""

import numpy as np
from numba import njit

from traitveil.attacks.protocol import Guesser, Lesson, log_shares
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix

NEIGHBOURS = 80
SHARPNESS = 5


def nearest(queries: Matrix, by_column: Matrix, count: int, skip: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """For each query, the references with the largest dot product, and those products; unordered, padded with 0.

    `by_column` is columns by references. `skip` names one reference per query to pass over, or -1.
    """
    skip = np.full(queries.shape[0], -1) if skip is None else skip
    asked, held = (queries.indptr, queries.indices, queries.data), (by_column.indptr, by_column.indices, by_column.data)
    return _nearest(*asked, *held, by_column.shape[1], count, skip)


@njit(cache=True, nogil=True)
def _nearest(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    column_starts: np.ndarray,
    holders: np.ndarray,
    held_values: np.ndarray,
    reference_count: int,
    count: int,
    skip: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    found = np.zeros((len(starts) - 1, count), np.int32)
    likeness = np.zeros((len(starts) - 1, count), np.float32)
    products = np.zeros(reference_count, np.float32)
    for query in range(len(starts) - 1):
        for entry in range(starts[query], starts[query + 1]):
            value, column = values[entry], columns[entry]
            for place in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
                products[np.uint32(holders[place])] += value * held_values[place]
        if skip[query] >= 0:
            products[skip[query]] = 0
        heap, names = likeness[query], found[query]  # a min-heap of the best so far
        for reference in range(reference_count):
            product = products[reference]
            if product > heap[0]:
                node = 0
                while 2 * node + 1 < count:
                    child = 2 * node + 1
                    if child + 1 < count and heap[child + 1] < heap[child]:
                        child += 1
                    if heap[child] >= product:
                        break
                    heap[node], names[node] = heap[child], names[child]
                    node = child
                heap[node], names[node] = product, reference
        products[:] = 0
    return found, likeness


def learn(lesson: Lesson) -> Guesser:
    tfidf, shares = lesson.features.tfidf, lesson.shares
    by_column = tfidf(lesson.rows).T.tocsr()

    def guess(signals: Signals, people: np.ndarray) -> np.ndarray:
        found, likeness = nearest(tfidf(signals.rows[people]), by_column, NEIGHBOURS)
        weights = likeness.astype(np.float64) ** SHARPNESS
        return log_shares(np.column_stack([(weights * share[found]).sum(axis=1) for share in shares.T]))

    return guess
