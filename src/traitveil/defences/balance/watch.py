"""For one trait: the probes that watch it, and the groups of people within which the classes must look alike."""

from dataclasses import dataclass

import numpy as np

from traitveil.attacks.combining import fit_combination
from traitveil.defences.balance.company import DetailProbe, FriendProbe
from traitveil.defences.balance.critic import Critic, Squash
from traitveil.defences.balance.items import ItemProbe
from traitveil.defences.balance.learners import LogisticProbe
from traitveil.defences.balance.lookalikes import LookalikeProbe
from traitveil.defences.balance.probe import Evidence, Probe, Reading, Secret
from traitveil.defences.balance.sheet import Sheet
from traitveil.defences.balance.state import Slopes, State
from traitveil.defences.balance.tastes import DirectionProbe, RegionProbe, ThresholdProbe
from traitveil.parallel import thread_map

LEAST_GROUP = 100
_SHORT_ROW_WEIGHT = 0.5
_UNKNOWN_WEIGHT = 2.0


@dataclass(frozen=True)
class Group:
    known: bool
    long: bool | None
    """None takes in rows of any length."""

    @property
    def weight(self) -> np.float32:
        return np.float32((1 if self.known else _UNKNOWN_WEIGHT) * (_SHORT_ROW_WEIGHT if self.long is False else 1))

    def people(self, sheet: Sheet, trait: int) -> np.ndarray:
        inside = sheet.known[trait] == self.known
        return np.flatnonzero(inside if self.long is None else inside & (sheet.long == self.long))


class Watch:
    def __init__(
        self, secret: Secret, sample: Sheet, rng: np.random.Generator, *, whole: bool, friends: np.ndarray | None
    ) -> None:
        """`whole` says that the sample is everyone. `friends` is as for `FriendProbe`."""
        self.secret = secret
        typical = float(np.median(sample.lengths))
        frozen_items, self.items = (ItemProbe(secret, typical, retrained=way) for way in (False, True))
        self._probes = [*_probes(secret, sample, rng, whole, friends), frozen_items, self.items]
        self._groups: list[Group] = []
        for known in (True, False) if secret.taught_by_known else (False,):
            halves = [Group(known, long) for long in (True, False)]
            sizes = [len(group.people(sample, secret.trait)) for group in halves]
            self._groups += halves if min(sizes) >= LEAST_GROUP else [Group(known, None)] if sum(sizes) else []

    def learn(self, evidence: Evidence) -> None:
        thread_map(lambda probe: probe.learn(evidence), self._probes)

    def _read(self, state: State) -> tuple[list[Reading], np.ndarray]:
        """The readings, and all that they say as judged classes by inputs by people."""

        def read() -> tuple[list[Reading], np.ndarray]:
            readings = thread_map(lambda probe: probe.read(state), self._probes)
            lengths = np.broadcast_to(state.log_lengths, (readings[0].scores.shape[2], 1, len(state.lengths)))
            return readings, np.concatenate([*(np.ascontiguousarray(each.scores.T) for each in readings), lengths], 1)

        return state.remember(self, read)

    def criticise(self, sample: State, ridge: float) -> tuple[float, float]:
        """Fit a critic for each group and class. Returns their mean separation and their largest significance."""
        inputs, judged = self._read(sample)[1], self.secret.judged(sample.sheet)
        people = {group: group.people(sample.sheet, self.secret.trait) for group in self._groups}
        jobs = [(group, index) for group in self._groups if len(people[group]) for index in range(len(inputs))]

        def fit(job: tuple[Group, int]) -> Critic:
            chosen = people[job[0]]
            return Critic(inputs[job[1]].take(chosen, axis=1), judged[chosen, job[1]], ridge)

        critics = thread_map(fit, jobs)
        self._critics = dict(zip(jobs, critics, strict=True))
        separation = np.average(
            [each.separation for each in critics], weights=[len(people[group]) for group, _ in jobs]
        )
        return float(separation), max(each.significance for each in critics)

    def slopes(self, state: State) -> Slopes:
        (readings, inputs), judged = self._read(state), self.secret.judged(state.sheet)
        people = {group: group.people(state.sheet, self.secret.trait) for group in self._groups}
        wanted, mirror = np.zeros_like(inputs), 2 if len(inputs) == 1 else 1

        def fill(job: tuple[Group, int]) -> None:
            (group, index), chosen = job, people[job[0]]
            slopes = self._critics[job].slopes(inputs[index].take(chosen, axis=1), judged[chosen, index])
            wanted[index][:, chosen] = slopes * (group.weight * mirror)

        thread_map(fill, self._critics)
        *parts, by_length = np.split(wanted.T, np.cumsum([each.scores.shape[1] for each in readings]), axis=1)
        total = Slopes(log_lengths=by_length.sum(axis=(1, 2)))
        for slopes in thread_map(lambda job: job[0].slopes(job[1]), zip(readings, parts, strict=True)):
            total.add(slopes)
        return total

    def calibrate(self, sample: State) -> None:
        """Learn from the known people how the probes' scores translate into chances of each class."""
        known = sample.sheet.known[self.secret.trait]
        self._calibration = []
        for inputs, membership in zip(self._read(sample)[1], self.secret.judged(sample.sheet).T, strict=True):
            squash, prior = Squash(inputs), membership[known].mean().clip(1e-4, 1 - 1e-4)
            weights = fit_combination(_design(squash, inputs)[known], membership[known] > 0)
            weights[0] += np.log(prior / (1 - prior))
            self._calibration.append((squash, weights))

    def likely_shares(self, state: State) -> np.ndarray:
        """A person whose class is unknown is taken to be of each class as far as their row suggests it."""
        chances = [
            0.5 + 0.5 * np.tanh(_design(squash, inputs) @ weights / 2)
            for inputs, (squash, weights) in zip(self._read(state)[1], self._calibration, strict=True)
        ]
        stacked = np.column_stack([1 - chances[0], chances[0]] if len(chances) == 1 else chances) + 1e-9
        stacked = (stacked / stacked.sum(axis=1, keepdims=True)).astype(np.float32)
        return np.where(state.sheet.known[self.secret.trait][:, None], state.sheet.shares[self.secret.trait], stacked)


def _design(squash: Squash, inputs: np.ndarray) -> np.ndarray:
    values = squash(inputs)[0]
    return np.vstack([np.ones(values.shape[1]), values, values * values[-1] / 2]).T


def _probes(
    secret: Secret, sample: Sheet, rng: np.random.Generator, whole: bool, friends: np.ndarray | None
) -> list[Probe]:
    """The costliest first, which keeps the cores evenly loaded."""
    seeds = iter(rng.spawn(16))
    probes: list[Probe] = [LookalikeProbe(secret, next(seeds), retrained=way) for way in (False, True) if whole]
    long_share = sample.long[secret.teachers(sample)].mean()
    for long_only in (False, True) if 0.1 < long_share < 0.95 else (False,):
        probes.append(LogisticProbe(secret, next(seeds), c=4, long_only=long_only, retrained=True))
        probes.append(LogisticProbe(secret, next(seeds), c=2, long_only=long_only, retrained=False))
    probes.append(LogisticProbe(secret, next(seeds), c=20, long_only=False, retrained=False))
    probes += [RegionProbe(secret, next(seeds), directions) for directions in (8, 24, 64)]
    probes.append(ThresholdProbe(secret, next(seeds)))
    probes += [DirectionProbe(secret, next(seeds), directions) for directions in (slice(0, 16), slice(-48, None))]
    if friends is not None:
        probes.append(FriendProbe(secret, friends))
    if sample.details is not None:
        probes.append(DetailProbe(secret, next(seeds)))
    return probes
