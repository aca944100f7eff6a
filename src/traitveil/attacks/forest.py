"""The trees that scikit-learn's forests would grow, but safe to grow in several threads, which those are not."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from traitveil.data.sparse import Matrix


class Forest:
    def __init__(self, tree: Any, count: int, seed: int, *, bootstrap: bool = False) -> None:
        """`tree` makes an unfitted tree from a `random_state`."""
        self._tree, self._count, self._seed, self._bootstrap = tree, count, seed, bootstrap

    def fit(self, rows: Matrix, labels: np.ndarray) -> None:
        rng, examples, size = np.random.RandomState(self._seed), _as_trees_want(rows, "csc"), len(labels)
        self.classes_ = np.unique(labels)
        self._trees = [self._tree(random_state=seed) for seed in rng.randint(2**31 - 1, size=self._count).tolist()]
        for tree in self._trees:
            drawn = np.random.RandomState(tree.random_state).randint(size, size=size)
            weights = np.bincount(drawn, minlength=size) if self._bootstrap else None
            tree.fit(examples, labels, sample_weight=weights, check_input=False)

    def predict_proba(self, rows: Matrix) -> np.ndarray:
        asked = _as_trees_want(rows, "csr")
        return np.asarray(sum(tree.predict_proba(asked, check_input=False) for tree in self._trees)) / self._count


def _as_trees_want(rows: Matrix, layout: str) -> Matrix:
    if not sp.issparse(rows):
        return np.asarray(rows, np.float32)
    matrix = rows.asformat(layout).astype(np.float32).sorted_indices()
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix
