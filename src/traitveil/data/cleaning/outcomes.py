"""What every step of cleaning gives: for each typed value, a clean `value` or the `reason` why there is none."""

from collections.abc import Callable

import polars as pl

BLANK = "blank"


def for_each_value(typed: pl.Series, outcome: Callable[[str], tuple[str | None, str | None]]) -> pl.DataFrame:
    """Columns `typed`, `value` and `reason`, in the order given. `outcome` sees each distinct text once."""
    text = typed.cast(pl.String).rename("typed")
    rows = [(value, *outcome(value)) for value in text.drop_nulls().unique()]
    outcomes = pl.DataFrame(rows, dict.fromkeys(("typed", "value", "reason"), pl.String), orient="row")
    found = text.to_frame().join(outcomes, on="typed", how="left", maintain_order="left")
    return found.with_columns(reason=pl.when(pl.col("typed").is_null()).then(pl.lit(BLANK)).otherwise("reason"))
