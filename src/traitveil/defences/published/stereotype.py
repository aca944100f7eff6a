"""Stereotype-based removal (Escobedo et al. 2024): hide what is typical of the person's class, by chance."""

import numpy as np

from traitveil.data.sparse import entry_rows
from traitveil.defences.published.lists import ROUNDING, Edits, Lists, Proposer

MOST_EDITS = 50


def item_scores(lists: Lists) -> np.ndarray:
    """Classes by columns, from −1 to 1: the class's rate less the rest's, over the larger of the two."""
    sizes = lists.class_sizes[:, None]
    own = lists.holders / sizes.clip(1)
    rest = (lists.holders.sum(axis=0) - lists.holders) / (sizes.sum() - sizes).clip(1)
    return (own - rest) / np.maximum(own, rest).clip(1e-12)


def stereotype(lists: Lists, *, everyone: bool = False) -> Proposer:
    """As published, only people at least as typical as the average are edited, in at most 50 places."""
    scores, edited = lists.of_entries(item_scores(lists)), lists.labelled
    if not everyone and edited.any():
        means = np.bincount(entry_rows(lists.rows), scores, len(edited)) / lists.lengths.clip(1)
        edited = edited & (means >= means[edited].mean() - ROUNDING)
    unlucky = lists.rng.random(len(scores), np.float32) < scores

    def propose(ratio: float) -> Edits:
        counts = np.floor(ratio * lists.lengths + ROUNDING) * edited
        people, places, ranks = lists.leading(scores, counts if everyone else counts.clip(max=MOST_EDITS))
        levels = (ranks + 1) / lists.lengths[people]
        return lists.edits(people, lists.rows.indices[places], levels, adding=False).where(unlucky[places])

    return propose
