"""Show what is inferred about one person, and the fewest footprints that would change it."""

import argparse
from pathlib import Path

from traitveil.cli import cloak_options
from traitveil.cli.data_options import add_data_options, load_data
from traitveil.cli.output_options import finish
from traitveil.cli.progress import clear_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument("--user", required=True, metavar="ID", help="the person")
    cloak_options.add_inference_options(parser)
    cloak_options.add_method_options(parser, "minimal")
    cloak_options.add_model_options(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write an owner-only report")


def run(args: argparse.Namespace) -> int:
    from traitveil.api.explain import explain

    names = (*cloak_options.MODEL_OPTIONS, "user", "signal", "topics", "method", "locked")
    result = explain(load_data(args), **cloak_options.chosen(args, *names))
    if args.out:
        return finish(result, args.out)
    clear_progress()
    print(result)
    return 0
