"""The immutable data set: up to four tables over one vocabulary of people and one of items."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from traitveil.data.ids import Vocabulary
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, binary_matrix
from traitveil.data.table import Table
from traitveil.data.traits import Trait, trait_from_values
from traitveil.errors import InputError, listing

SIGNAL_TABLES = {"footprints": ("footprints",), "graph": ("graph",), "both": ("footprints", "graph")}
_PERSON_COLUMNS = {"footprints": ("user",), "graph": ("source", "target"), "traits": ("user",)}


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Make one with `traitveil.load`."""

    tables: Mapping[str, Table]
    directed: bool = False
    numeric: Mapping[str, bool] = field(default_factory=dict)
    """Traits that the user declared to be numbers (True) or classes (False)."""

    def __repr__(self) -> str:
        sizes = ", ".join(f"{kind}: {table.frame.height:,} rows" for kind, table in self.tables.items())
        return f"Dataset({len(self.people):,} people; {sizes})"

    def table(self, kind: str) -> Table:
        if kind not in self.tables:
            raise InputError(f"the data has no {kind} table; add {kind}.csv to its folder, or name one with --{kind}")
        return self.tables[kind]

    @property
    def sources(self) -> list[Path]:
        return [table.source for table in self.tables.values() if table.source]

    @cached_property
    def people(self) -> Vocabulary:
        """Everyone in any table."""
        tables = self.tables.items()
        return Vocabulary(*(table.frame[key] for kind, table in tables for key in _PERSON_COLUMNS.get(kind, ())))

    @cached_property
    def items(self) -> Vocabulary:
        """Every item with a footprint."""
        return Vocabulary(self.tables["footprints"].frame["item"]) if "footprints" in self.tables else Vocabulary()

    @cached_property
    def _pairs(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {kind: self.locate(self.tables[kind]) for kind in SIGNAL_TABLES["both"] if kind in self.tables}

    def locate(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The positions in this data set of the two ids in each row of any footprints or graph table; -1 if absent."""
        first, second = table.keys
        columns = self.items if table.kind == "footprints" else self.people
        return self.people.positions(table.frame[first]), columns.positions(table.frame[second])

    def pairs(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """The matrix row and column of each row of the footprints or graph table."""
        return self._pairs[self.table(kind).kind]

    @cached_property
    def footprints(self) -> Matrix:
        """People by items."""
        return binary_matrix(*self.pairs("footprints"), (len(self.people), len(self.items)))

    @cached_property
    def graph(self) -> Matrix:
        """People by people; symmetric unless the data set is directed."""
        sources, targets = self.pairs("graph")
        if not self.directed:
            sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
        return binary_matrix(sources, targets, (len(self.people), len(self.people)))

    def signal_tables(self, signal: str) -> list[str]:
        """The tables that a `--signal` choice covers; `both` means whichever are present."""
        if signal not in SIGNAL_TABLES:
            raise InputError(f"there is no signal {signal!r}; choose from {listing(SIGNAL_TABLES)}")
        present = [kind for kind in SIGNAL_TABLES[signal] if kind in self.tables]
        return present or [self.table(SIGNAL_TABLES[signal][0]).kind]

    def signals(self, signal: str = "both") -> Signals:
        return Signals(**{kind: getattr(self, kind) for kind in self.signal_tables(signal)}, directed=self.directed)

    @property
    def trait_names(self) -> list[str]:
        return [name for name in self.table("traits").frame.columns if name != "user"]

    def trait_values(self, name: str) -> pl.Series:
        """A column of the traits table in the order of `people`, null where unknown."""
        if name not in self.trait_names:
            matches = [known for known in self.trait_names if known.casefold() == name.casefold()]
            if len(matches) != 1:
                raise InputError(
                    f"{self.table('traits').name} has no trait {name!r}; it has {listing(self.trait_names)}"
                )
            name = matches[0]
        return _aligned(self.table("traits"), name, self.people)

    def trait(self, name: str) -> Trait:
        values = self.trait_values(name)
        return trait_from_values(values.name, values, numeric=self.numeric.get(values.name))

    def item_values(self, column: str) -> pl.Series:
        """A column of the items table, such as `title` or `category`, in the order of `items`; null where missing."""
        if "items" not in self.tables or column not in self.tables["items"].frame.columns:
            return pl.repeat(None, len(self.items), dtype=pl.String, eager=True)
        return _aligned(self.tables["items"], column, self.items).cast(pl.String)

    @cached_property
    def titles(self) -> pl.Series:
        """Each item's title, or its id if it has none."""
        return self.item_values("title").fill_null(self.items.ids)


def _aligned(table: Table, column: str, vocabulary: Vocabulary) -> pl.Series:
    (key,) = table.keys
    wanted = vocabulary.ids.to_frame(key)
    return wanted.join(table.frame.select(key, column), on=key, how="left", maintain_order="left")[column]
