"""Decide which of a batch of rows a model may see."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from traitveil.cloaking.cloak import Cloak, lost_to
from traitveil.cloaking.columns import rows_of
from traitveil.service.world import Person, World


def screen(world: World, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The rows that pass, in order; and the inferences that must not be drawn about the people in the batch."""
    users = [str(row["user"]) for row in rows]
    distinct = set(users)
    # One look at each person, so that a write meanwhile cannot give a batch two versions of them.
    cloaked = {user: person for user in distinct if (person := world.people.get(user)) and person.cloaks}
    erased = set(filter(world.is_erased, distinct)) if world.erased else set()
    watched = cloaked.keys() | erased
    dropped, unrecorded = set(), defaultdict[str, dict[str, list[int]]](dict)
    for place in [place for place, user in enumerate(users) if user in watched]:
        user, item = users[place], str(rows[place]["item"])
        if user in erased or item in cloaked[user].hidden:
            dropped.add(place)
        elif not world.has(cloaked[user], item):
            unrecorded[user].setdefault(item, []).append(place)
    if unrecorded:
        refused = _refused(world, [cloaked[user] for user in unrecorded], list(unrecorded.values()))
        dropped.update(
            p for places, items in zip(unrecorded.values(), refused, strict=True) for i in items for p in places[i]
        )
    return {
        "rows": [row for place, row in enumerate(rows) if place not in dropped] if dropped else rows,
        "dropped": len(dropped),
        "withheld": [
            {"user": user, "trait": cloak.trait, "value": cloak.value}
            for user in sorted(cloaked)
            for cloak in cloaked[user].cloaks
            if cloak.obstacle
        ],
    }


def _refused(world: World, people: list[Person], items: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    """Of footprints that were never posted: those a cloak hides, and those that would raise a cloaked score.

    No cloak has had the chance to tighten for them, so they wait until they are posted.
    """
    rows, columns = rows_of(items, world.base.categories)
    cloaks = [cloak for person in people for cloak in person.cloaks]
    owners = np.repeat(np.arange(len(people)), [len(person.cloaks) for person in people])
    waiting = [
        Cloak(*cloak.name, "lasting", locked=cloak.locked, weights=served.weights, cutoff=math.ulp(0))
        if (served := world.by_name.get((cloak.trait, cloak.value)))
        else cloak
        for cloak in cloaks
    ]
    lost = lost_to([*cloaks, *waiting], np.tile(owners, 2), rows, columns)
    return columns.keys_by_row(lost, np.ones(lost.nnz, bool))
