"""The options that name an inference and its model, shared by the cloaking commands."""

import argparse
from pathlib import Path
from typing import Any

from traitveil.cli.data_options import add_signal_option, load_table

METHODS = ("lasting", "minimal", "tolerance", "topics", "categories")


def add_inference_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trait", action="append", required=True, metavar="T", help="a column of the traits table")
    parser.add_argument("--value", action="append", required=True, metavar="V", help="the value that is targeted")
    add_signal_option(parser)
    parser.add_argument("--topics", type=int, default=50, metavar="N", help="topics to find (default: 50)")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model (give each once, or once for each value)")
    group.add_argument(
        "--weights", action="append", type=Path, metavar="FILE", help="the platform's model, as item,weight"
    )
    for name, metavar, meaning in (
        ("bias", "B", "added to every score from --weights (default: 0)"),
        ("quantile", "Q", "people are targeted from this quantile of the scores (default: 0.95)"),
        ("threshold", "SCORE", "or from this score"),
    ):
        group.add_argument(f"--{name}", action="append", type=float, metavar=metavar, help=meaning)


def add_method_options(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--method", choices=METHODS, default=default, help=f"what to hide (default: {default})")
    parser.add_argument(
        "--locked", type=Path, metavar="FILE", help="items never to hide: a table with `item`, and optionally `user`"
    )


def add_study_options(parser: argparse.ArgumentParser) -> None:
    add_inference_options(parser)
    parser.add_argument("--method", action="append", choices=METHODS, help="may be repeated (default: all that apply)")
    parser.add_argument("--quantile", type=float, metavar="Q", help="where targeting starts (default: 0.95)")


def chosen(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """These options as keyword arguments, leaving the library's default where one was not given."""
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    for name, kind in (("users", "users"), ("locked", "items")):
        if name in options:
            options[name] = load_table(options[name], kind, args)
    if "weights" in options:
        options["weights"] = [load_table(path, "weights", args) for path in options["weights"]]
    return options


MODEL_OPTIONS = ("trait", "value", "weights", "bias", "quantile", "threshold")
STUDY_OPTIONS = ("trait", "value", "signal", "topics", "method", "quantile", "seed")
