"""A trait made from two others."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import polars as pl

from traitveil.data.cleaning.outcomes import BLANK
from traitveil.data.values import class_key
from traitveil.errors import InputError, listing

Rule: TypeAlias = Literal["pair", "same"] | Mapping[tuple[str, str], str | None]
"""`pair` makes a class of each pair of values, `same` says whether they agree, and a mapping gives each its class."""

# A profile says `Male` for gender but `Men` for whom its owner is interested in.
_SYNONYMS = {"man": "male", "men": "male", "m": "male", "woman": "female", "women": "female", "f": "female"}


def derived_classes(first: pl.Series, second: pl.Series, rule: Rule = "pair") -> pl.DataFrame:
    """For each person, their class (`value`), or the `reason` why they have none."""
    people = pl.DataFrame({"first": first, "second": second}).cast(pl.String)
    pairs = people.drop_nulls().unique().sort("first", "second").rows()
    if rule == "pair":
        classes: list[str | None] = [f"{one} & {other}" for one, other in pairs]
    elif rule == "same":
        classes = _same_or_different(pairs, first.name, second.name)
    else:
        mapping = {(class_key(one), class_key(other)): name for (one, other), name in rule.items()}
        classes = [mapping.get((class_key(one), class_key(other))) for one, other in pairs]
    rows = [(*pair, name) for pair, name in zip(pairs, classes, strict=True)]
    known = pl.DataFrame(rows, dict.fromkeys(("first", "second", "value"), pl.String), orient="row")
    typed = pl.concat_str("first", "second", separator=" & ")
    reason = pl.when(typed.is_null()).then(pl.lit(BLANK)).when(pl.col("value").is_null()).then(pl.lit("no rule for it"))
    found = people.join(known, on=["first", "second"], how="left", maintain_order="left")
    return found.select(typed=typed, value="value", reason=reason)


def _same_or_different(pairs: list[tuple[str, str]], first: str, second: str) -> list[str | None]:
    """A second value that the first column never has, such as `Men and Women`, is neither."""
    keys = [[_SYNONYMS.get(key := class_key(value), key) for value in pair] for pair in pairs]
    comparable = {one for one, _ in keys}
    if comparable.intersection(_SYNONYMS.values()):
        comparable.update(_SYNONYMS.values())
    if pairs and comparable.isdisjoint(other for _, other in keys):
        raise InputError(
            f"{first!r} and {second!r} share no value (one pair is {listing(pairs[0])}); give the rule as a file"
        )
    return [None if other not in comparable else "same" if one == other else "different" for one, other in keys]
