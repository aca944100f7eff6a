"""The options that name a data set, shared by all commands."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from traitveil.data.dataset import Dataset

_TABLES = ("footprints", "graph", "traits", "items")


def add_data_options(parser: argparse.ArgumentParser, metavar: str = "DATA") -> None:
    parser.add_argument("data", nargs="?", type=Path, metavar=metavar, help="a folder of tables")
    group = parser.add_argument_group("reading the data")
    for kind in _TABLES:
        group.add_argument(f"--{kind}", type=Path, metavar="FILE", help=f"the {kind} table, in place of the folder's")
    group.add_argument("--directed", action="store_true", help="edges go from source to target only")
    for name, meaning in (
        ("number", "a quantity, to be banded"),
        ("classes", "classes, even if they look like numbers"),
    ):
        group.add_argument(
            f"--as-{name}", action="append", default=[], metavar="TRAIT", help=f"this trait is {meaning}"
        )


def load_data(args: argparse.Namespace) -> "Dataset":
    from traitveil.data.loading import load

    tables = {kind: getattr(args, kind) for kind in _TABLES}
    return load(args.data, **tables, directed=args.directed, as_number=args.as_number, as_classes=args.as_classes)


def load_folder(folder: Path, args: argparse.Namespace) -> "Dataset":
    """A second data set, read with the same options as the first."""
    from traitveil.data.loading import load

    return load(folder, directed=args.directed)
