"""What a probe is: a stand-in attacker that also says how each entry moves its scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from traitveil.defences.balance.sheet import Slopes, State

# A retrained score moves twice: through the person's own row, and through what that row teaches about others.
RETRAINED_GAIN = np.float32(2)


@dataclass(frozen=True, eq=False)
class Secret:
    """One trait, as some of the sheet's people teach it to the probes."""

    shares: np.ndarray
    """People by classes: one-hot where the class is known, else its probability."""
    teachers: np.ndarray
    """A mask of the people that probes learn from."""

    @cached_property
    def judged(self) -> np.ndarray:
        """People by judged classes. With two classes, one mirrors the other."""
        return self.shares[:, 1:] if self.shares.shape[1] == 2 else self.shares

    @cached_property
    def prior(self) -> np.ndarray:
        return self.judged[self.teachers].mean(axis=0).clip(1e-4, 1 - 1e-4)

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        """How far each teacher's class is from the weighted average, times the weight; zero for the others."""
        weights = (weights * self.teachers).astype(np.float32)
        return np.ascontiguousarray((self.judged - weights @ self.judged / weights.sum()) * weights[:, None])


@dataclass(frozen=True, eq=False)
class Reading:
    scores: np.ndarray
    """People by scores by judged classes. No one's score uses their own label."""
    slopes: Callable[[np.ndarray], Slopes]
    """From slopes with respect to `scores`."""


class Probe(Protocol):
    def read(self, state: State) -> Reading: ...
