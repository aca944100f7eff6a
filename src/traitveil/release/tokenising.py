"""Replace a column's values by secret tokens, after flipping some of them."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import entr

from traitveil.data.ego import SEVERAL
from traitveil.data.sparse import binary_matrix
from traitveil.errors import InputError
from traitveil.release.columns import Column


@dataclass(frozen=True, eq=False)
class Tokenised:
    column: Column
    """Over the tokens, in sorted order."""
    meanings: tuple[str, ...]
    """The secret: what each token stands for."""

    def cells(self) -> pl.Series:
        people, held = self.column.members.nonzero()
        pairs = pl.DataFrame({"person": people, "token": pl.Series(self.column.values).gather(held)})
        cells = pairs.group_by("person").agg(pl.col("token").sort().str.join(SEVERAL)).sort("person")
        nobody = pl.repeat(None, len(self.column.known), dtype=pl.String, eager=True)
        return nobody.scatter(cells["person"], cells["token"]).rename(self.column.name)


def pure_noise(value_count: int) -> float:
    """The flip rate at which a token no longer depends on the value."""
    return 1 - 1 / value_count


def check_flip(flip: float, column: Column) -> None:
    if len(column.values) < 2:
        raise InputError(f"{column.name!r} needs at least two values to be tokenised; it has {len(column.values)}")
    most = pure_noise(len(column.values))
    if not 0 <= flip <= most + 1e-9:
        raise InputError(
            f"the flip rate must be from 0 to {math.floor(most * 1e4) / 1e4:g}, at which the {len(column.values):,} "
            f"values of {column.name!r} are pure noise; more would give them away again, and {flip:g} was given"
        )


def tokenise_column(column: Column, flip: float, rng: np.random.Generator) -> Tokenised:
    """Each value becomes, with probability `flip`, any one of the others; then every value gets a random token."""
    check_flip(flip, column)
    count = len(column.values)
    people, held = column.members.nonzero()
    held = np.where(rng.random(len(held)) < flip, (held + rng.integers(1, count, len(held))) % count, held)
    # A letter first, so that no spreadsheet takes a token for a number.
    tokens = tuple(f"t{number:010x}" for number in np.sort(rng.choice(16**10, count, replace=False)))
    token_of = rng.permutation(count)
    members = binary_matrix(people, token_of[held], column.members.shape)
    return Tokenised(Column(column.name, tokens, members), tuple(column.values[i] for i in np.argsort(token_of)))


def information_kept(column: Column, flip: float) -> float:
    """The mutual information of token and value, as a share of the value's entropy."""
    shares, stray = column.sizes / column.sizes.sum(), flip / (len(column.values) - 1)
    noise = entr([1 - flip, flip]).sum() + flip * np.log(len(shares) - 1)
    return float(np.clip((entr(shares * (1 - flip) + (1 - shares) * stray).sum() - noise) / entr(shares).sum(), 0, 1))


def contrast_kept(value_count: int, flip: float) -> float:
    """How much of a difference in a value's share between two groups survives the flips."""
    return max(1 - flip / pure_noise(value_count), 0.0)


def epsilon(value_count: int, flip: float) -> float | None:
    """The ε of randomised response for one value; None without noise, when there is no bound."""
    return max(math.log((1 - flip) * (value_count - 1) / flip), 0.0) if flip else None
