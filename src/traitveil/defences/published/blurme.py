"""BlurMe (Weinsberg et al. 2012) and BlurMore (Strucks et al. 2019): add what speaks for the opposite class."""

from functools import partial

import numpy as np

from traitveil.defences.published.lists import Edits, Lists, Proposer, joined
from traitveil.defences.published.picking import best_first
from traitveil.defences.published.stand_in import coefficients

BLURMORE_LONG_ROW = 200


def blurme(lists: Lists, choice: str = "greedy") -> Proposer:
    """`choice` is greedy, sampled (in proportion to the coefficient) or random."""
    weights = coefficients(lists)
    shelves = best_first(weights)
    if choice == "sampled":
        classes = np.repeat(np.arange(len(weights)), np.diff(shelves.starts))
        shelves = shelves._replace(weights=weights[classes, shelves.columns].astype(np.float64))
    elif choice == "random":
        shelves = shelves.shuffled()
    return partial(lists.additions, shelves, lists.decoys, base=lists.lengths * lists.labelled)


def blurmore(lists: Lists) -> Proposer:
    shelves, base = best_first(coefficients(lists)), lists.lengths * lists.labelled
    return lambda ratio: with_removals(
        lists, lists.additions(shelves, lists.decoys, ratio, base, capped=True), BLURMORE_LONG_ROW
    )


def with_removals(lists: Lists, added: Edits, long_row: int) -> Edits:
    """For each addition, remove a random entry from someone with a long row, which never gets shorter than that."""
    people, places, _ = lists.leading(lists.rng.random(lists.rows.nnz, np.float32), (lists.lengths - long_row).clip(0))
    count = min(len(people), len(added.people))
    chosen, levels = lists.rng.choice(len(people), count, replace=False), np.sort(added.levels)[:count]
    return joined(added, Edits(people[chosen], lists.rows.indices[places[chosen]], np.zeros(count, bool), levels))
