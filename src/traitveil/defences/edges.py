"""A problem's edges as one numbered list, for defences that choose which to hide."""

import numpy as np
import scipy.sparse as sp

from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, marked, select_entries
from traitveil.defences.protocol import Problem


class Edges:
    """An edge is one entry, though it stands in two people's rows."""

    def __init__(self, problem: Problem) -> None:
        self.listed, self._directed = problem.signals.entries("graph"), problem.signals.directed
        self.must_show, self.must_hide = (marked(self.listed, marks) for marks in problem.settled("graph"))

    def numbers(self) -> Matrix:
        """The part of `Signals.rows` that the graph makes, with each edge's number, from 1, as its value."""
        listed = self.listed
        numbered = np.arange(1, listed.nnz + 1, dtype=np.int32), listed.indices, listed.indptr
        return Signals(graph=self._both_ways(sp.csr_array(numbered, listed.shape)), directed=self._directed).rows

    def without(self, hidden: np.ndarray) -> Matrix:
        return self._both_ways(select_entries(self.listed, ~hidden))

    def _both_ways(self, listed: Matrix) -> Matrix:
        return listed if self._directed else listed + listed.T
