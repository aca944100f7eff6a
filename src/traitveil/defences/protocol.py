"""What every defence is: a function from a problem to edited signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from traitveil.data.signals import Signals
from traitveil.data.traits import Trait


@dataclass(frozen=True, eq=False)
class Problem:
    signals: Signals
    traits: Sequence[Trait]
    rng: np.random.Generator
    budget: float
    """The largest share of each table's entries that may change."""
    ratio: float | None = None
    """A published method's own parameter. If given, it sets the size of the edit in place of `budget`."""
    must_show: Signals | None = None
    """Entries that may not be hidden: locked items, and what an earlier release showed."""
    must_hide: Signals | None = None
    """Entries that an earlier release hid. They count towards the budget."""
    locked_items: np.ndarray | None = None
    """A mask of the items that may be neither hidden nor added."""
    editors: np.ndarray | None = None
    """For a method that takes a ratio: a mask of the people who make their edits. By default, everyone does."""


@dataclass(frozen=True)
class Defence:
    edit: Callable[[Problem], Signals]
    description: str
    needs: tuple[str, ...] = ()
    """The tables that it cannot work without."""
    takes_ratio: bool = False
    invents: bool = False
    """Whether it adds entries."""
