"""The defences that can edit footprints on a cluster. They give the edit that one machine gives."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from traitveil.blocks import Blocks, Each
from traitveil.data.signals import Signals
from traitveil.data.sparse import column_counts
from traitveil.data.spread.matrix import only_rows, regrouped, spread_part, spread_signals
from traitveil.defences.balance.rounds import balance_blocks
from traitveil.defences.balance.splitting import deal
from traitveil.defences.entries import Entries
from traitveil.defences.protocol import Defence, Problem
from traitveil.defences.suppress import one_sidedness
from traitveil.errors import InputError, listing


def on_a_cluster(defence: Defence, name: str) -> Defence:
    edits = {"balance": _balance, "suppress": _suppress}
    if name not in edits:
        raise InputError(f"the method {name!r} needs all rows in one process; on a cluster use {listing(edits)}")
    return replace(defence, edit=partial(_wherever, defence.edit, edits[name]))


def _wherever(here: Callable[[Problem], Signals], there: Callable[[Problem], Signals], problem: Problem) -> Signals:
    if spread_part(problem.signals):
        return there(problem)
    present = problem.signals.lengths > 0  # a sample of the people
    show, hide = (each and Signals(only_rows(each.rows, present)) for each in (problem.must_show, problem.must_hide))
    return here(replace(problem, must_show=show, must_hide=hide))


def _balance(problem: Problem) -> Signals:
    shares, generators, rng = deal(problem)
    rows = problem.signals.rows
    ranges = np.split(rows.people, rows.bounds[1:-1])
    signals, show, hide = (
        None if each is None else regrouped(each.rows.blocks, ranges, shares)
        for each in (problem.signals, problem.must_show, problem.must_hide)
    )
    outlines = [
        replace(
            _outline(problem),
            traits=[replace(trait, labels=trait.labels[people], numbers=None) for trait in problem.traits],
            rng=own,
        )
        for people, own in zip(shares, generators, strict=True)
    ]
    assert signals is not None
    problems = signals.map(_filled, Each(outlines), show, hide)
    del signals, show, hide
    edited: Any = balance_blocks(cast(Blocks[Problem], problems), rng)
    return spread_signals(regrouped(edited, shares, ranges))


def _suppress(problem: Problem) -> Signals:
    rows, telling = problem.signals.rows, one_sidedness(problem)
    show, hide = (None if each is None else each.rows.blocks for each in (problem.must_show, problem.must_hide))
    problems = rows.blocks.map(_filled, _outline(problem), show, hide)
    allowed = int(problem.budget * rows.nnz) - (problem.must_hide.rows.nnz if problem.must_hide else 0)
    order = np.argsort(-telling)
    beyond = np.cumsum(problems.total(_free_counts)[order]) > max(allowed, 0)
    return spread_signals(problems.map(_without_items, telling > telling[order][beyond].max(initial=0)))


def _outline(problem: Problem) -> Problem:
    return replace(problem, signals=Signals(), traits=(), must_show=None, must_hide=None)


def _filled(signals: Signals, outline: Problem, must_show: Signals | None, must_hide: Signals | None) -> Problem:
    return replace(outline, signals=signals, must_show=must_show, must_hide=must_hide)


def _free_counts(problem: Problem) -> np.ndarray:
    entries = Entries(problem)
    return column_counts(entries.without(entries.must_show | entries.must_hide).rows)


def _without_items(problem: Problem, items: np.ndarray) -> Signals:
    entries = Entries(problem)
    return entries.without(items[problem.signals.rows.indices] & ~entries.must_show | entries.must_hide)
