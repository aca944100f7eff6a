"""Tell quantities, such as ages, from codes that only look like numbers, such as dormitories."""

import re

import numpy as np
import polars as pl

from traitveil.data.values import parse_numbers

FEW_VALUES = 12
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "postal", "fips"}
_QUANTITY_WORDS = {"age", "days", "years", "income", "salary", "count", "score", "amount", "height", "weight"}


def mostly_numbers(text: pl.Series) -> bool:
    """Whether there are too many values to be plainly classes, and nine in ten are numbers."""
    known = text.drop_nulls()
    if known.n_unique() <= FEW_VALUES or known.str.contains(r"^[\d\s.,'’+\-−eE]+$").sum() < 0.9 * len(known):
        return False
    return parse_numbers(known).count() >= 0.9 * len(known)


def is_quantity(text: pl.Series) -> bool:
    """Judge a column that is `mostly_numbers` by its name if that tells, else by how its values are spread."""
    words = set(re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", text.name).lower()))
    if words & _CODE_WORDS or text.str.contains(r"^0\d+$").any():
        return False
    values, counts = np.unique(parse_numbers(text).drop_nulls().to_numpy(), return_counts=True)
    if words & _QUANTITY_WORDS or (values % 1).any() or np.abs(values).max() > 2**53:
        return True
    commonest = np.argsort(-counts, kind="stable")[:FEW_VALUES]
    if len(values) <= 4 * FEW_VALUES and counts[commonest].sum() >= 0.98 * counts.sum():
        return False  # a few classes and some strays, as with year of graduation
    return (
        _are_round(values[commonest]) or _are_round(values[counts > 1]) or _is_smooth(values.astype(np.int64), counts)
    )


def _are_round(values: np.ndarray) -> bool:
    """People round amounts, whereas one code in five ends in 0 or 5. Allows four standard errors."""
    return bool((values % 5 == 0).sum() > 0.2 * len(values) + 4 * np.sqrt(0.16 * len(values)))


def _is_smooth(values: np.ndarray, counts: np.ndarray) -> bool:
    """Two people are as likely to be one step apart in a quantity as to be equal in it. Codes are more often equal."""
    counts = np.minimum(counts, np.sort(counts)[-2]).astype(np.float64)  # one spike, as at zero, is no evidence
    gaps = np.diff(values)
    next_to = gaps == np.gcd.reduce(gaps)
    equal, adjacent = (counts * (counts - 1)).sum(), (counts[1:] * counts[:-1])[next_to].sum()
    if adjacent >= 0.85 * equal or equal - adjacent < 3 * np.sqrt(2 * equal + adjacent):
        return True
    # Counts with a long tail fall steeply, but from a single peak.
    climbs = np.maximum(counts - np.concatenate([[0], np.where(next_to, counts[:-1], 0)]) - 2 * np.sqrt(counts), 0)
    return bool(0.5 * counts.max() < climbs.sum() < 1.1 * counts.max() and np.argmax(counts) < 3)
