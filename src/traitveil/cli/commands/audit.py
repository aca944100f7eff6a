"""Measure what a data set gives away about a trait."""

import argparse

from traitveil.cli.attack_options import add_attack_options, attack_options
from traitveil.cli.cluster_options import add_cluster_options, cluster_of
from traitveil.cli.data_options import add_data_options, load_data
from traitveil.cli.output_options import finish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_attack_options(parser)
    add_data_options(parser)
    add_cluster_options(parser)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.audit import audit

    options = attack_options(args)
    with cluster_of(args) as client:
        return finish(audit(load_data(args, client=client, lean=True), **options, client=client), args.out)
