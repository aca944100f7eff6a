"""Everything that the attackers found about one trait, before and after an edit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from traitveil.data.ids import Vocabulary
from traitveil.data.signals import Signals
from traitveil.evaluation.findings import Findings
from traitveil.evaluation.leakage import Leakage, Verdict
from traitveil.evaluation.trial import Trial

_SEVERITY = {"no-leak-found": 0, "inconclusive": 1, "leaks": 2}
_LEAST_GROWTH = 0.01


@dataclass(frozen=True, eq=False)
class Assessment:
    unprotected: Findings
    protected: Findings | None = None
    linked: Findings | None = None

    @property
    def leakage(self) -> Leakage | None:
        """Of the version that the verdict is about."""
        return (self.protected or self.unprotected).leakage

    @property
    def verdict(self) -> Verdict:
        return self.leakage.verdict if self.leakage else "inconclusive"

    @property
    def severity(self) -> tuple[int, float]:
        return _SEVERITY[self.verdict], self.leakage.value if self.leakage else 0.0

    @property
    def backfired(self) -> bool:
        """Whether the edit made the leak larger than the noise of measuring it."""
        old, new = self.unprotected.leakage, self.leakage
        if old is None or new is None or new.verdict != "leaks":
            return False
        return new.value > max(old.interval[1], old.value + _LEAST_GROWTH)

    def summary(self) -> dict[str, Any]:
        trial = self.unprotected.trial
        cohort, versions = trial.cohort, {"unprotected": self.unprotected, "protected": self.protected}
        leakage: dict[str, Any] = {}
        for name, findings in (versions | {"linked": self.linked}).items():
            found = findings.leakage if findings else None
            leakage |= {name: found and found.value, f"{name}_interval": found and list(found.interval)}
        attackers: dict[str, dict[str, float]] = {}
        for findings in filter(None, versions.values()):
            for (attacker, way), value in findings.by_attack.items():
                attackers.setdefault(attacker, {})[way] = value
        taught = int((cohort.folds != 0).sum())
        return {
            "verdict": self.verdict,
            "leakage": leakage,
            "backfired": self.backfired if self.protected else None,
            "classes": list(cohort.classes),
            "numeric": trial.trait.numbers is not None,
            "people": {
                "headline": int(cohort.headline.sum()),
                "short_rows": int((~cohort.headline).sum()),
                "tested": sum(map(len, trial.tests)),
                "least_entries": cohort.least_entries,
                "left_out": cohort.left_out,
            },
            "attackers": attackers,
            "descriptions": {name: attacker.description for name, attacker in trial.panel.attackers.items()},
            "fitted_on_a_sample": {
                name: attacker.sample_size
                for name, attacker in trial.panel.attackers.items()
                if attacker.sample_size and attacker.sample_size < taught
            },
        } | {name: _details(findings) for name, findings in versions.items()}

    def per_person(self, people: Vocabulary) -> pl.DataFrame:
        """The class that the best attack picks for each tested person, with its score."""
        trial = self.unprotected.trial
        cohort, tested = trial.cohort, np.concatenate([np.zeros(0, int), *trial.tests])
        names = pl.Series(cohort.classes, dtype=pl.String)
        columns = {"user": people.ids_at(cohort.people[tested]), "class": names.gather(cohort.labels[tested])}
        for name, findings in (("unprotected", self.unprotected), ("protected", self.protected)):
            if findings and findings.leakage:
                scores = findings.best_scores
                columns[f"{name}_guess"] = names.gather(scores.argmax(axis=1))
                columns[f"{name}_score"] = pl.Series(scores.max(axis=1))
        return pl.DataFrame(columns).select(pl.lit(trial.trait.name).alias("trait"), pl.all()).sort("user")


def assess(trial: Trial, after: Signals | None = None, *, count_linked: bool = False) -> Assessment:
    """Attack the unprotected data, and the protected version if there is one."""
    if not trial.tests:
        return Assessment(Findings(trial, {}), None if after is None else Findings(trial, {}))
    unprotected = Findings(trial, trial.unprotected)
    if after is None:
        return Assessment(unprotected)
    scores = trial.against(after)
    linked = trial.linked(after, scores)
    return Assessment(
        unprotected, Findings(trial, scores | linked if count_linked else scores), Findings(trial, linked)
    )


def _details(findings: Findings | None) -> dict[str, Any] | None:
    if findings is None or findings.leakage is None:
        return None
    short, by_class = findings.short_row_leakage, findings.by_class
    return {
        "verdict": findings.leakage.verdict,
        "best": findings.best._asdict(),
        "by_class": by_class,
        "worst_class": max(by_class, key=by_class.__getitem__),
        "short_rows": short.value if short and short.verdict != "inconclusive" else None,
        "pearson": findings.pearson,
        "rare_classes": findings.rare_classes,
        "roc": {way: findings.roc(attack).round(4).tolist() for way, attack in findings.best_by_way.items()},
    }
