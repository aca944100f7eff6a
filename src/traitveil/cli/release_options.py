"""The options that the checks of a release and their studies share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from traitveil.cli.data_options import add_data_options, load_data, load_folder, load_table
from traitveil.cli.output_options import add_output_options

if TYPE_CHECKING:
    from traitveil.data.dataset import Dataset
    from traitveil.data.table import Table


def _lookup(text: str) -> tuple[str, Path]:
    column, _, path = text.partition("=")
    if not column.strip() or not path:
        raise argparse.ArgumentTypeError("must be COLUMN=FILE, such as first_name=yob1990.txt")
    return column.strip(), Path(path).expanduser()


def add_reference_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reference",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="DATA",
        help="a folder of other people, with the column in the clear; may be repeated",
    )


def add_lookup_option(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--lookup",
        action="append",
        default=[],
        type=_lookup,
        metavar="COLUMN=FILE",
        help="a published column, and a table of value, class and count; may be repeated",
    )


def add_census_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--census",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="Census table B01003 or B19013, or a table of place, state, population and median_income",
    )


def add_study_options(parser: argparse.ArgumentParser, column: str, trials: int) -> None:
    add_data_options(parser)
    parser.add_argument("--column", help=f"{column}; without DATA, a network is made up")
    parser.add_argument("--trials", type=int, default=trials, metavar="N", help=f"default: {trials}")
    add_output_options(parser)


def study_data(args: argparse.Namespace) -> "Dataset | None":
    return load_data(args) if any((args.data, args.graph, args.traits, args.footprints)) else None


def load_lookups(args: argparse.Namespace) -> "list[tuple[str, Table | Path]]":
    return [(column, _public_table(path, args)) for column, path in args.lookup]


def load_census(args: argparse.Namespace) -> "list[Table | Path]":
    return [_public_table(path, args) for path in args.census]


def _public_table(path: Path, args: argparse.Namespace) -> "Table | Path":
    """A download is read as it comes: the separator or header given for the data is not its own."""
    aimed = any(text.startswith("other=") for text in (*args.header, *args.separator, *args.sheet))
    return load_table(path, "other", args) if aimed or args.encoding else path


def load_references(args: argparse.Namespace) -> "list[Dataset]":
    return [load_folder(folder, args) for folder in args.reference]
