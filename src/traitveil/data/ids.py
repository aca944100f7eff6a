"""Ids to positions and back, so that nothing further in handles raw ids."""

from collections.abc import Iterable

import numpy as np
import polars as pl


class Vocabulary:
    """Distinct text ids in sorted order, which makes every result independent of the order of the rows."""

    def __init__(self, *columns: pl.Series) -> None:
        distinct = [column.unique().cast(pl.String) for column in columns]
        self.ids = pl.concat([pl.Series(dtype=pl.String), *distinct]).drop_nulls().unique().sort().rename("id")
        self._lookup = pl.Enum(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, ids: pl.Series | Iterable[object]) -> np.ndarray:
        """The position of each id, or -1 where it is not in the vocabulary."""
        text = ids.cast(pl.String) if isinstance(ids, pl.Series) else pl.Series([str(i) for i in ids], dtype=pl.String)
        return text.cast(self._lookup, strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()

    def ids_at(self, positions: np.ndarray) -> pl.Series:
        return self.ids.gather(positions)
