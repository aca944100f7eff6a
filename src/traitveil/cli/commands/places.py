"""Turn typed US places into income band, settlement type, region and division."""

import argparse

from traitveil.cli.data_options import add_data_options, load_data
from traitveil.cli.output_options import add_output_options, finish
from traitveil.cli.release_options import add_census_option, load_census


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument("--column", required=True, help="the column of the traits table with the typed places")
    add_census_option(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.places import places

    return finish(places(load_data(args), column=args.column, census=load_census(args)), args.out)
