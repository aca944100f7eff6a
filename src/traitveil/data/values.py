"""One meaning for the many ways in which a value is typed."""

import unicodedata
from collections.abc import Iterable

import polars as pl

from traitveil.errors import InputError

UNKNOWN_MARKS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "\\N", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!")
_POINT_DECIMAL = r"^[+-]?(?:\d*\.?\d+(?:[eE][+-]?\d+)?|\d+\.|[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)$"
_COMMA_DECIMAL = r"^[+-]?(?:\d*,?\d+(?:[eE][+-]?\d+)?|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)$"


def plain_text(values: pl.Series) -> pl.Series:
    """Text without the differences that nobody can see: outer spaces, no-break spaces and how accents are stored."""
    text = values.cast(pl.String).str.replace_all(r"[\x{A0}\x{202F}]", " ")
    return text.str.replace_all(r"^[\s\x{FEFF}\x{200B}\x00]+|[\s\x{FEFF}\x{200B}\x00]+$", "").str.normalize("NFC")


def class_key(value: object) -> str:
    """What two spellings of one class have in common: `Male`, ` male ` and `male.`, or `1` and `1.0`."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    whole, point, fraction = text.partition(".")
    if text.endswith(".") and text[-2:-1].isalpha():
        return text[:-1]
    return whole if point and fraction in ("0", "00") and whole.lstrip("-").isdecimal() else text


def known_text(values: pl.Series, unknown: Iterable[str] = UNKNOWN_MARKS) -> pl.Series:
    """Plain text, null where it is blank or a mark for unknown in any letter case."""
    text = plain_text(values)
    return text.set(text.str.to_lowercase().is_in(["", *(mark.lower() for mark in unknown)]), None)


def one_spelling(values: pl.Series, unknown: Iterable[str] = UNKNOWN_MARKS) -> pl.Series:
    """Each class in its most common spelling, null where unknown."""
    text = known_text(values, unknown)
    unknown_keys = {class_key(mark) for mark in unknown}
    counts = text.drop_nulls().rename("value").value_counts().sort("count", "value", descending=[True, False])
    chosen: dict[str, str] = {}
    respelled: dict[str, str | None] = {}
    for value in counts["value"]:
        key = class_key(value)
        spelling = chosen.setdefault(key, key if key.lstrip("-").isdecimal() else value)
        if key in unknown_keys or spelling != value:
            respelled[value] = None if key in unknown_keys else spelling
    return text.replace(respelled) if respelled else text


def whole_if_possible(values: pl.Series) -> pl.Series:
    """Undo what a gap does to whole numbers in pandas and spreadsheets: 7.0 is 7 again, and NaN is null."""
    if not values.dtype.is_float():
        return values
    values = values.fill_nan(None)
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.cast(values.dtype).equals(values) else values


def parse_numbers(values: pl.Series) -> pl.Series:
    """Floats from numbers written with a decimal point or comma and any thousands mark; null for anything else."""
    if values.dtype.is_numeric():
        numbers = values.cast(pl.Float64)
    elif (numbers := values.cast(pl.String).cast(pl.Float64, strict=False)).null_count() > values.null_count():
        text = values.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        text = text.str.replace_all(r"[ '’](\d{3})\b", "$1")
        thousands, decimal = (".", ",") if _has_decimal_comma(text) else (",", ".")
        text = text.set(~text.str.contains(_COMMA_DECIMAL if decimal == "," else _POINT_DECIMAL), None)
        numbers = text.str.replace_many([thousands, decimal], ["", "."]).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite(), None)


def _has_decimal_comma(text: pl.Series) -> bool:
    # Where nothing in the column tells, as with 1,234 alone, a comma before three digits marks thousands.
    point, comma = text.str.contains(_POINT_DECIMAL), text.str.contains(_COMMA_DECIMAL)
    only_point, only_comma = text.filter(point & ~comma), text.filter(comma & ~point)
    if len(only_point) and len(only_comma):
        raise InputError(
            f"{text.name!r} has both {only_point[0]!r} and {only_comma[0]!r}; write its decimals in one way"
        )
    return bool(len(only_comma))
