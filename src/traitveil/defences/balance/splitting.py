"""Cut a large problem into blocks of people, and put the results together again."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from traitveil.data.signals import Signals
from traitveil.defences.balance.sheet import entry_origins
from traitveil.defences.protocol import Problem

BLOCK_ENTRIES = 1_000_000
WHOLE_ENTRIES = 3_000_000


def deal(problem: Problem) -> tuple[list[np.ndarray], list[np.random.Generator], np.random.Generator]:
    """Each block's people and generator, and the run's generator: the same on one machine and on a cluster."""
    (rng,) = problem.rng.spawn(1)
    shares = _random_shares(problem.signals, rng)
    return shares, rng.spawn(len(shares)) if len(shares) > 1 else [rng], rng


def _random_shares(signals: Signals, rng: np.random.Generator) -> list[np.ndarray]:
    """The people of each block. An edge is in two rows, so data with a graph stays whole."""
    if signals.graph is not None or signals.rows.nnz <= WHOLE_ENTRIES:
        return [np.arange(signals.people_count)]
    count = 2 * -(-signals.rows.nnz // (2 * BLOCK_ENTRIES))
    return [np.sort(part) for part in np.array_split(rng.permutation(signals.people_count), count)]


def part_of(problem: Problem, people: np.ndarray, rng: np.random.Generator) -> Problem:
    def rows_of(signals: Signals) -> Signals:
        details = None if signals.details is None else signals.details[entry_origins(signals.rows, people)]
        return Signals(signals.tables["footprints"][people], details=details)

    return replace(
        problem,
        signals=rows_of(problem.signals),
        traits=[replace(trait, labels=trait.labels[people], numbers=None) for trait in problem.traits],
        rng=rng,
        must_show=None if problem.must_show is None else rows_of(problem.must_show),
        must_hide=None if problem.must_hide is None else rows_of(problem.must_hide),
    )


def reunited(parts: list[Signals], shares: list[np.ndarray]) -> Signals:
    return Signals(sp.vstack([part.footprints for part in parts], format="csr")[np.argsort(np.concatenate(shares))])
