"""What every one of the thesis's studies is given, and how it fills its table."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from traitveil.attacks.protocol import Attacker
from traitveil.data.signals import Signals
from traitveil.data.traits import UNKNOWN, Trait
from traitveil.defences.methods import choose_defence
from traitveil.defences.protocol import Problem
from traitveil.errors import InputError
from traitveil.evaluation.cost import edit_cost
from traitveil.studies.thesis.ten_folds import Row, TenFolds, Version

logger = logging.getLogger(__name__)


def one_against_the_rest(trait: Trait, value: object) -> Trait:
    """The named class comes second."""
    chosen = trait.class_of(value)
    rest = trait.classes[1 - chosen] if len(trait.classes) == 2 else f"not {trait.classes[chosen]}"
    labels = np.where(trait.known, trait.labels == chosen, UNKNOWN).astype(np.int32)
    return Trait(trait.name, (rest, trait.classes[chosen]), labels)


@dataclass(frozen=True)
class Plan:
    learners: Sequence[str]
    methods: Sequence[str]
    ratios: Sequence[float]
    positive: int | None
    all_folds: bool
    seed: int
    groups: dict[str, Row] = field(default_factory=dict)
    """Who was tested in each part of the study so far, or why nobody could be."""
    rows: list[Row] = field(default_factory=list)

    def rng(self, purpose: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def versions(self, before: Signals, trait: Trait, methods: Sequence[str] = ()) -> Iterator[Version]:
        """One at a time, to spare memory. A method with no ratio of its own takes the ratio as its budget."""
        for method in methods or self.methods:
            for ratio in self.ratios:
                logger.info("Obfuscating with %s at %g", method, ratio)
                try:
                    defence = choose_defence(method, list(before.tables))
                except InputError as error:
                    yield Version(method, ratio, skipped=str(error))
                    continue
                own = ratio if defence.takes_ratio else None
                after = defence.edit(Problem(before, [trait], self.rng(1), min(ratio, 1), own))
                cost = edit_cost(before, after)
                yield Version(method, ratio, after, cost["removed"] + cost["added"])

    def run(
        self,
        group: str,
        before: Signals,
        trait: Trait,
        attackers: Mapping[str, Attacker],
        eligible: np.ndarray,
        versions: Iterable[Version] | None = None,
        folds: np.ndarray | None = None,
    ) -> None:
        """Add a group of rows to the table."""
        try:
            trial = TenFolds(
                before,
                trait,
                attackers,
                eligible,
                self.rng(),
                positive=self.positive,
                all_folds=self.all_folds,
                folds=folds,
            )
        except InputError as error:
            self.groups[group] = {"skipped": str(error)}
            return
        self.groups[group] = trial.summary | {"skipped": None}
        self.rows.extend({"group": group} | row for row in trial.rows(versions or self.versions(before, trait)))
