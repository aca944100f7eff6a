"""The paper's table of four place traits, guessed from the graph."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from traitveil.api.places import places as find_places
from traitveil.api.token_studies import ReleaseStudy, check_trials
from traitveil.data.loading import Data, as_dataset
from traitveil.errors import InputError
from traitveil.release.columns import column_from_cells
from traitveil.release.made_up import made_up_network, made_up_towns
from traitveil.release.places.traits import PLACE_TRAITS
from traitveil.release.sources import column_of
from traitveil.release.structure import Structure
from traitveil.report.token_studies import places_study_page
from traitveil.studies.place_trials import LEAST_PEOPLE, paper_features, place_trials

_log = logging.getLogger(__name__)

_MOST_TOKENS = 50


def places(
    data: Data | None = None,
    *,
    column: str | None = None,
    census: Any | Sequence[Any] = (),
    tokens: str | None = None,
    trials: int = 20,
    seed: int | None = None,
) -> ReleaseStudy:
    """`column` has typed places, and `tokens` is a published column such as gender. Without `data`, all is made up."""
    check_trials(trials)
    if data is None:
        if column or census or tokens:
            raise InputError("--column, --census and --tokens describe your data; name its folder too")
        dataset, column, census, tokens = made_up_network(), "hometown", made_up_towns(), "gender"
    elif column is None:
        raise InputError("name the column of typed places with --column, or leave DATA out for a made-up network")
    else:
        dataset = as_dataset(data)
    published = column_of(dataset, tokens) if tokens else None
    if published and len(published.values) > _MOST_TOKENS:
        raise InputError(f"{published.name!r} has {len(published.values):,} tokens; the limit here is {_MOST_TOKENS}")
    features = paper_features(Structure(dataset.graph, directed=dataset.directed), published)
    found = find_places(dataset, column=column, census=census)
    if (placed := found.summary["people_placed"]) < LEAST_PEOPLE:
        raise InputError(f"{column!r} gives a US place for {placed} people; the trials need {LEAST_PEOPLE}")

    rng, traits = np.random.default_rng(seed or 0), {}
    for name in PLACE_TRAITS:
        _log.info("Guessing %s", name)
        values = column_from_cells(found.data.trait_values(f"{found.summary['column']}_{name}"))
        traits[name] = place_trials(features, values, trials, rng)
    summary = {
        "verdict": None,
        "study": "places",
        "made_up": data is None,
        "trials": trials,
        "traits": traits,
        **{key: found.summary[key] for key in ("column", "outcomes", "tables")},
    }
    return ReleaseStudy(summary=summary, inputs=found.inputs, draw=places_study_page)
