"""Write a table back in the form that it came in, without the titles and comments around it."""

import gzip
import io
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import polars as pl

from traitveil.data.coded import decoded
from traitveil.data.formats import FORMATS, parquet
from traitveil.data.kinds import split_kinds
from traitveil.data.lists import join_lists
from traitveil.data.spread.table import SpreadTable
from traitveil.data.table import Table


def write_table(table: Table, folder: Path) -> Path:
    """Write the table into the folder, named after its kind. Its frame may have lost, gained or changed anything."""
    layout = table.layout
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{table.kind}{layout.suffix}{'.gz' if layout.gzipped else ''}"
    if isinstance(table, SpreadTable) and layout.suffix in parquet.SUFFIXES and not layout.gzipped:
        return _write_parts(table, path)
    with path.open("wb") as file:
        target = io.BytesIO() if layout.gzipped else file
        try:
            _encode(table, target)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk for some formats
            raise OSError(f"cannot write {path.name}: {error}") from error
        if isinstance(target, io.BytesIO):
            file.write(gzip.compress(target.getbuffer(), compresslevel=6, mtime=0))
    return path


def _encode(table: Table, target: BinaryIO) -> None:
    layout = table.layout
    frame = join_lists(_as_in_the_input(table.as_text()), layout.lists)
    FORMATS[layout.suffix].write(frame, [layout.names.get(column, column) for column in frame.columns], layout, target)


def _write_parts(table: SpreadTable, folder: Path) -> Path:
    """Workers encode and this process writes, so that the output is whole or absent and workers only need to read."""
    empty = Table(table.kind, decoded(table.frame, table.names), table.layout)
    folder.mkdir()
    for number, content in enumerate(table.parts.stream(_encoded_part, empty, table.names)):
        if content:
            (folder / f"part-{number:06d}.parquet").write_bytes(content)
    if not table.height:
        with (folder / "part-000000.parquet").open("wb") as file:
            _encode(empty, file)
    return folder


def _encoded_part(part: pl.DataFrame, empty: Table, names: Mapping[str, pl.Series]) -> bytes:
    content = io.BytesIO()
    if part.height:
        _encode(empty.with_frame(decoded(part, names)), content)
    return content.getvalue()


def _as_in_the_input(table: Table) -> pl.DataFrame:
    frame, layout = table.frame, table.layout
    if layout.kinds and "item" in frame.columns:
        frame = frame.with_columns(split_kinds(frame["item"], layout.kinds))
    for key in set(table.keys) & set(frame.columns):
        ids = frame[key]
        if spellings := layout.spellings.get(key):
            ids = ids.replace(spellings)
        if key in layout.key_types:
            ids = _as_numbers(ids, layout.key_types[key])
        frame = frame.with_columns(ids)
    places = {column: place for place, column in enumerate(layout.names)}
    return frame[sorted(frame.columns, key=lambda column: places.get(column, len(places)))]


def _as_numbers(ids: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Ids that were replaced may need a wider type than the input's, or text."""
    for wide_enough in (dtype, pl.Int64()):
        numbers = ids.cast(wide_enough, strict=False)
        if numbers.cast(ids.dtype).equals(ids):
            return numbers
    return ids
