"""Show the library's `logging.INFO` messages as one changing line on a terminal."""

import logging
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from traitveil.report.terminal import printable

_CLEAR_LINE = "\r\x1b[K"


class _StatusLine(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        line = f"[{time.monotonic() - self._start:.0f} s] {printable(record.getMessage())}"
        print(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)


def clear_progress() -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


@contextmanager
def progress_on_terminal() -> Iterator[None]:
    logger, handler = logging.getLogger("traitveil"), _StatusLine()
    if sys.stderr.isatty():
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        clear_progress()
