"""The options and the last step that commands with an output folder share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from traitveil.cli.progress import clear_progress
from traitveil.report.terminal import printable

if TYPE_CHECKING:
    from traitveil.api.result import Result

GATE_FAILED = 1


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    parser.add_argument("--seed", type=_seed, metavar="N", help="make the run repeatable")


def finish(result: "Result", out: Path) -> int:
    """Save the result, print its first screen, and give the exit status."""
    report = result.save(out)
    clear_progress()
    print(f"{result}\n\nReport: {printable(str(report))}")
    return 0 if result.passed else GATE_FAILED
