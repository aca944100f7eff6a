"""A released column, such as a rating or a time, as a few bands that attackers can read."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from traitveil.data.times import parse_times
from traitveil.errors import InputError

_QUANTILES = 12
_COMMON_VALUES = 60
_FEW_VALUES = 24


class Banding(NamedTuple):
    size: int
    apply: Callable[[pl.Series], np.ndarray]
    """Each value's band, from 0 to size − 1."""


def bandings_for(values: pl.Series) -> list[Banding]:
    """Common values as they are; numbers by quantile; times by period, hour and weekday."""
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        raise InputError(
            f"attackers cannot read {values.name!r}, which holds lists or records, so it cannot be checked"
        )
    bandings = [_by_value(values)]
    if values.n_unique() <= _FEW_VALUES:
        return bandings
    if values.name == "timestamp" or not _numbers(values).count():
        with suppress(InputError):  # not times, then
            return [*bandings, *_by_time(values)]
    return [*bandings, _by_quantile(values, _numbers)] if _numbers(values).count() else bandings


def _numbers(values: pl.Series) -> pl.Series:
    return values.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)


def _by_value(values: pl.Series) -> Banding:
    counts = values.cast(pl.String).fill_null("").rename("value").value_counts()
    common = pl.Enum(counts.sort("count", "value", descending=True)["value"].head(_COMMON_VALUES))
    rest = len(common.categories)

    def apply(column: pl.Series) -> np.ndarray:
        codes = column.cast(pl.String).fill_null("").cast(common, strict=False).to_physical()
        return codes.cast(pl.Int32).fill_null(rest).to_numpy()

    return Banding(rest + 1, apply)


def _by_quantile(values: pl.Series, measure: Callable[[pl.Series], pl.Series]) -> Banding:
    known = measure(values).drop_nulls().to_numpy()
    cuts = np.arange(1, _QUANTILES) / _QUANTILES
    edges = np.unique(np.quantile(known, cuts, method="lower")) if len(known) else known
    return Banding(len(edges) + 1, lambda column: np.searchsorted(edges, measure(column).to_numpy()))


def _by_time(values: pl.Series) -> list[Banding]:
    return [
        _by_quantile(values, lambda column: parse_times(column).dt.epoch("s")),
        Banding(24, lambda column: parse_times(column).dt.hour().fill_null(0).to_numpy()),
        Banding(8, lambda column: parse_times(column).dt.weekday().fill_null(0).to_numpy()),
    ]
