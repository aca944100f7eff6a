"""Fresh ids for a release."""

import numpy as np
import polars as pl

from traitveil.data.ids import Vocabulary

# Nine digits fit a 32-bit column, and spreadsheets leave them alone.
_LOWEST, _HIGHEST = 100_000_000, 999_999_999


def draw_pseudonyms(people: Vocabulary, rng: np.random.Generator, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """A `user`, `pseudonym` table for these people and everyone in the earlier table, whose pseudonyms stay."""
    earlier = pl.DataFrame(schema={"user": pl.String, "pseudonym": pl.String}) if earlier is None else earlier
    new = people.ids.filter(~people.ids.is_in(earlier["user"].implode()))
    taken = pl.concat([people.ids, earlier["pseudonym"]])
    drawn = pl.Series(_LOWEST + rng.choice(_HIGHEST - _LOWEST, len(new) + len(taken), replace=False)).cast(pl.String)
    fresh = drawn.filter(~drawn.is_in(taken.implode())).head(len(new))
    return pl.concat([earlier, pl.DataFrame({"user": new, "pseudonym": fresh})])


def pseudonyms_of(people: Vocabulary, table: pl.DataFrame) -> pl.Series:
    """In the order of `people`."""
    return people.ids.replace_strict(table["user"], table["pseudonym"])
