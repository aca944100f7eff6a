"""One table of a data set, with what is needed to write it back as it came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from traitveil.errors import InputError, listing

# The id columns of each kind of table. Inside the library they have these names and are text.
KEYS: dict[str, tuple[str, ...]] = {
    "footprints": ("user", "item"),
    "graph": ("source", "target"),
    "traits": ("user",),
    "items": ("item",),
    "users": ("user",),
    "weights": ("item",),
    "other": (),
}


@dataclass(frozen=True)
class Layout:
    """How a table was stored."""

    suffix: str = ".csv"
    key_types: Mapping[str, pl.DataType] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    """The input's spelling of each column, by its name in the frame, in the input's order."""


@dataclass(frozen=True, eq=False)
class Table:
    kind: str
    frame: pl.DataFrame
    layout: Layout = Layout()
    source: Path | None = None
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Rows of the source that are not in `frame`, by reason."""
    notes: Sequence[str] = ()
    """Choices made while reading, to be shown to the user."""

    @property
    def keys(self) -> tuple[str, ...]:
        return KEYS[self.kind]

    @property
    def name(self) -> str:
        """How messages refer to the table."""
        return str(self.source) if self.source else f"the {self.kind} table"

    def column_name(self, name: str) -> str:
        """The name in `frame` of a column as the user spells it: as in the input or by its standard name."""
        spelled = {column: self.layout.names.get(column) or column for column in self.frame.columns}
        for fold in (str, lambda text: text.strip().casefold()):
            found = [column for column, spelling in spelled.items() if fold(spelling) == fold(name)]
            found = found or [column for column in spelled if fold(column) == fold(name)]
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} columns named {name!r}; rename all but one")
            if found:
                return found[0]
        raise InputError(f"{self.name} has no column {name!r}; it has {listing(spelled.values())}")

    def with_frame(self, frame: pl.DataFrame) -> "Table":
        return replace(self, frame=frame)

    def leaving_out(self, unwanted: pl.Expr | pl.Series, reason: str) -> "Table":
        """Drop rows, and count them under the reason."""
        frame = self.frame.filter(~unwanted)
        if not (count := self.frame.height - frame.height):
            return self
        return replace(self, frame=frame, left_out={**self.left_out, reason: self.left_out.get(reason, 0) + count})
