"""One block of people being balanced. Every step makes a new block, so that a lost one can be made again."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from traitveil.attacks.linear import one_hot
from traitveil.data.signals import Signals
from traitveil.data.sparse import select_entries
from traitveil.defences.balance.sheet import Sheet, entry_origins
from traitveil.defences.balance.state import Lens, Slopes, State, unedited
from traitveil.defences.balance.watch import Watch
from traitveil.defences.entries import Entries
from traitveil.defences.protocol import Problem

_MOMENTUM = 0.7
_CLIP = 4
_FADE = 0.06
_FLOOR = 0.1


@dataclass(frozen=True, eq=False)
class Orders:
    """What every block needs for one round."""

    lens: Lens
    watches: Sequence[Watch]
    force: float
    step: float
    allowance: float
    """The share of the budget that may be in use."""
    state: State | None
    """With one block: its state, which has been read already."""


@dataclass(frozen=True, eq=False)
class Block:
    sheet: Sheet
    entries: Entries
    behind: np.ndarray
    """The entry behind each stored value of the sheet."""
    friends: np.ndarray | None
    budget: float
    reluctance: np.ndarray
    """Drawn once for each entry, so that a pressure of d hides it with chance about 1 − exp(−d)."""
    pressure: np.ndarray
    velocity: np.ndarray
    hidden: np.ndarray

    @property
    def live(self) -> np.ndarray:
        return ~self.hidden.take(self.behind)

    def excerpt(self, share: float, start: float) -> tuple[Sheet, np.ndarray]:
        """A run of this share of the people, and which of their entries are shown."""
        people = len(self.sheet.tickets)
        size = int(np.ceil(share * people))
        first = min(max(int(start * (people + size)) - size, 0), people - size)
        run = slice(first, first + size)
        return self.sheet.run(run), ~self.hidden[self.behind[self.sheet.entries_of(run)]]

    def tallies(self, watches: Sequence[Watch], edited: bool) -> np.ndarray:
        """The watches' tallies side by side."""
        shown = select_entries(self.sheet.rows, self.live) if edited else self.sheet.rows
        return np.hstack([watch.items.tally(self.sheet, shown) for watch in watches])

    def with_likely_shares(self, lens: Lens, watch: Watch) -> "Block":
        shares = list(self.sheet.shares)
        shares[watch.secret.trait] = watch.likely_shares(unedited(self.sheet, lens))
        return replace(self, sheet=replace(self.sheet, shares=shares))

    def pressed(self, orders: Orders) -> "Block":
        """Press on each entry as far as it helps the critics, and hide those under most pressure."""
        state, slopes = orders.state or State(self.sheet, orders.lens, self.live), Slopes()
        for watch in orders.watches:
            slopes.add(watch.slopes(state))
        state.forget()
        push = np.bincount(self.behind, slopes.per_entry(state), self.entries.count).astype(np.float32)
        push /= np.quantile(np.abs(push[:: 1 + len(push) // 50_000]), 0.75) + np.float32(1e-12)
        velocity = np.clip(push, -_CLIP, _CLIP, out=push)
        velocity *= np.float32((1 - _MOMENTUM) * orders.force)
        velocity += np.float32(_MOMENTUM) * self.velocity
        # Pressure fades, so an entry that only noise hid comes back.
        pressure = self.pressure * np.float32(1 - _FADE * orders.step) + velocity * np.float32(orders.step)
        hidden = self.entries.most_urgent(pressure - self.reluctance, self.budget * orders.allowance, _FLOOR)
        return replace(self, pressure=pressure, velocity=velocity, hidden=hidden)

    def result(self) -> Signals:
        return self.entries.without(self.hidden)


def start_block(problem: Problem, class_maps: dict[int, np.ndarray]) -> Block:
    """`class_maps` has, for each trait that is watched, the watched class of each of its classes."""
    signals, entries = problem.signals, Entries(problem)
    rng = deepcopy(problem.rng)
    people = rng.permutation(np.flatnonzero(signals.lengths))
    origin = entry_origins(signals.rows, people)
    known = [problem.traits[trait].known[people] for trait in class_maps]
    shares = [
        one_hot(np.where(is_known, watched[problem.traits[trait].labels[people]], -1), watched.max() + 1)
        for is_known, (trait, watched) in zip(known, class_maps.items(), strict=True)
    ]
    details = None if signals.details is None else signals.details[origin]
    sheet = Sheet(signals.rows[people], rng.integers(2**32, size=len(people), dtype=np.uint32), known, shares, details)
    still = np.zeros(entries.count, np.float32)
    reluctance = rng.standard_exponential(entries.count, np.float32)
    friends = None if signals.graph is None else _friends(signals, people)
    behind = entries.of_rows[origin]
    return Block(sheet, entries, behind, friends, problem.budget, reluctance, still, still, entries.must_hide)


def _friends(signals: Signals, people: np.ndarray) -> np.ndarray:
    places = np.full(signals.people_count, -1)
    places[people] = np.arange(len(people))
    blocks = signals.blocks.items()
    return np.concatenate([np.full(block.shape[1], -1) if kind == "footprints" else places for kind, block in blocks])
