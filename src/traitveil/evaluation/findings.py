"""Turn attackers' scores into leakage figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from traitveil.attacks.metrics import auc, pearson, roc_curve, top_share_hits
from traitveil.evaluation.leakage import CHANCE, Leakage, estimate_leakage, folded_mean
from traitveil.evaluation.trial import Attack, Scores, Trial

RARE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Findings:
    trial: Trial
    scores: Scores

    @cached_property
    def _headline(self) -> list[np.ndarray]:
        return [self.trial.cohort.headline[test] for test in self.trial.tests]

    @cached_property
    def areas(self) -> dict[Attack, np.ndarray]:
        """Each attack's AUC for each judged class, on the headline people."""
        return self._areas(self._headline)

    @cached_property
    def leakage(self) -> Leakage | None:
        """None if there are too few people to attack."""
        return self._estimate(self.areas, self._headline)

    @property
    def short_row_leakage(self) -> Leakage | None:
        short = [~chosen for chosen in self._headline]
        return self._estimate(self._areas(short), short)

    @cached_property
    def by_attack(self) -> dict[Attack, float]:
        return {attack: folded_mean(areas) for attack, areas in self.areas.items()}

    @cached_property
    def best(self) -> Attack:
        return max(self.areas, key=lambda attack: folded_mean(self.areas[attack]))

    @property
    def best_by_way(self) -> dict[str, Attack]:
        ranked = sorted(self.areas, key=self.by_attack.__getitem__)
        return {attack.way: attack for attack in self.areas} | {attack.way: attack for attack in ranked}

    @property
    def best_scores(self) -> np.ndarray:
        """The tested people by all classes: the best attack's scores, turned the right way round."""
        scores = np.vstack(self.scores[self.best]) * np.where(self.areas[self.best] < CHANCE, -1, 1)
        if scores.shape[1] > 1:
            return scores
        return scores * np.where(np.arange(2) == self.trial.cohort.judged_classes, 1, -1)

    @property
    def by_class(self) -> dict[str, float]:
        """The best attack's leakage for each judged class."""
        names = [self.trial.cohort.classes[index] for index in self.trial.cohort.judged_classes]
        return dict(zip(names, (CHANCE + np.abs(self.areas[self.best] - CHANCE)).tolist(), strict=True))

    def roc(self, attack: Attack) -> np.ndarray:
        """The attack's ROC curve, averaged over folds and classes."""
        classes = range(len(self.areas[attack]))
        return np.mean([roc_curve(*fold) for index in classes for fold in self._folds(attack, index)], axis=0)

    @property
    def rare_classes(self) -> dict[str, dict[str, float]]:
        """For each rare class, its share, and the best attack's precision and recall among the top 5% of scores."""
        rare = {}
        for index, name in enumerate(self.by_class):
            folds = self._folds(self.best, index)
            if (share := float(np.mean([members.mean() for members, _ in folds]))) < RARE_SHARE:
                precision, recall = np.mean([top_share_hits(*fold) for fold in folds], axis=0).tolist()
                rare[name] = {"share": share, "precision": precision, "recall": recall}
        return rare

    @property
    def pearson(self) -> float | None:
        """For a numeric trait, the largest correlation between the number and any attack's estimate of it."""
        cohort, numbers = self.trial.cohort, self.trial.trait.numbers
        if numbers is None:
            return None
        values = numbers[cohort.people]
        middles = np.array([np.median(values[cohort.labels == band]) for band in cohort.judged_classes])
        middles -= middles.mean() if len(middles) > 1 else np.mean(values)

        def correlation(attack: Attack) -> float:
            folds = zip(self.scores[attack], self.trial.tests, self._headline, strict=True)
            each = [pearson(np.tanh(scores[long] / 2) @ middles, values[test][long]) for scores, test, long in folds]
            return abs(float(np.mean([value or 0.0 for value in each])))

        return max(map(correlation, self.scores))

    def _folds(self, attack: Attack, index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's headline members and scores for a class, with the scores flipped if that does better."""
        sign = 1 if self.areas[attack][index] >= CHANCE else -1
        folds = zip(self.trial.members, self.scores[attack], self._headline, strict=True)
        return [(members[long, index], sign * scores[long, index]) for members, scores, long in folds]

    def _areas(self, chosen: list[np.ndarray]) -> dict[Attack, np.ndarray]:
        members = [fold[mask] for fold, mask in zip(self.trial.members, chosen, strict=True)]
        # Pooling folds would compare scores of different models, so each is measured alone.
        testable = np.all([fold.any(axis=0) & ~fold.all(axis=0) for fold in members], axis=0)
        if not members or not testable.all():
            return {}
        areas = {}
        for attack, scores in self.scores.items():
            folds = zip(members, scores, chosen, strict=True)
            mean = np.mean([list(map(auc, inside.T, score[mask].T)) for inside, score, mask in folds], axis=0)
            areas[attack] = np.maximum(mean, CHANCE) if attack.learns_direction else mean
        return areas

    def _estimate(self, areas: dict[Attack, np.ndarray], chosen: list[np.ndarray]) -> Leakage | None:
        if not areas:
            return None
        members = np.vstack([fold[mask] for fold, mask in zip(self.trial.members, chosen, strict=True)])
        return estimate_leakage(list(areas.values()), members.sum(axis=0), len(members), cross_validated=True)
