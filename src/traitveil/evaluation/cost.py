"""How much an edit changed, and who bore it."""

from typing import Any

import numpy as np

from traitveil.data.signals import Signals
from traitveil.data.sparse import row_lengths
from traitveil.data.traits import Trait

LEAST_GROUP = 10


def edit_cost(before: Signals, after: Signals) -> dict[str, Any]:
    """Entries removed and added, as shares of the original entries: in all, and for each table."""
    counts = {}
    for kind in before.tables:
        old, new = before.entries(kind), after.entries(kind)
        common = old.multiply(new).nnz
        counts[kind] = (old.nnz, old.nnz - common, new.nnz - common)

    def as_shares(entries: int, removed: int, added: int) -> dict[str, Any]:
        shares = {"removed": removed / max(entries, 1), "added": added / max(entries, 1)}
        return shares | {"entries": entries, "entries_removed": removed, "entries_added": added}

    total = as_shares(*np.sum(list(counts.values()), axis=0).tolist())
    return total | {"tables": {kind: as_shares(*each) for kind, each in counts.items()}}


def changes_per_person(before: Signals, after: Signals) -> tuple[np.ndarray, np.ndarray]:
    """Each person's number of entries removed, and added."""
    common = row_lengths(before.rows.multiply(after.rows).tocsr())
    return before.lengths - common, after.lengths - common


def burden(before: Signals, after: Signals, traits: list[Trait]) -> dict[str, Any]:
    """The share of a person's entries that changed: on average in each class, and for the worst-hit people."""
    active = before.lengths > 0
    removed, added = (count[active] for count in changes_per_person(before, after))
    shares = (removed + added) / before.lengths[active]

    def by_class(trait: Trait) -> dict[str, float]:
        groups = {name: trait.labels[active] == index for index, name in enumerate(trait.classes)}
        groups["(unknown)"] = ~trait.known[active]
        return {name: float(shares[group].mean()) for name, group in groups.items() if group.sum() >= LEAST_GROUP}

    median, tenth, hundredth = np.quantile(shares, [0.5, 0.9, 0.99]).tolist()
    return {
        "by_class": {trait.name: by_class(trait) for trait in traits},
        "by_person": {
            "median": median,
            "worst_tenth": tenth,
            "worst_hundredth": hundredth,
            "people_left_with_nothing": int((active & (after.lengths == 0)).sum()),
        },
    }
