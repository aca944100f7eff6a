"""Run one of the papers' experiments on your data."""

import argparse

from traitveil.cli import studies
from traitveil.cli.discovery import add_subcommands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_subcommands(parser, studies, "study")


def run(args: argparse.Namespace) -> int:
    return args.run_study(args)
