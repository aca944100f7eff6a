"""Ids to positions and back, so that nothing further in handles raw ids."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

_BLOCK = 1 << 17
_FEW = 4


class CodedIds(NamedTuple):
    """A column of ids as its distinct values, sorted as text, and each row's position among them."""

    distinct: pl.Series
    codes: np.ndarray


def code_ids(column: pl.Series) -> CodedIds:
    """A null counts as the empty id."""
    text = column.cast(pl.String).fill_null("")
    if coded := _code_small_numbers(text):
        return coded
    distinct = text.unique().sort()
    return CodedIds(distinct, _positions(text, pl.Enum(distinct)))


def _code_small_numbers(text: pl.Series) -> CodedIds | None:
    """Most ids are small whole numbers, for which an array does the work of a hash table in half the time."""
    codes = np.empty(len(text), np.int32)
    seen = np.zeros(max(len(text), 1 << 22), np.bool_)
    powers = [10**digits for digits in range(1, 10)]
    for start in range(0, len(text), _BLOCK):
        block = text.slice(start, _BLOCK)
        parsed = block.cast(pl.Int32, strict=False)
        if parsed.null_count():
            return None
        numbers = parsed.to_numpy()
        if numbers.min() < 0 or (top := numbers.max()) >= len(seen):
            return None
        # `007` and `+7` are other ids than `7`, and any such spelling is longer than the plain one.
        digits = len(numbers) + sum(np.count_nonzero(numbers >= power) for power in powers if power <= top)
        if block.str.len_bytes().sum() != digits:
            return None
        seen[numbers] = True
        codes[start : start + _BLOCK] = numbers
    present = np.flatnonzero(seen)
    distinct = pl.Series(text.name, present).cast(pl.String)
    order = distinct.arg_sort().to_numpy()
    ranks = np.empty(len(seen), np.int32)
    ranks[present[order]] = np.arange(len(order))
    for start in range(0, len(text), _BLOCK):
        codes[start : start + _BLOCK] = ranks.take(codes[start : start + _BLOCK])
    codes.flags.writeable = False
    return CodedIds(distinct.gather(order), codes)


class Vocabulary:
    """Distinct text ids in sorted order, which makes every result independent of the order of the rows."""

    def __init__(self, *columns: pl.Series) -> None:
        distinct = [column.unique().cast(pl.String) for column in columns]
        self.ids = pl.concat([pl.Series(dtype=pl.String), *distinct]).drop_nulls().unique().sort().rename("id")

    @cached_property
    def _lookup(self) -> pl.Enum:
        return pl.Enum(self.ids)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.ids,)

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, ids: pl.Series | CodedIds | Iterable[object]) -> np.ndarray:
        """The position of each id, or -1 where it is not in the vocabulary."""
        if isinstance(ids, CodedIds):
            return ids.codes if ids.distinct.equals(self.ids) else self.positions(ids.distinct)[ids.codes]
        text = ids.cast(pl.String) if isinstance(ids, pl.Series) else pl.Series([str(i) for i in ids], dtype=pl.String)
        if len(text) * _FEW >= len(self):
            return _positions(text, self._lookup)
        # Each cast to an Enum hashes all of its values again, however few are asked for.
        places = self.ids.search_sorted(text.fill_null("")).clip(upper_bound=len(self) - 1)
        found = self.ids.gather(places).eq_missing(text).to_numpy()
        return np.where(found, places.cast(pl.Int32).to_numpy(), np.int32(-1))

    def ids_at(self, positions: np.ndarray) -> pl.Series:
        return self.ids.gather(positions)


def _positions(text: pl.Series, lookup: pl.Enum) -> np.ndarray:
    return text.cast(lookup, strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
