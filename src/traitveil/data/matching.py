"""Line up another tool's version of a data set with the original."""

import numpy as np
import polars as pl

from traitveil.data.dataset import Dataset
from traitveil.data.signals import Signals
from traitveil.data.spread.matrix import fetched
from traitveil.data.table import PERSON_COLUMNS, Table
from traitveil.errors import InputError, listing

_STRANGERS = "a person who is not in the original"
_CHECKED_PEOPLE = 20_000


def matched_tables(before: Dataset, after: Dataset, signal: str, pseudonyms: pl.DataFrame | None) -> dict[str, Table]:
    """The protected tables that the signal covers, under the original ids and without strangers."""
    tables = {}
    for kind in after.signal_tables(signal):
        table = after.table(kind)
        if kind not in before.tables:
            raise InputError(f"the original data has no {kind} table to compare {table.name} with; use --signal")
        people = PERSON_COLUMNS[kind]
        if pseudonyms is not None:
            table = table.renamed(people, pseudonyms["pseudonym"], pseudonyms["user"])
        tables[kind] = table.among(people, before.people, _STRANGERS)
        if not tables[kind].height:
            raise InputError(
                f"no id in {table.name} ({listing(table.ids[people[0]].distinct, 3)}) is in the original data "
                f"({listing(before.people.ids, 3)}); if ids were replaced, give the mapping with --pseudonyms"
            )
    return tables


def check_same_people(before: Signals, after: Signals) -> None:
    """Renumbered people would look perfectly protected, as every label would be on someone else's row."""
    people = np.flatnonzero((before.lengths > 0) & (after.lengths > 0))
    people = np.random.default_rng(0).permutation(people)[:_CHECKED_PEOPLE]
    old, new = fetched(before.rows[people]), fetched(after.rows[people])
    own, by_chance = old.multiply(new).nnz, old.multiply(new[np.roll(np.arange(len(people)), 1)]).nnz
    if own < 0.5 * min(old.nnz, new.nnz) and own <= 1.5 * by_chance + 3 * np.sqrt(by_chance):
        raise InputError(
            "each person's protected entries are no more like their own than like anyone else's, so ids must have "
            "been replaced; give the mapping of people with --pseudonyms, and restore the items' ids"
        )
