"""Read one table from a file, a data frame or a sparse matrix."""

import os
from pathlib import Path
from typing import Any

import polars as pl
import scipy.sparse as sp

from traitveil.data.table import KEYS, Layout, Table
from traitveil.errors import InputError, listing

SUFFIXES = (".csv", ".parquet")


def read_table(source: Any, kind: str) -> Table:
    """Read a table of one of the kinds in `KEYS`. Every column of a text file stays text."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        table = Table(kind, _read_file(path), Layout(path.suffix.lower()), path)
    else:
        table = Table(kind, _as_frame(source, kind))
    if missing := [key for key in table.keys if key not in table.frame.columns]:
        raise InputError(f"{table.name} has no column {listing(missing)}; it has {listing(table.frame.columns)}")
    types = {key: table.frame.schema[key] for key in table.keys}
    frame = table.frame.with_columns(pl.col(key).cast(pl.String) for key in table.keys)
    table = Table(kind, frame, Layout(table.layout.suffix, types), table.source)
    if table.keys:
        table = table.leaving_out(pl.any_horizontal(pl.col(*table.keys).fill_null("") == ""), "no id")
    if table.frame.is_empty():
        raise InputError(f"{table.name} has no rows")
    return table


def _read_file(path: Path) -> pl.DataFrame:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if path.suffix.lower() == ".parquet":
            return pl.read_parquet(path, glob=False)
        return pl.read_csv(path, infer_schema=False, glob=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from error


def _as_frame(source: Any, kind: str) -> pl.DataFrame:
    if sp.issparse(source):
        # Row and column numbers are the ids.
        return pl.DataFrame(dict(zip(KEYS[kind], source.nonzero(), strict=True)))
    return pl.DataFrame(source)
