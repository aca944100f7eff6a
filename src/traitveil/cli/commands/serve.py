"""Run a service and a page where people see what is inferred about them, and switch it off."""

import argparse
import os
from pathlib import Path

from traitveil.cli.cloak_options import MODEL_OPTIONS, add_model_options, chosen
from traitveil.cli.data_options import add_data_options, load_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument("--trait", action="append", required=True, metavar="T", help="may be repeated")
    parser.add_argument("--value", action="append", metavar="V", help="serve only this value (default: all)")
    parser.add_argument("--state", type=Path, required=True, metavar="DIR", help="where the cloaks and token are kept")
    parser.add_argument("--port", type=int, metavar="N", help="default: 8000; 0 takes any free one")
    parser.add_argument("--host", metavar="ADDRESS", help="default: 127.0.0.1, this machine only")
    parser.add_argument(
        "--database",
        default=os.environ.get("TRAITVEIL_DATABASE") or None,
        metavar="URL",
        help="PostgreSQL, for several instances (default: $TRAITVEIL_DATABASE, else SQLite in the state folder)",
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.serve import serve

    serve(load_data(args), **chosen(args, *MODEL_OPTIONS, "state", "port", "host", "database"))
    return 0
