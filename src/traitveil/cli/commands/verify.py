"""Check data that any tool has protected against the original."""

import argparse
from pathlib import Path

from traitveil.cli.attack_options import add_attack_options, add_threat_option, attack_options
from traitveil.cli.cluster_options import add_cluster_options, cluster_of
from traitveil.cli.data_options import add_data_options, load_data, load_folder
from traitveil.cli.output_options import finish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_attack_options(parser)
    add_threat_option(parser)
    mapping = "a table with user and pseudonym columns, if ids were replaced"
    parser.add_argument("--pseudonyms", type=Path, metavar="FILE", help=mapping)
    add_data_options(parser, "BEFORE")
    parser.add_argument("after", type=Path, metavar="AFTER", help="the protected tables, or an output of protect")
    add_cluster_options(parser)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.verify import release_folder, verify

    options = attack_options(args)
    options |= {"pseudonyms": args.pseudonyms, "threat": args.threat}
    with cluster_of(args) as client:
        before = load_data(args, client=client, lean=True)
        after = load_folder(release_folder(args.after), args, client=client, lean=True)
        return finish(verify(before, after, **options, client=client), args.out)
