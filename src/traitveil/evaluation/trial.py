"""Run a panel of attackers on one trait, each scored on people that it never trained on."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from traitveil.attacks.combining import combine
from traitveil.attacks.linked import linked_signals
from traitveil.attacks.panel import DEFAULT_ATTACKERS, STACK, Panel
from traitveil.attacks.protocol import Attacker, Guesser, Lesson
from traitveil.blocks import batches
from traitveil.data.signals import Signals
from traitveil.data.spread.matrix import fetched_signals, in_batches, spread_part
from traitveil.data.traits import Trait
from traitveil.errors import InputError
from traitveil.evaluation.cohort import choose_cohort
from traitveil.parallel import thread_map

logger = logging.getLogger(__name__)

UNPROTECTED, FROZEN, RETRAINED, INFORMED, LINKED = "unprotected", "frozen", "retrained", "informed", "linked"


class Attack(NamedTuple):
    attacker: str
    way: str

    @property
    def learns_direction(self) -> bool:
        """A combiner has learned which way its inputs point, so a score below chance is only its own noise."""
        return self.attacker == STACK or self.way in (INFORMED, LINKED)


Scores: TypeAlias = dict[Attack, list[np.ndarray]]
"""For each attack and tested fold, that fold's people by judged classes: the log-odds of being in the class."""


class Trial:
    """The folds and the attackers' work on the unprotected data, shared by every protected version that is tried."""

    def __init__(self, before: Signals, trait: Trait, panel: Panel, rng: np.random.Generator) -> None:
        whole = [name for name, each in panel.attackers.items() if not (each.in_blocks or each.sample_size)]
        if whole and spread_part(before):
            raise InputError(f"the attacker {whole[0]!r} needs all rows in one process, so it cannot run on a cluster")
        self.before, self.trait, self.panel = before, trait, panel
        self.cohort = cohort = choose_cohort(trait, before.lengths, rng)
        self.tests = cohort.tests
        """Each tested fold's positions in the cohort."""
        self.members = [cohort.labels[test, None] == cohort.judged_classes for test in self.tests]
        self._seed = int(rng.integers(2**31))

    @cached_property
    def _frozen(self) -> dict[str, list[Guesser]]:
        return self._fit(self.before, dict(self.panel.attackers), "unprotected")

    @cached_property
    def unprotected(self) -> Scores:
        return self._stacked(self._guess(self._frozen, self.before, UNPROTECTED), UNPROTECTED)

    def retrained(self, after: Signals) -> Scores:
        guessers = self._fit(after, dict(self.panel.attackers), "protected")
        return self._stacked(self._guess(guessers, after, RETRAINED), RETRAINED)

    def against(self, after: Signals) -> Scores:
        """The frozen, retrained and informed scores on a protected version of the data."""
        frozen = self._stacked(self._guess(self._frozen, after, FROZEN), FROZEN)
        retrained = self.retrained(after)
        lengths = [np.log1p(after.lengths[self.cohort.people[test], None]) for test in self.tests]
        informed = {
            Attack(name, INFORMED): self._combine([scores, retrained[Attack(name, RETRAINED)], lengths], quadratic=True)
            for (name, _), scores in frozen.items()
        }
        return frozen | retrained | informed

    def linked(self, after: Signals, protected: Scores) -> Scores:
        """The scores of an attacker who also holds a part of each person's original entries."""
        strongest = STACK if self.panel.stacked else next(iter(self.panel.attackers))
        inputs = [protected[Attack(strongest, way)] for way in (FROZEN, RETRAINED)]
        for signals in linked_signals(self.before, after, np.random.default_rng(self._seed)):
            guessers = self._fit(signals, {LINKED: DEFAULT_ATTACKERS["tfidf-logistic"]}, LINKED)
            inputs += self._guess(guessers, signals, LINKED).values()
        return {Attack(strongest, LINKED): self._combine(inputs, quadratic=False)}

    def _fit(self, signals: Signals, attackers: dict[str, Attacker], stage: str) -> dict[str, list[Guesser]]:
        cohort = self.cohort
        everyone = Lesson(signals, cohort.people, cohort.labels, len(cohort.classes), self._seed)
        lessons = [everyone.part(cohort.folds != fold) for fold in range(len(self.tests))]

        def fit(job: tuple[str, Lesson]) -> Guesser:
            logger.info("Attacking the %s data for %s: %s", stage, self.trait.name, job[0])
            return attackers[job[0]].fit(job[1])

        fitted = iter(thread_map(fit, [(name, lesson) for name in attackers for lesson in lessons]))
        for lesson in lessons:
            lesson.forget_rows()
        return {name: [next(fitted) for _ in lessons] for name in attackers}

    def _guess(self, guessers: dict[str, list[Guesser]], signals: Signals, way: str) -> Scores:
        def log_odds(job: tuple[Guesser, tuple[Signals, np.ndarray]]) -> np.ndarray:
            guesses = job[0](*job[1])
            if guesses.shape[1] == 2:
                return (guesses - guesses[:, ::-1])[:, self.cohort.judged_classes]
            return guesses - np.log(np.maximum(-np.expm1(guesses), 1e-12))

        found: dict[str, list[list[np.ndarray]]] = {name: [[] for _ in self.tests] for name in guessers}
        # Friends' votes are looked up in the graph, which is whole in this process.
        by_graph = {name for name, each in self.panel.attackers.items() if "graph" in each.needs}
        for batch in self._batches(signals):
            pieces = [(fold, (signals, people), _at_hand(signals, people)) for fold, people in batch]
            cells = [(name, *piece) for name in guessers for piece in pieces]
            jobs = [(guessers[name][fold], whole if name in by_graph else near) for name, fold, whole, near in cells]
            for (name, fold, *_), score in zip(cells, thread_map(log_odds, jobs), strict=True):
                found[name][fold].append(score)
        return {Attack(name, way): list(map(np.vstack, folds)) for name, folds in found.items()}

    def _batches(self, signals: Signals) -> list[Sequence[tuple[int, np.ndarray]]]:
        """Folds and people in them, to score together. From a cluster, they come a bounded number at a time."""
        pieces = [(fold, some) for fold, test in enumerate(self.tests) for some in in_batches(self.cohort.people[test])]
        return batches(pieces, 2) if spread_part(signals) else [pieces]

    def _stacked(self, scores: Scores, way: str) -> Scores:
        if not self.panel.stacked:
            return scores
        return scores | {Attack(STACK, way): self._combine(list(scores.values()), quadratic=False)}

    def _combine(self, inputs: list[list[np.ndarray]], *, quadratic: bool) -> list[np.ndarray]:
        # Within one fold only: across folds, the scores already depend on each other's labels.
        def of_fold(fold: int) -> np.ndarray:
            return combine([scores[fold] for scores in inputs], self.members[fold], quadratic=quadratic)

        return thread_map(of_fold, range(len(self.tests)))


def _at_hand(signals: Signals, people: np.ndarray) -> tuple[Signals, np.ndarray]:
    return (fetched_signals(signals, people), np.arange(len(people))) if spread_part(signals) else (signals, people)
