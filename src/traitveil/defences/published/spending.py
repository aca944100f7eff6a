"""Make a method's edits to a table: all of those at its own ratio, or as many as a budget allows."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, marked, select_entries
from traitveil.defences.protocol import Problem
from traitveil.defences.published.lists import Edits, Lists, Method, Proposer, joined

_TRIES = 12


@dataclass(frozen=True)
class Obfuscation:
    """A defence's `edit`, from a method for each table."""

    footprints: Method | None = None
    graph: Method | None = None
    edits_per_step: int = 1
    """Two if it replaces. It only saves work in finding the ratio that fills a budget."""

    def __call__(self, problem: Problem) -> Signals:
        signals = problem.signals
        methods = {"footprints": self.footprints, "graph": self.graph}
        if signals.footprints is None:  # a friend list is a profile whose items are people
            methods["graph"] = self.graph or self.footprints
        tables = {kind: self._edited(problem, kind, methods[kind]) for kind in signals.tables}
        return replace(signals, **tables, details=None)

    def _edited(self, problem: Problem, kind: str, method: Method | None) -> Matrix:
        rows, mutual = problem.signals.tables[kind], kind == "graph" and not problem.signals.directed
        shown, hidden = (_marked(rows, marks, kind, mutual) for marks in (problem.must_show, problem.must_hide))
        left = rows if hidden is None else select_entries(rows, ~hidden)
        allowed = int(problem.budget * (rows.nnz // (1 + mutual))) - (rows.nnz - left.nnz) // (1 + mutual)
        if method is None or not rows.nnz or (allowed <= 0 if problem.ratio is None else problem.ratio == 0):
            return left
        fixed = hidden if shown is None else shown if hidden is None else shown | hidden
        locked = problem.locked_items if kind == "footprints" else None
        proposers = [method(Lists(rows, each, problem.rng, kind == "graph", fixed, locked)) for each in problem.traits]

        def propose(ratio: float) -> Edits:
            edits = joined(*(proposer(ratio) for proposer in proposers))
            edits = edits if problem.editors is None else edits.where(problem.editors[edits.people])
            return _distinct(edits, rows.shape[1], mutual) if mutual or len(proposers) > 1 else edits

        if problem.ratio is None:
            edits = _filling(propose, problem.budget / self.edits_per_step, allowed)
        else:
            edits = propose(problem.ratio)
        places = (edits.people.astype(np.int32, copy=False), edits.columns.astype(np.int32, copy=False))
        change = sp.csr_array((np.where(edits.adding, np.float32(1), np.float32(-1)), places), shape=rows.shape)
        return left + (change + change.T if mutual else change)


def _marked(rows: Matrix, marks: Signals | None, kind: str, mutual: bool) -> np.ndarray | None:
    if marks is None or (listed := marks.tables.get(kind)) is None:
        return None
    return marked(rows, listed + listed.T if mutual else listed)


def _distinct(edits: Edits, width: int, mutual: bool) -> Edits:
    """An edit that both ends of an edge or two traits ask for is made once, at its lowest level."""
    edits = edits.where(np.argsort(edits.levels))
    ends = np.stack([edits.people, edits.columns]).astype(np.int64)
    first, second = (ends.min(axis=0), ends.max(axis=0)) if mutual else ends
    return edits.where(np.unique(first * width + second, return_index=True)[1])


def _filling(propose: Proposer, ratio: float, allowed: int) -> Edits:
    """Raise the ratio until there are enough edits or no more to be had, and keep the earliest."""
    edits = propose(ratio)
    for _ in range(_TRIES):
        if (count := len(edits.people)) >= allowed:
            return edits.where(np.argpartition(edits.levels, allowed - 1)[:allowed])
        ratio *= min(1.05 * allowed / max(count, 1), 8)
        edits = propose(ratio)
        if ratio > 1 and 0 < len(edits.people) <= count:
            break
    return edits.where(np.argsort(edits.levels)[:allowed])
