"""The thesis's made-up network. It has no edges: only each person's number of positive and negative friends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from traitveil.attacks.thesis.table import unsampled_attackers
from traitveil.attacks.thesis.views import COUNTS, profiles, with_ratios
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, row_lengths
from traitveil.data.traits import Trait
from traitveil.defences.published.lists import quotas
from traitveil.errors import InputError
from traitveil.studies.thesis.experiments import BEST_OF_NETWORK, BEST_OF_PROFILE, named_attackers
from traitveil.studies.thesis.plan import Plan
from traitveil.studies.thesis.ten_folds import FOLDS, Version, deal_folds

PEOPLE = 70_349
POSITIVE_SHARE = 2051 / PEOPLE
_EXPONENT, _MOST_FRIENDS = 1.32, 5000
_POSITIVE_FRIENDS = np.array([0.0225, 0.2333])
_STACKED_RATIO = 0.2

# Here `graph` holds the counts themselves, people by classes.
_GIVEN_COUNTS = replace(COUNTS, fit=lambda _: lambda seen, people: with_ratios(seen.tables["graph"][people].toarray()))


def made_up_counts(people: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each person's class, and their friends in each class."""
    labels = (rng.permutation(people) < round(POSITIVE_SHARE * people)).astype(np.int32)
    friends = np.minimum(rng.zipf(_EXPONENT, people), _MOST_FRIENDS)
    positive = rng.binomial(friends, _POSITIVE_FRIENDS[labels])
    return labels, np.column_stack([friends - positive, positive])


def obfuscated_counts(counts: np.ndarray, labels: np.ndarray, method: str, ratio: float) -> np.ndarray:
    own = labels[:, None] == np.arange(2)
    same, opposite = counts[own], counts[~own]
    removed = quotas(min(ratio, 1), same) * (method != "add-opposite")
    added = quotas(ratio, opposite) if method == "add-opposite" else removed * (method == BEST_OF_NETWORK)
    return counts + np.where(own, -removed[:, None], added[:, None])


def attached_profiles(
    real: Signals, trait: Trait, labels: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> Matrix:
    """A random real profile of each person's class. One serves many people, so it is kept within one fold."""
    rows, chosen = profiles(real), np.empty(len(labels), int)
    for label, name in enumerate(trait.classes):
        pool = rng.permutation(np.flatnonzero((trait.labels == label) & (row_lengths(rows) > 0)))
        if len(pool) < FOLDS:
            raise InputError(f"the ten folds need ten profiles of class {name!r}, and the data has {len(pool)}")
        for fold in range(FOLDS):
            takers = (labels == label) & (folds == fold)
            chosen[takers] = rng.choice(pool[fold::FOLDS], takers.sum())
    return rows[chosen]


def study_made_up_network(plan: Plan, people: int, real: tuple[Signals, Trait] | None) -> None:
    rng, table = plan.rng(2), unsampled_attackers(_GIVEN_COUNTS)
    labels, counts = made_up_counts(people, rng)
    trait, folds = Trait("made-up", ("negative", "positive"), labels), deal_folds(labels)
    network, everyone = Signals(graph=sp.csr_array(counts, dtype=np.float32)), np.ones(people, bool)
    rows = None if real is None else attached_profiles(*real, labels, folds, rng)

    def versions(signals: Signals, methods: Sequence[str], ratios: Sequence[float]) -> Iterator[Version]:
        for method in methods:
            for ratio in ratios:
                edited = obfuscated_counts(counts, labels, method, ratio)
                after = replace(signals, graph=sp.csr_array(edited, dtype=np.float32))
                yield Version(method, ratio, after, float(np.abs(edited - counts).sum() / counts.sum()))

    attackers = named_attackers(plan.learners, "counts", table=table)
    plan.run("network", network, trait, attackers, everyone, versions(network, plan.methods, plan.ratios), folds)
    if rows is not None:
        both = replace(network, footprints=rows)
        blurred = next(replace(plan, ratios=[_STACKED_RATIO]).versions(Signals(rows), trait, [BEST_OF_PROFILE]))
        edits = [
            blurred._replace(signals=replace(both, footprints=blurred.signals and blurred.signals.footprints)),
            *versions(both, [BEST_OF_NETWORK], [_STACKED_RATIO]),
        ]
        attackers = named_attackers(plan.learners, "chi2", "counts", "netpro", "pronet", table=table)
        plan.run("with profiles", both, trait, attackers, everyone, edits, folds)
