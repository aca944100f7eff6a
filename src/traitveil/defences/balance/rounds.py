"""The loop: probes and critics learn from a sample and from sums, then every block presses on its entries."""

import logging
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from traitveil.blocks import Blocks, LocalBlocks
from traitveil.data.signals import Signals
from traitveil.data.sparse import column_counts
from traitveil.defences.balance.block import Block, Orders, start_block
from traitveil.defences.balance.probe import Evidence, Secret
from traitveil.defences.balance.sheet import Sheet, joined
from traitveil.defences.balance.splitting import deal, part_of, reunited
from traitveil.defences.balance.state import SAMPLE, Lens, State, unedited
from traitveil.defences.balance.watch import LEAST_GROUP, Watch
from traitveil.defences.protocol import Problem

logger = logging.getLogger(__name__)

ROUNDS = 36
_STEP, _LAST_STEP = 0.18, 0.15
_RIDGES = (0.6, 0.08)
_RAMP = 0.35
_SETTLED = 0.05
_SIGNIFICANT = 3.3
_LEAST_CLASS, _MOST_CLASSES = 10, 60
_OWN_WATCH_SHARE = 0.2
_SAMPLE_ENTRIES = 1_500_000


def balance(problem: Problem) -> Signals:
    shares, generators, rng = deal(problem)
    if len(shares) == 1:
        return _balance_whole(replace(problem, rng=rng))
    parts = [part_of(problem, people, each) for people, each in zip(shares, generators, strict=True)]
    return reunited(balance_blocks(LocalBlocks(parts), rng).gather(lambda signals: signals), shares)


def balance_blocks(problems: Blocks[Problem], rng: np.random.Generator) -> Blocks[Signals]:
    """Each problem has the footprints of a random share of the people, over all items, and its own generator."""
    return problems.map(_balance_whole) if len(problems) == 1 else _Run(problems, rng).result()


def _balance_whole(problem: Problem) -> Signals:
    rng = np.random.default_rng(deepcopy(problem.rng).integers(2**63))
    return _Run(LocalBlocks([problem]), rng).result().gather(lambda signals: signals)[0]


class _Run:
    def __init__(self, problems: Blocks[Problem], rng: np.random.Generator) -> None:
        self._rng, self._whole = rng, len(problems) == 1
        sizes = problems.gather(_class_sizes)
        maps = [_watched_classes(np.sum(each, axis=0)) for each in zip(*sizes, strict=True)]
        class_maps = {trait: watched for trait, watched in enumerate(maps) if watched is not None}
        self._traits = len(class_maps)
        self._blocks = problems.map(start_block, class_maps)
        self._people, self._entries, settled = self._blocks.total(_sizes)
        if settled and not self._whole:
            self._blocks = self._blocks.map(_with_fair_budget, settled / self._entries)

    def result(self) -> Blocks[Signals]:
        if self._traits and self._blocks.total(lambda block: block.budget):
            self._press()
        return self._blocks.map(Block.result)

    def _sample(self) -> tuple[Sheet, np.ndarray]:
        if self._whole:
            return self._blocks.gather(lambda block: (block.sheet, block.live))[0]
        share = min(1, SAMPLE / self._people, _SAMPLE_ENTRIES / self._entries)
        sheets, lives = zip(*self._blocks.gather(Block.excerpt, share, self._rng.random()), strict=True)
        sheet, origin = joined(sheets, self._rng.permutation(sum(len(each.tickets) for each in sheets)))
        return sheet, np.concatenate(lives)[origin]

    def _tallies(self, watches: list[Watch], sample: Sheet, *, edited: bool) -> list[np.ndarray]:
        widths = [watch.secret.judged(sample).shape[1] + 2 for watch in watches]
        return np.hsplit(self._blocks.total(Block.tallies, watches, edited), np.cumsum(widths)[:-1])

    def _watches(self, lens: Lens) -> list[Watch]:
        friends, watches = self._blocks.gather(lambda block: block.friends)[0], []
        for trait in range(self._traits):
            sample = self._sample()[0]
            watch = Watch(Secret(trait), sample, self._rng, whole=self._whole, friends=friends)
            watches.append(watch)
            unknown = ~sample.known[trait]
            if self._blocks.total(lambda block, index: int((~block.sheet.known[index]).sum()), trait):
                state = unedited(sample, lens)
                (tally,) = self._tallies([watch], sample, edited=False)
                watch.learn(Evidence(0, state, partial(unedited, sample, lens), tally, tally))
                watch.calibrate(state)
                self._blocks = self._blocks.map(Block.with_likely_shares, lens, watch)
            if unknown.mean() >= _OWN_WATCH_SHARE and unknown.sum() >= LEAST_GROUP:
                # An attacker may know just the classes that we do not, and learn from those people.
                watches.append(Watch(Secret(trait, False), sample, self._rng, whole=self._whole, friends=friends))
        return watches

    def _press(self) -> None:
        sample = self._sample()[0]
        lens = Lens(sample, self._blocks.total(lambda block: column_counts(block.sheet.rows)), self._people, self._rng)
        watches = self._watches(lens)
        original_tallies = self._tallies(watches, sample, edited=False)
        original = lru_cache(1)(unedited)
        for number, ridge in enumerate(np.geomspace(*_RIDGES, ROUNDS)):
            sample, live = self._sample()
            logger.info(
                "Balancing the classes: round %d of %d, %.1f%% hidden", number + 1, ROUNDS, 100 - 100 * live.mean()
            )
            state, tallies = State(sample, lens, live), self._tallies(watches, sample, edited=True)
            for watch, *both in zip(watches, tallies, original_tallies, strict=True):
                watch.learn(Evidence(number, state, partial(original, sample, lens), *both))
            separation, significance = np.max([watch.criticise(state, ridge) for watch in watches], axis=0)
            logger.debug("The classes are %.3f standard deviations apart", separation)
            if number == 0 and significance < _SIGNIFICANT:
                return
            progress = (number + 1) / ROUNDS
            force, step = min(1, separation / _SETTLED), _STEP * np.interp(progress, [0.5, 1], [1, _LAST_STEP])
            orders = Orders(lens, watches, force, step, min(1, progress / _RAMP), state if self._whole else None)
            self._blocks = self._blocks.map(Block.pressed, orders)
            state.forget()


def _class_sizes(problem: Problem) -> list[np.ndarray]:
    visible = problem.signals.lengths > 0
    return [np.bincount(trait.labels[visible & trait.known], minlength=len(trait.classes)) for trait in problem.traits]


def _watched_classes(sizes: np.ndarray) -> np.ndarray | None:
    """The large classes in order, then one for all the rest. None if there is nothing to learn from."""
    large = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    large = np.sort(large[sizes[large] >= _LEAST_CLASS])
    if len(large) < 2:
        return None
    watched = np.full(len(sizes), len(large) if sizes[large].sum() < sizes.sum() else 0)
    watched[large] = np.arange(len(large))
    return watched


def _sizes(block: Block) -> np.ndarray:
    return np.array([len(block.sheet.tickets), block.entries.count, block.hidden.sum()])


def _with_fair_budget(block: Block, settled_share: float) -> Block:
    """What earlier releases hid may lie unevenly; each block gets the same share of its other entries."""
    own, free_share = block.hidden.mean(), max(block.budget - settled_share, 0) / max(1 - settled_share, 1e-9)
    return replace(block, budget=own + free_share * (1 - own))
