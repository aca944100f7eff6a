"""For one trait: the probes that watch it, and the groups of people within which the classes must look alike."""

from dataclasses import dataclass

import numpy as np

from traitveil.attacks.combining import fit_combination
from traitveil.attacks.linear import one_hot
from traitveil.data.traits import Trait
from traitveil.defences.balance.company import DetailProbe, FriendProbe
from traitveil.defences.balance.critic import criticise, squash
from traitveil.defences.balance.items import ItemProbe
from traitveil.defences.balance.learners import LogisticProbe
from traitveil.defences.balance.lookalikes import LookalikeProbe
from traitveil.defences.balance.probe import Probe, Reading, Secret
from traitveil.defences.balance.sheet import Sheet, Slopes, State
from traitveil.defences.balance.tastes import DirectionProbe, RegionProbe, ThresholdProbe
from traitveil.parallel import thread_map

_LEAST_GROUP = 100
_LEAST_CLASS = 5
_SHORT_ROW_WEIGHT = 0.5
_UNKNOWN_WEIGHT = 2.0
_OWN_WATCH_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Appraisal:
    separation: float
    significance: float
    slopes: Slopes


class Watch:
    def __init__(self, sheet: Sheet, secret: Secret, rng: np.random.Generator) -> None:
        self.secret, self.probes = secret, _probes(sheet, secret, rng)
        self.groups: list[tuple[np.ndarray, float]] = []
        """People, and their weight."""
        self.shares = secret.judged
        """People by judged classes, as the critic takes them to be."""

    def read(self, state: State) -> list[Reading]:
        return thread_map(lambda probe: probe.read(state), self.probes)

    def appraise(self, state: State, ridge: float) -> Appraisal:
        readings, log_lengths = self.read(state), np.log1p(state.lengths)
        scores = _by_class(readings)
        wanted, by_length = np.zeros_like(scores), np.zeros((len(scores), len(log_lengths)), np.float32)
        mirror = 2 if len(scores) == 1 else 1

        def judge(job: tuple[int, np.ndarray, float]) -> tuple[float, float]:
            index, people, weight = job
            theirs = scores[index].take(people, axis=1)
            criticism = criticise(theirs, log_lengths[people], self.shares[people, index], ridge)
            wanted[index][:, people] = criticism.by_score * np.float32(weight * mirror)
            by_length[index, people] = criticism.by_log_length * np.float32(weight * mirror)
            return criticism.separation, criticism.significance

        verdicts = np.array(thread_map(judge, [(k, *group) for group in self.groups for k in range(len(scores))]))
        parts = np.split(wanted.T, np.cumsum([reading.scores.shape[1] for reading in readings])[:-1], axis=1)
        total = Slopes(log_lengths=by_length.sum(axis=0))
        for slopes in thread_map(lambda job: job[0].slopes(job[1]), zip(readings, parts, strict=True)):
            total.add(slopes)
        sizes = np.repeat([len(people) for people, _ in self.groups], len(scores))
        return Appraisal(float(np.average(verdicts[:, 0], weights=sizes)), float(verdicts[:, 1].max()), total)


def watches_for(trait: Trait, sheet: Sheet, rng: np.random.Generator) -> list[Watch]:
    """None if too few people have a known class to learn from."""
    labels = trait.labels[sheet.people]
    shares = one_hot(labels, len(trait.classes))
    shares = shares[:, shares.sum(axis=0) >= _LEAST_CLASS]
    if shares.shape[1] < 2:
        return []
    known = shares.sum(axis=1) > 0
    watch = Watch(sheet, Secret(shares, known), rng)
    watch.groups = _by_length(sheet, known, 1.0)
    if known.all():
        return [watch]
    # A person whose class is unknown is taken to be each class as far as their row suggests it.
    likely = np.where(known[:, None], shares, _class_chances(watch, sheet))
    watch.shares = Secret(likely, known).judged
    unknown_groups = _by_length(sheet, ~known, _UNKNOWN_WEIGHT)
    watch.groups += unknown_groups
    if (~known).mean() < _OWN_WATCH_SHARE or (~known).sum() < _LEAST_GROUP:
        return [watch]
    # An attacker may know just the classes that we do not, and learn from those people.
    second = Watch(sheet, Secret(likely, ~known), rng)
    second.groups = unknown_groups
    return [watch, second]


def _by_class(readings: list[Reading]) -> np.ndarray:
    """Judged classes by scores by people."""
    return np.concatenate([np.ascontiguousarray(reading.scores.T) for reading in readings], axis=1)


def _by_length(sheet: Sheet, people: np.ndarray, weight: float) -> list[tuple[np.ndarray, float]]:
    long, short = np.flatnonzero(people & sheet.long), np.flatnonzero(people & ~sheet.long)
    if min(len(long), len(short)) < _LEAST_GROUP:
        return [(np.flatnonzero(people), weight)]
    return [(long, weight), (short, weight * _SHORT_ROW_WEIGHT)]


def _class_chances(watch: Watch, sheet: Sheet) -> np.ndarray:
    known, chances = watch.secret.teachers, []
    for scores, membership in zip(_by_class(watch.read(sheet.original)), watch.secret.judged.T, strict=True):
        values = squash(np.vstack([scores, np.log1p(sheet.original.lengths)]))[0]
        design = np.vstack([np.ones(len(known)), values, values * values[-1] / 2]).T
        prior = membership[known].mean()
        log_odds = design @ fit_combination(design[known], membership[known] > 0) + np.log(prior / (1 - prior))
        chances.append(0.5 + 0.5 * np.tanh(log_odds / 2))
    stacked = np.column_stack([1 - chances[0], chances[0]] if len(chances) == 1 else chances) + 1e-9
    return (stacked / stacked.sum(axis=1, keepdims=True)).astype(np.float32)


def _probes(sheet: Sheet, secret: Secret, rng: np.random.Generator) -> list[Probe]:
    """The costliest first, which keeps the cores evenly loaded."""
    seeds = iter(rng.spawn(16))
    probes: list[Probe] = [LookalikeProbe(sheet, secret, next(seeds), retrained=way) for way in (False, True)]
    long_share = sheet.long[secret.teachers].mean()
    for long_only in (False, True) if 0.1 < long_share < 0.95 else (False,):
        probes.append(LogisticProbe(sheet, secret, next(seeds), c=4, long_only=long_only, retrained=True))
        probes.append(LogisticProbe(sheet, secret, next(seeds), c=2, long_only=long_only, retrained=False))
    probes.append(LogisticProbe(sheet, secret, next(seeds), c=20, long_only=False, retrained=False))
    probes += [ItemProbe(sheet, secret, retrained=way) for way in (False, True)]
    rank = sheet.basis.shape[1]
    probes += [RegionProbe(sheet, secret, next(seeds), directions) for directions in (8, 24, 64)]
    probes.append(ThresholdProbe(sheet, secret, next(seeds)))
    probes += [
        DirectionProbe(sheet, secret, next(seeds), part)
        for part in (slice(0, 16), slice(16, None))
        if part.start < rank
    ]
    if sheet.signals.graph is not None:
        probes.append(FriendProbe(sheet, secret))
    if sheet.signals.details is not None:
        probes.append(DetailProbe(sheet, secret, next(seeds), sheet.signals.details))
    return probes
