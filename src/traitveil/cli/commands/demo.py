"""Audit and protect a built-in, made-up data set."""

import argparse
from pathlib import Path

from traitveil.cli.output_options import finish
from traitveil.report.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    out = "the folder to write (default: demo-output)"
    parser.add_argument("--out", type=Path, default=Path("demo-output"), metavar="DIR", help=out)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.demo import demo

    status = finish(demo(), args.out)
    print(printable(f"The audit before protection: {args.out / 'audit' / 'report.html'}"))
    print(printable(f"The made-up data, to try other commands on: {args.out / 'shop'}"))
    return status
