"""Have a cluster's workers read a footprints table, by the rules that one machine reads it by."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from traitveil.data import limits
from traitveil.data.coded import CodedTable, coded
from traitveil.data.formats import parquet
from traitveil.data.ids import Vocabulary
from traitveil.data.options import ReadOptions
from traitveil.data.reading import check_has_rows, prepared, unreadable_as_input_error
from traitveil.data.spread import table as spread
from traitveil.data.table import Layout, Table
from traitveil.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

    from traitveil.cluster.blocks import DaskBlocks


class _Span(NamedTuple):
    file: Path
    start: int
    rows: int


@dataclass(frozen=True)
class _Distinct:
    """The ids of some pieces. Adding two gives those of both."""

    ids: Mapping[str, pl.Series]

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return _Distinct({key: pl.concat([ids, other.ids[key]]).unique() for key, ids in self.ids.items()})


def is_parquet(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).is_dir() or (Path(source).is_file() and Path(source).suffix.lower() in parquet.SUFFIXES)


def read_spread(path: Path, options: ReadOptions, client: "Client") -> spread.SpreadTable:
    """From a Parquet file or a folder of parts. This process reads only their footers."""
    table = Table("footprints", pl.DataFrame(), Layout(".parquet"), path)
    root, block = path.absolute(), spread.BLOCK_ROWS
    files = parquet.parts_of(table, root) if path.is_dir() else [root]
    folder = root if path.is_dir() else root.parent
    pieces: list[list[_Span]] = [[]]
    with unreadable_as_input_error(path):
        scans = [parquet.scan_part(file, folder) for file in files]
        columns = pl.concat([pl.DataFrame(schema=scan.collect_schema()) for scan in scans], how="diagonal_relaxed")
        heights = [scan.select(pl.len()).collect().item() for scan in scans]
    limits.check_columns(columns.width, table.name)
    if not sum(heights):
        check_has_rows(table)
    filled = 0
    for file, height in zip(files, heights, strict=True):
        for start in range(0, height, block):
            span = _Span(file, start, min(block, height - start))
            if filled + span.rows > block:
                pieces.append([])
                filled = 0
            pieces[-1].append(span)
            filled += span.rows
    if path.is_dir():
        table = table.noting(f"The footprints table is read from {len(files):,} Parquet parts.")
    read = _assembled(_placed(client, pieces).map(_read_piece, table.with_frame(columns), folder, options))
    check_has_rows(read)
    return read


def deal_out(table: Table, client: "Client") -> spread.SpreadTable:
    """A table that this process already holds, which then goes through the scheduler."""
    starts = range(0, max(table.height, 1), spread.BLOCK_ROWS)
    table = coded(table)
    note = "The footprints were read by one process and dealt out; only Parquet is read by the workers themselves."
    parts = _placed(client, [table.frame.slice(at, spread.BLOCK_ROWS) for at in starts])
    return _spread(table.noting(note), parts, table.names)


def _placed(client: "Client", values: list[Any]) -> "DaskBlocks[Any]":
    from traitveil.cluster.blocks import DaskBlocks

    return DaskBlocks.of(client, values)


def _spread(table: Table, parts: "DaskBlocks[pl.DataFrame]", names: Mapping[str, pl.Series]) -> spread.SpreadTable:
    return spread.SpreadTable(table.kind, table.frame.clear(), **table.about, parts=parts, names=names)


def _read_piece(spans: list[_Span], empty: Table, folder: Path, options: ReadOptions) -> CodedTable:
    if missing := [span.file for span in spans if not os.access(span.file, os.R_OK)]:
        raise InputError(f"a worker cannot read {missing[0]}; every worker needs the footprints under the same path")
    with unreadable_as_input_error(empty.name):
        scans = [parquet.scan_part(span.file, folder).slice(span.start, span.rows) for span in spans]
        frame = pl.concat([empty.frame.lazy(), *scans], how="diagonal_relaxed").collect()
    return coded(prepared(empty.with_frame(frame), options))


def _assembled(pieces: "DaskBlocks[CodedTable]") -> spread.SpreadTable:
    tables: list[Table] = pieces.gather(lambda piece: Table(piece.kind, piece.frame.clear(), **piece.about))
    first = tables[0]
    if any((t.layout.names, t.frame.schema) != (first.layout.names, first.frame.schema) for t in tables):
        raise InputError(f"the parts of {first.name} read as different columns; give --user-column and --item-column")
    layouts = [table.layout for table in tables]
    whole = replace(
        first,
        left_out=dict(sum((Counter(table.left_out) for table in tables), Counter())),
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    ).with_layout(
        key_types={k: t for k, t in first.layout.key_types.items() if all(k in each.key_types for each in layouts)},
        kinds=tuple(dict.fromkeys(kind for layout in layouts for kind in layout.kinds)),
        spellings={k: {a: b for each in layouts for a, b in each.spellings.get(k, {}).items()} for k in first.keys},
    )
    known = {key: Vocabulary(ids) for key, ids in pieces.total(lambda piece: _Distinct(piece.names)).ids.items()}
    return _spread(whole, pieces.map(_in_common_codes, known), {key: each.ids for key, each in known.items()})


def _in_common_codes(piece: CodedTable, known: dict[str, Vocabulary]) -> pl.DataFrame:
    return spread.recoded(piece.frame, {key: known[key].positions(ids) for key, ids in piece.names.items()})
