"""The thesis's three network obfuscations, on real edges. A friend of unknown class is neither same nor opposite."""

import numpy as np

from traitveil.data.sparse import entry_rows
from traitveil.defences.published.lists import Lists, Proposer, joined
from traitveil.defences.published.picking import Shelves


def add_opposite(lists: Lists) -> Proposer:
    return _adding(lists, _friends(lists, same=False)[1])


def remove_same(lists: Lists) -> Proposer:
    alike, counts = _friends(lists, same=True)
    urgency = np.where(alike, lists.rng.random(len(alike), np.float32), -np.inf)
    return lambda ratio: lists.removals(urgency, ratio, counts)


def convert_to_opposite(lists: Lists) -> Proposer:
    remove, add = remove_same(lists), _adding(lists, _friends(lists, same=True)[1])
    return lambda ratio: joined(remove(ratio), add(min(ratio, 1)))


def _friends(lists: Lists, *, same: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which entries are such friends, and how many each person has."""
    owners, labels = entry_rows(lists.rows), lists.trait.labels
    own, theirs = labels[owners], labels[lists.rows.indices]
    chosen = (own >= 0) & (theirs >= 0) & ((own == theirs) == same)
    return chosen, np.bincount(owners[chosen], minlength=len(labels))


def _adding(lists: Lists, base: np.ndarray) -> Proposer:
    members = [np.flatnonzero(lists.addable & (lists.trait.labels == k)) for k in range(len(lists.trait.classes))]
    shelves = Shelves.of(members).shuffled()
    return lambda ratio: lists.additions(shelves, lists.decoys, ratio, base)
