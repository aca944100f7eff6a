"""Find the commands, run one, and turn errors into exit statuses."""

import argparse
import sys
from collections.abc import Sequence

from traitveil.cli import commands
from traitveil.cli.discovery import add_subcommands
from traitveil.cli.progress import progress_on_terminal
from traitveil.errors import InputError
from traitveil.report.terminal import printable

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="traitveil",
        description="Measure what likes, purchases and friendships give away, and close the leak.",
        epilog="Exit status: 0 done, 1 the gate failed, 2 bad input or usage.",
    )
    add_subcommands(parser, commands, "command")
    args = parser.parse_args(arguments)
    try:
        with progress_on_terminal():
            return args.run_command(args)
    except (InputError, OSError) as error:
        print(f"traitveil: {printable(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("traitveil: interrupted", file=sys.stderr)
        return INTERRUPTED
