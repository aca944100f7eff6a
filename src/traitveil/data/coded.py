"""A table in a quarter of the memory: two ids take 32 bytes as text, and 8 as codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from traitveil.data.ids import CodedIds
from traitveil.data.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class CodedTable(Table):
    """In `frame`, each id is a position in `names`, which may also have ids that no row has."""

    names: Mapping[str, pl.Series]

    @cached_property
    def ids(self) -> dict[str, CodedIds]:
        return {key: CodedIds(names, self.frame[key].to_numpy()) for key, names in self.names.items()}

    def renamed(self, keys: Sequence[str], old: pl.Series, new: pl.Series) -> Self:
        return replace(self, names={**self.names, **{key: self.names[key].replace(old, new) for key in keys}})

    def as_text(self) -> Table:
        return Table(self.kind, decoded(self.frame, self.names), **self.about)


def coded(table: Table) -> CodedTable:
    if isinstance(table, CodedTable):
        return table
    frame = table.frame.with_columns(pl.Series(key, ids.codes) for key, ids in table.ids.items())
    return CodedTable(table.kind, frame, **table.about, names={key: ids.distinct for key, ids in table.ids.items()})


def decoded(frame: pl.DataFrame, names: Mapping[str, pl.Series]) -> pl.DataFrame:
    return frame.with_columns(ids.gather(frame[key]).alias(key) for key, ids in names.items())


def recoded(frame: pl.DataFrame, codes: Mapping[str, np.ndarray]) -> pl.DataFrame:
    return frame.with_columns(pl.Series(key, new[frame[key].to_numpy()]) for key, new in codes.items())
