"""Measure what a data set gives away about a trait."""

import argparse

from traitveil.cli.attack_options import add_attack_options, attack_options
from traitveil.cli.data_options import add_data_options, load_data
from traitveil.cli.output_options import finish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_attack_options(parser)
    add_data_options(parser)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.audit import audit

    options = attack_options(args)
    return finish(audit(load_data(args), **options), args.out)
