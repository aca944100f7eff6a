"""What the service says about one person, in the shapes that `responses` describes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from traitveil.cloaking.cloak import Cloak, hidden_entries
from traitveil.cloaking.columns import rows_of
from traitveil.data.traits import UNKNOWN
from traitveil.service.served import Served
from traitveil.service.world import Person, World

_REASONS = 5


def inferences(world: World, person: Person) -> dict[str, Any]:
    """Scores of what a model may see, each with the footprints that raise it most."""
    items, places, weights = _visible(world, person)
    totals, title = weights.sum(axis=1).tolist(), world.base.title
    strongest = weights.argsort(axis=1)[:, : -_REASONS - 1 : -1].tolist()
    found = []
    for row, served in enumerate(world.models):
        score, threshold = totals[row] + served.weights.bias, served.crowd.threshold
        cloak = person.cloak_for(served.trait, served.value) if person.cloaks else None
        withheld = cloak is not None and (cloak.obstacle is not None or score >= threshold)
        targeted = cloak is None and score >= threshold
        why = []
        for column in strongest[row]:
            if (weight := weights.item(row, column)) > 0:
                item = items[places[column]]
                why.append({"item": item, "title": title(item), "weight": weight})
        found.append(
            {
                "trait": served.trait,
                "value": served.value,
                "status": "withheld"
                if withheld
                else "cloaked"
                if cloak
                else "targeted"
                if targeted
                else "not targeted",
                "targeted": targeted,
                "score": None if withheld else score,
                "percentile": None if withheld else served.crowd.percentile(score),
                "threshold": threshold,
                "reason": cloak and cloak.obstacle,
                "why": why,
            }
        )
    return {"user": person.user, "visible": len(places), "hidden": len(person.hidden), "inferences": found}


def _visible(world: World, person: Person) -> tuple[list[str], Any, np.ndarray]:
    """A list of items, where the person's visible ones are in it, and their weights: models by footprints."""
    if not (person.added or person.hidden) and (row := world.row_of(person.user)) is not None:
        columns = world.base.columns_of(row)
        return world.base.items, columns, world.weight_table.take(columns, axis=1)
    items = [item for item in world.items_of(person) if item not in person.hidden]
    weights = [[served.weights.of.get(item, 0.0) for item in items] for served in world.models]
    return items, range(len(items)), np.array(weights, float)


def titled(world: World, items: Iterable[Any]) -> list[dict[str, str]]:
    return [{"item": item, "title": world.base.title(item)} for item in items]


def cloak_view(world: World, person: Person, cloak: Cloak) -> dict[str, Any]:
    rows, columns = rows_of([person.hidden], world.base.categories)
    (hidden,) = columns.keys_by_row(rows, hidden_entries([cloak], rows, columns))
    served = world.by_name.get((cloak.trait, cloak.value))
    weights = served.weights.of if served else {}
    return {
        "trait": cloak.trait,
        "value": cloak.value,
        "method": cloak.method,
        "status": "withheld" if cloak.obstacle else "cloaked",
        "reason": cloak.obstacle,
        "hidden": titled(world, sorted(hidden, key=lambda item: (-weights.get(item, 0), item))),
        "groups": sorted(cloak.groups),
    }


def cloaks(world: World, person: Person) -> dict[str, Any]:
    listed = [cloak_view(world, person, cloak) for cloak in person.cloaks]
    return {"user": person.user, "cloaks": listed, "kept": titled(world, sorted(person.kept))}


def everything(world: World, person: Person) -> dict[str, Any]:
    row, items = world.row_of(person.user), world.items_of(person)
    labels = {} if row is None else {name: trait.labels[row] for name, trait in world.base.traits.items()}
    return {
        **cloaks(world, person),
        "traits": {name: world.base.traits[name].classes[label] for name, label in labels.items() if label != UNKNOWN},
        "footprints": [{**one, "hidden": one["item"] in person.hidden} for one in titled(world, items)],
        "inferences": inferences(world, person)["inferences"],
    }


def model_view(served: Served) -> dict[str, Any]:
    about = {"trait": served.trait, "value": served.value, "source": served.source, "items": len(served.weights.of)}
    return {**about, "quantile": served.cut.quantile, "threshold": served.crowd.threshold}
