"""Assemble a data set from a folder or from single tables, and check that they fit together."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from traitveil.data.dataset import Dataset
from traitveil.data.reading import SUFFIXES, read_table
from traitveil.data.table import Table
from traitveil.errors import InputError, listing

Data: TypeAlias = Dataset | str | os.PathLike[str]


def load(
    folder: str | os.PathLike[str] | None = None,
    *,
    footprints: Any = None,
    graph: Any = None,
    traits: Any = None,
    items: Any = None,
    directed: bool = False,
    as_number: Iterable[str] = (),
    as_classes: Iterable[str] = (),
) -> Dataset:
    """Load the tables in a folder. A table given by name (a path, data frame or sparse matrix) takes its place."""
    given = {"footprints": footprints, "graph": graph, "traits": traits, "items": items}
    if folder is not None:
        if not Path(folder).is_dir():
            raise InputError(f"there is no folder {folder}")
        given = {kind: _find(Path(folder), kind) if source is None else source for kind, source in given.items()}
    tables = {kind: _tidy(read_table(source, kind)) for kind, source in given.items() if source is not None}
    if not tables:
        raise InputError(f"found no footprints, graph or traits table in {folder}" if folder else "name a data folder")
    data = Dataset(tables, directed)
    _check_overlap(data)
    declared = ((False, as_classes), (True, as_number))
    numeric = {data.trait_values(name).name: kind for kind, names in declared for name in names}
    return replace(data, numeric=numeric) if numeric else data


def as_dataset(data: Data) -> Dataset:
    return data if isinstance(data, Dataset) else load(data)


def _find(folder: Path, kind: str) -> Path | None:
    found = [path for suffix in SUFFIXES if (path := folder / f"{kind}{suffix}").exists()]
    if len(found) > 1:
        raise InputError(f"{folder} has more than one {kind} table; choose one with --{kind}")
    return found[0] if found else None


def _tidy(table: Table) -> Table:
    if table.kind == "graph":
        return table.leaving_out(pl.col("source") == pl.col("target"), "an edge from a person to themselves")
    if table.kind == "footprints":
        return table
    table = table.leaving_out(~pl.struct(pl.all()).is_first_distinct(), "repeats an earlier row")
    ids = table.frame[table.keys[0]]
    if ids.is_duplicated().any():
        raise InputError(
            f"{table.name} has conflicting rows for {listing(ids.filter(ids.is_duplicated()).unique(), 3)}"
        )
    return table


def _check_overlap(data: Dataset) -> None:
    if "traits" not in data.tables:
        return
    described = data.tables["traits"].frame["user"]
    for kind in ("footprints", "graph"):
        if kind in data.tables:
            table = data.tables[kind]
            ids = table.frame[table.keys[0]]
            if not ids.is_in(described.implode()).any():
                raise InputError(
                    f"no id in {table.name} ({listing(ids.unique(maintain_order=True), 3)}) "
                    f"is in {data.tables['traits'].name} ({listing(described, 3)})"
                )
