"""Typed birth dates to age bands. A date with several readings gets a band only if they all agree."""

import calendar
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import polars as pl

from traitveil.data.cleaning.outcomes import for_each_value
from traitveil.data.values import class_key
from traitveil.errors import InputError

DateOrder: TypeAlias = Literal["day-first", "month-first"] | None

AGE_BANDS = (13, 18, 25, 35)
OLDEST = 115
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: number for number, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_LANGUAGES = "en fr de es it pt nl pl ro cs hu sv da nb fi tr el ru uk id vi ar he hi zh ja ko"
_CLOCK = re.compile(r"[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:z|[ap]m|[+-]\d\d:?\d\d)?$")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b")
_DATE_MARKS = set("年月日년월일r\u0433")  # year, month and day, as written beside the numbers
_LONGEST = 60


def band_names(bands: Sequence[int]) -> list[str]:
    """From each band's youngest age: 13, 18 gives `13-17` and `18+`."""
    if not bands or list(bands) != sorted(set(bands)) or bands[0] < 0:
        raise InputError("--bands takes each band's youngest age, in rising order, as in 13,18,25,35")
    return [*(f"{low}-{high - 1}" for low, high in pairwise(bands)), f"{bands[-1]}+"]


def age_bands(typed: pl.Series, on: date, bands: Sequence[int] = AGE_BANDS, order: DateOrder = None) -> pl.DataFrame:
    """For each typed value, its band on that day (`value`), or the `reason` why it has none."""
    names = band_names(bands)

    def outcome(text: str) -> tuple[str | None, str | None]:
        births = _readings(text, order)
        ages = [on.year - born.year - ((on.month, on.day) < (born.month, born.day)) for born in births]
        # A year of two digits is the latest such year.
        ages = [age for age in ages if 0 <= age < 100] or [age for age in ages if 0 <= age <= OLDEST]
        found = {bisect_right(bands, age) - 1 for age in ages}
        if not found:
            return None, "not a possible age" if births else "not a full date"
        if len(found) > 1:
            return None, "its readings fall in different bands"
        return (names[band], None) if (band := found.pop()) >= 0 else (None, "younger than the first band")

    return for_each_value(typed, outcome)


def _readings(text: str, order: DateOrder) -> list[date]:
    """Every day that the text could mean; for a whole month or year, its first and last."""
    text = _ORDINAL.sub("", _CLOCK.sub("", class_key(text))).strip()
    if len(text) > _LONGEST:
        return []
    if re.fullmatch(r"\d{8}", text):
        split = [[text[:4], text[4:6], text[6:]], [text[:2], text[2:4], text[4:]]]
        return [day for parts in split for day in _numeric(parts, order)]
    words = re.findall(r"\d+|[^\W\d_]+", text)
    numbers, names = [w for w in words if w.isdecimal()], [w for w in words if not w.isdecimal()]
    if not names:
        return _numeric(numbers, order)
    if len(names) == 1 and (month := _MONTH_NUMBERS.get(names[0])):
        if len(numbers) == 2:
            day, year = sorted(numbers, key=lambda number: len(number) == 4)
            return _days(year, month, int(day))
        return _numeric([str(month), *numbers], "month-first") if len(numbers) == 1 else []
    # dateparser is slow, and would guess a missing year or the order of bare numbers.
    if any(len(number) == 4 for number in numbers):
        if len(numbers) == 2 and (parsed := _parser().get_date_data(text).date_obj):
            return [parsed.date()]
        if len(numbers) == 3:
            return _numeric(numbers, order) if set(names) <= _DATE_MARKS else []
    return []


def _numeric(parts: list[str], order: DateOrder) -> list[date]:
    years = [part for part in parts if len(part) == 4]
    if len(years) == 1 and len(parts) <= 2:
        months = [int(part) for part in parts if len(part) != 4] or [1, 12]
        if not 1 <= months[0] <= 12:
            return []
        last = calendar.monthrange(int(years[0]) or 1, months[-1])[1]
        return _days(years[0], months[0], 1) + _days(years[0], months[-1], last)
    if len(parts) != 3:
        return []
    first, second, third = map(int, parts)
    if len(parts[0]) == 4 or first > 31:
        return _days(parts[0], second, third)
    day_first = _days(parts[2], second, first) if order != "month-first" else []
    return day_first + (_days(parts[2], first, second) if order != "day-first" else [])


def _days(year: str, month: int, day: int) -> list[date]:
    days = []
    for full_year in {4: [int(year)], 2: [1900 + int(year), 2000 + int(year)]}.get(len(year), []):
        with suppress(ValueError, OverflowError):
            days.append(date(full_year, month, day))
    return days


@cache
def _parser() -> Any:
    from dateparser.date import DateDataParser

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    return DateDataParser(languages=_LANGUAGES.split(), settings=settings, try_previous_locales=False)
