"""What one source says about the meaning of each token."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Evidence:
    source: str
    weight: np.ndarray
    """Tokens by values: the log of how much likelier the data is if the token means the value than if it means none."""
    votes: np.ndarray | None = None
    """Tokens by values: how many of the token's holders this source alone would give the value."""

    def of_tokens(self, tokens: np.ndarray) -> "Evidence":
        return self._mapped(lambda table: table[tokens])

    def placed(self, places: np.ndarray, value_count: int) -> "Evidence":
        """Over a longer list of values; of the others it says nothing."""

        def widen(table: np.ndarray) -> np.ndarray:
            wide = np.zeros((len(table), value_count), table.dtype)
            wide[:, places] = table
            return wide

        return self._mapped(widen)

    def _mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Evidence":
        return Evidence(self.source, change(self.weight), None if self.votes is None else change(self.votes))


def doubted(weight: np.ndarray, chance: float) -> np.ndarray:
    """Allow for the chance that a source has nothing to do with this release."""
    return np.logaddexp(np.log(chance), np.log1p(-chance) + weight)
