"""A trait as classes that an attacker can guess."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from traitveil.errors import InputError, listing

UNKNOWN = -1
BANDS = 4
_MOST_VALUES_AS_CLASSES = 12


@dataclass(frozen=True, eq=False)
class Trait:
    name: str
    classes: tuple[str, ...]
    labels: np.ndarray
    """Each person's position in `classes`, or UNKNOWN."""
    numbers: np.ndarray | None = None
    """For a numeric trait, each person's value (NaN if unknown); `classes` are then its quantile bands."""

    @property
    def known(self) -> np.ndarray:
        return self.labels != UNKNOWN

    def class_of(self, value: object) -> int:
        """The position of a class, named in any letter case."""
        folded = [name.casefold() for name in self.classes]
        if (wanted := str(value).strip().casefold()) not in folded:
            raise InputError(f"{self.name!r} has no value {str(value)!r}; it has {listing(self.classes)}")
        return folded.index(wanted)

    def masked(self, hidden: np.ndarray) -> "Trait":
        """The trait with these people's values made unknown."""
        numbers = None if self.numbers is None else np.where(hidden, np.nan, self.numbers)
        return replace(self, labels=np.where(hidden, UNKNOWN, self.labels), numbers=numbers)


def trait_from_values(name: str, values: pl.Series, *, numeric: bool | None = None) -> Trait:
    """Make a trait from one value per person, null where unknown. `numeric=None` decides from the values."""
    text = values.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    all_numbers = numbers.is_finite().sum() == text.count()
    if numeric and not all_numbers:
        odd = text.filter(text.is_not_null() & ~numbers.is_finite().fill_null(False))
        raise InputError(f"{name!r} is not a number for everyone: it has {listing(odd.unique().sort(), 3)}")
    if numeric is None:
        numeric = all_numbers and _is_quantity(numbers.drop_nulls().to_numpy())
    trait = _banded(name, numbers.to_numpy()) if numeric and text.count() else _as_classes(name, text)
    if len(trait.classes) < 2:
        found = f"only {listing(trait.classes)}" if trait.classes else "no known value"
        raise InputError(f"{name!r} has {found}; a trait needs at least two classes")
    return trait


def _is_quantity(numbers: np.ndarray) -> bool:
    """Tell ages from dormitory codes: neighbouring values of a quantity are about equally common."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= _MOST_VALUES_AS_CLASSES:
        return False
    if (values % 1).any() or np.median(np.diff(values)) > 1:
        return True
    gaps, totals = np.abs(np.diff(counts)), counts[1:] + counts[:-1]
    jumps = gaps > np.maximum(2 * np.sqrt(totals), 0.25 * totals)
    return bool(np.average(jumps, weights=totals) < 0.3)


def _as_classes(name: str, text: pl.Series) -> Trait:
    classes = text.drop_nulls().unique().sort()
    labels = text.cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(UNKNOWN)
    return Trait(name, tuple(classes), labels.to_numpy())


def _banded(name: str, numbers: np.ndarray) -> Trait:
    known = np.isfinite(numbers)
    tops = np.unique(np.quantile(numbers[known], np.linspace(0, 1, BANDS + 1)[1:], method="inverted_cdf"))
    labels = np.where(known, np.searchsorted(tops, numbers), UNKNOWN).astype(np.int32)
    classes = tuple(f"{numbers[labels == band].min():.10g} to {top:.10g}" for band, top in enumerate(tops))
    return Trait(name, classes, labels, numbers)
