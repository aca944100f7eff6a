"""A problem's footprints and edges as one numbered list, for defences that choose which to hide."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from traitveil.data.signals import Signals
from traitveil.data.sparse import entry_rows, select_entries, values_at
from traitveil.defences.protocol import Problem


class Entries:
    """An edge is one entry, though it stands in two people's rows."""

    def __init__(self, problem: Problem) -> None:
        self._signals = signals = problem.signals
        self._tables = {kind: signals.entries(kind) for kind in signals.tables}
        ends = np.cumsum([matrix.nnz for matrix in self._tables.values()]).tolist()
        self.spans = {kind: slice(start, end) for kind, start, end in zip(self._tables, [0, *ends], ends, strict=False)}
        self.count: int = ends[-1]
        self.must_hide = self._marked(problem.must_hide)
        self.must_show = self._marked(problem.must_show) & ~self.must_hide

    @cached_property
    def of_rows(self) -> np.ndarray:
        """The entry behind each stored value of `signals.rows`."""
        numbered = {
            kind: sp.csr_array((np.arange(span.start + 1, span.stop + 1, dtype=np.int32), m.indices, m.indptr), m.shape)
            for (kind, span), m in zip(self.spans.items(), self._tables.values(), strict=True)
        }
        if "graph" in numbered and not self._signals.directed:
            numbered["graph"] = numbered["graph"] + numbered["graph"].T
        return Signals(**numbered, directed=self._signals.directed).rows.data - 1

    def most_urgent(self, urgency: np.ndarray, budget: float, floor: float = -np.inf) -> np.ndarray:
        """Mark the entries whose urgency is above the floor, as many as each table's budget allows."""
        hidden = (urgency > floor) & ~self.must_show | self.must_hide
        for span in self.spans.values():
            allowed = max(int(budget * (span.stop - span.start)) - int(self.must_hide[span].sum()), 0)
            free = span.start + np.flatnonzero(hidden[span] & ~self.must_hide[span])
            if (excess := len(free) - allowed) > 0:
                hidden[free[np.argpartition(urgency[free], excess - 1)[:excess]]] = False
        return hidden

    def without(self, hidden: np.ndarray) -> Signals:
        kept = {kind: select_entries(matrix, ~hidden[self.spans[kind]]) for kind, matrix in self._tables.items()}
        if "graph" in kept and not self._signals.directed:
            kept["graph"] = kept["graph"] + kept["graph"].T
        return replace(self._signals, **kept, details=None)

    def _marked(self, marks: Signals | None) -> np.ndarray:
        marked = np.zeros(self.count, bool)
        for kind, wanted in marks.tables.items() if marks else ():
            matrix = self._tables[kind]
            marked[self.spans[kind]] = values_at(wanted, entry_rows(matrix), matrix.indices) > 0
        return marked
