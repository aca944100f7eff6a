"""Turn typed birth dates, phrases and titles into classes and catalogue items."""

import argparse
from pathlib import Path

from traitveil.cli.data_options import add_data_options, load_data, load_table
from traitveil.cli.output_options import finish
from traitveil.errors import InputError


def _ages(text: str) -> list[int]:
    if not all(age.strip().isdecimal() for age in text.split(",")):
        raise argparse.ArgumentTypeError("must be each band's youngest age, as in 13,18,25,35")
    return [int(age) for age in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    parser.add_argument("--review", action="store_true", help="list what each typed value became, in DIR/private")

    option = parser.add_argument_group("traits").add_argument
    option("--birth-date", metavar="TRAIT", help="replace these typed dates by age_band")
    option("--on", metavar="DAY", help="the day on which ages are counted, as in 2024-01-31")
    option("--bands", type=_ages, metavar="AGES", help="each band's youngest age (default: 13,18,25,35)")
    option("--date-order", choices=["day-first", "month-first"], help="how to read 05/07/2002 (default: both ways)")
    option(
        "--phrases",
        action="append",
        default=[],
        metavar="TRAIT[=FILE]",
        help="sort typed phrases into classes by a table of phrase,class (default: relationship status)",
    )
    option(
        "--derive",
        action="append",
        default=[],
        metavar="NEW=A,B[,RULE]",
        help="make a trait from two; the rule is pair (default), same, or a table of A,B,class",
    )

    option = parser.add_argument_group("footprints").add_argument
    option("--catalogue", type=Path, metavar="FILE", help="match items to the `title` column of this table")
    option("--edits", type=int, choices=range(3), default=2, help="how far a title may be from its match (default: 2)")
    option("--keep-unmatched", action="store_true", help="keep items that match no title")
    option("--least-per-person", type=int, default=1, metavar="N", help="drop people with fewer items")
    option("--least-per-item", type=int, default=1, metavar="N", help="drop items with fewer people")
    add_data_options(parser)


def run(args: argparse.Namespace) -> int:
    from traitveil.api.clean import clean
    from traitveil.data.cleaning.birth_dates import AGE_BANDS

    if (args.on or args.bands or args.date_order) and not args.birth_date:
        raise InputError("--on, --bands and --date-order need --birth-date TRAIT")
    phrases = (text.partition("=") for text in args.phrases)
    derive = (text.partition("=") for text in args.derive)
    result = clean(
        load_data(args),
        birth_date=args.birth_date,
        on=args.on,
        bands=args.bands or AGE_BANDS,
        date_order=args.date_order,
        phrases={trait: load_table(Path(file), "other", args) if file else None for trait, _, file in phrases},
        derive={name: parts.split(",", 2) for name, _, parts in derive},
        catalogue=args.catalogue and load_table(args.catalogue, "other", args),
        edits=args.edits,
        keep_unmatched=args.keep_unmatched,
        least_per_person=args.least_per_person,
        least_per_item=args.least_per_item,
        review=args.review,
    )
    return finish(result, args.out)
