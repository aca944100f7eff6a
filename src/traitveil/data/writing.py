"""Write a table back in the form that it came in."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from traitveil.data.table import Table


def write_table(table: Table, folder: Path) -> Path:
    """Write the table into the folder, named after its kind."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{table.kind}{table.layout.suffix}"
    if table.layout.suffix == ".parquet":
        frame = table.frame
        with suppress(pl.exceptions.InvalidOperationError):  # ids that were replaced may not fit the old type
            frame = frame.cast(dict(table.layout.key_types))  # type: ignore[arg-type]
        frame.write_parquet(path)
    else:
        table.frame.write_csv(path)
    return path
