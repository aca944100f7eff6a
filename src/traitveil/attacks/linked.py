"""What a linked attacker sees: some of a person's original entries, and how the release differs from them."""

import numpy as np

from traitveil.data.signals import Signals
from traitveil.data.sparse import select_entries

KNOWN_SHARE = 0.2


def linked_signals(before: Signals, after: Signals, rng: np.random.Generator) -> tuple[Signals, Signals]:
    """The known entries that are missing from the release, and the release with those put back."""
    known = select_entries(before.rows, rng.random(before.rows.nnz, np.float32) < KNOWN_SHARE)
    missing = (known > after.rows).astype(np.float32)
    return Signals(missing), Signals(after.rows + missing)
