"""What `compare` and the thesis's studies share: a result that is one table, and lists of choices."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from traitveil.api.result import Result
from traitveil.data.spreadsheet import write_for_people
from traitveil.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tabled(Result):
    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.summary["rows"], infer_schema_length=None)

    def write_files(self, stage: Path) -> None:
        write_for_people(self.table, stage / f"{self.command.split()[-1]}.csv")


def listed_names(choice: str | Iterable[str], option: str) -> list[str]:
    """From a list, or from names with commas between them."""
    parts = [choice] if isinstance(choice, str) else choice
    names = [name.strip().lower() for part in parts for name in part.split(",") if name.strip()]
    if not names:
        raise InputError(f"{option} needs at least one value")
    return list(dict.fromkeys(names))


def listed_numbers(choice: str | float | Iterable[str | float], option: str, low: float, high: float) -> list[float]:
    """Sorted, and each above `low` and at most `high`."""
    parts = listed_names(map(str, [choice] if isinstance(choice, str | int | float) else choice), option)
    try:
        numbers = sorted({float(part) for part in parts})
    except ValueError:
        numbers = [low]
    if not all(low < number <= high for number in numbers):
        raise InputError(f"{option} takes numbers above {low:g} and up to {high:g}, with commas between them")
    return numbers
