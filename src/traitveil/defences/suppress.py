"""`suppress`: the most one-sided items go for everyone. No edit depends on the class of the person who bears it."""

import numpy as np

from traitveil.attacks.linear import one_hot
from traitveil.attacks.selection import chi_squared, class_counts
from traitveil.data.signals import Signals
from traitveil.defences.entries import Entries
from traitveil.defences.protocol import Problem

_PRIOR_HOLDERS = 5
_CHANCE_DEVIATIONS = 4


def one_sidedness(problem: Problem) -> np.ndarray:
    """For each column, with no ties above 0."""
    rows = problem.signals.rows
    telling = np.zeros(rows.shape[1])
    for trait in problem.traits:
        shares = one_hot(trait.labels, len(trait.classes))
        counts, freedom = class_counts(rows, shares), len(trait.classes) - 1
        holders = counts.sum(axis=1)
        # Against each class's share of all entries, so that longer rows alone make no item one-sided.
        excess = (chi_squared(counts, counts.sum(axis=0) + 1e-9) - freedom) * (holders > 0)
        if excess.sum() > _CHANCE_DEVIATIONS * np.sqrt(2 * freedom * np.count_nonzero(holders)):
            telling += np.maximum(excess, 0) / (holders + _PRIOR_HOLDERS)
    return telling * (1 + 1e-9 * problem.rng.random(len(telling)))


def suppress(problem: Problem) -> Signals:
    rows, entries, telling = problem.signals.rows, Entries(problem), one_sidedness(problem)
    urgency = np.zeros(entries.count)
    np.maximum.at(urgency, entries.of_rows, telling[rows.indices])
    hidden = entries.most_urgent(urgency, problem.budget, floor=0)
    for span in entries.spans.values():  # an item that the budget would cut in two stays whole
        left = urgency[span][~hidden[span] & ~entries.must_show[span]]
        hidden[span] &= urgency[span] > left.max(initial=0)
    return entries.without(hidden | entries.must_hide)
