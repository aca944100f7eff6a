"""Who is judged, who is left out and why, and how they are split into folds."""

from dataclasses import dataclass

import numpy as np

from traitveil.attacks.protocol import FOLDS, LONG_ROW
from traitveil.data.traits import Trait

_ENOUGH_SCORED = 20_000
_MOST_OF_A_FOLD = 50_000
# The least row length and class size, tried in this order until two classes qualify.
_STANDARDS = ((LONG_ROW, 30), (1, 30), (1, 2 * FOLDS))


@dataclass(frozen=True, eq=False)
class Cohort:
    """The people with a known class and something to show, in random order."""

    people: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    """Empty if there are too few people to attack."""
    headline: np.ndarray
    """Which of them have at least `least_entries`."""
    least_entries: int
    folds: np.ndarray
    left_out: dict[str, int]

    @property
    def tests(self) -> list[np.ndarray]:
        """The positions of each fold's tested people: everyone, or in large data as many as pin the result down."""
        if not self.classes:
            return []
        smallest = np.bincount(self.labels[self.headline]).min()
        needed = max(_ENOUGH_SCORED / self.headline.sum(), _ENOUGH_SCORED / 10 / smallest)
        most = max(_MOST_OF_A_FOLD, int(np.ceil(needed * len(self.people))))
        return [np.flatnonzero(self.folds == fold)[:most] for fold in range(min(FOLDS, int(np.ceil(FOLDS * needed))))]

    @property
    def judged_classes(self) -> np.ndarray:
        """With two classes, one mirrors the other: the rarer one is judged."""
        if len(self.classes) > 2:
            return np.arange(len(self.classes))
        return np.argmin(np.bincount(self.labels[self.headline]), keepdims=True)


def choose_cohort(trait: Trait, lengths: np.ndarray, rng: np.random.Generator) -> Cohort:
    visible = trait.known & (lengths > 0)
    for least_entries, least_class in _STANDARDS:
        sizes = np.bincount(trait.labels[visible & (lengths >= least_entries)], minlength=len(trait.classes))
        kept = np.flatnonzero(sizes >= least_class)
        if len(kept) >= 2 and sizes[kept].sum() >= 0.05 * visible.sum():
            break
    else:
        kept = kept if len(kept) >= 2 else kept[:0]
    people = rng.permutation(np.flatnonzero(visible & np.isin(trait.labels, kept)))
    labels, headline = np.searchsorted(kept, trait.labels[people]), lengths[people] >= least_entries
    folds = np.empty(len(people), int)
    folds[np.lexsort((labels, headline))] = np.arange(len(people)) % FOLDS
    left_out = {
        "trait unknown": int((~trait.known).sum()),
        "no entries": int(trait.known.sum() - visible.sum()),
        f"in a class too small to test (under {least_class} people)": int(visible.sum()) - len(people),
    }
    classes = tuple(trait.classes[index] for index in kept)
    return Cohort(people, labels, classes, headline, least_entries, folds, {k: n for k, n in left_out.items() if n})
