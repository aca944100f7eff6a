"""Probes that look for regions of taste where one class gathers."""

from abc import ABC, abstractmethod

import numpy as np

from traitveil.attacks.landmarks import Landmarks, whitener
from traitveil.defences.balance.probe import RETRAINED_GAIN, Reading, Secret
from traitveil.defences.balance.sheet import Sheet, Slopes, State

_WHITENING_PEOPLE = 8000


class DenseProbe(ABC):
    """A frozen and a retrained linear discriminant on dense features. Each slice of people is scored by the rest."""

    def __init__(self, sheet: Sheet, secret: Secret) -> None:
        self.sheet = sheet
        self._residuals = secret.residuals(np.where(sheet.long, 1.0, 0.1))
        features = self.features(sheet.original)
        self._whitener = whitener(features[:_WHITENING_PEOPLE])
        self._frozen = self._discriminants(features)

    @abstractmethod
    def features(self, state: State) -> np.ndarray:
        """People by features."""

    @abstractmethod
    def slopes(self, state: State, features: np.ndarray, wanted: np.ndarray) -> Slopes:
        """From slopes with respect to the features, which it may overwrite."""

    def _discriminants(self, features: np.ndarray) -> np.ndarray:
        centre, parts = features.mean(axis=0), self.sheet.slices
        sums = np.stack([features[part].T @ self._residuals[part] for part in parts])
        sums -= centre[:, None] * np.stack([self._residuals[part].sum(axis=0) for part in parts])[:, None]
        return self._whitener @ (sums.sum(axis=0) - sums)

    def read(self, state: State) -> Reading:
        features, parts = self.features(state), self.sheet.slices
        models, centre = np.concatenate([self._frozen, self._discriminants(features)], axis=2), features.mean(axis=0)
        scores = np.vstack([features[part] @ model - centre @ model for part, model in zip(parts, models, strict=True)])

        def slopes(wanted: np.ndarray) -> Slopes:
            flat = (wanted * np.array([[1], [RETRAINED_GAIN]], np.float32)).reshape(len(wanted), -1)
            by_feature = np.empty_like(features)
            for part, model in zip(parts, models, strict=True):
                np.matmul(flat[part], model.T, out=by_feature[part])
            return self.slopes(state, features, by_feature)

        return Reading(scores.reshape(len(scores), 2, -1), slopes)


class DirectionProbe(DenseProbe):
    """Linear in some of the directions of taste."""

    def __init__(self, sheet: Sheet, secret: Secret, directions: slice) -> None:
        self._directions = directions
        super().__init__(sheet, secret)

    def features(self, state: State) -> np.ndarray:
        return state.tastes[:, self._directions]

    def slopes(self, state: State, features: np.ndarray, wanted: np.ndarray) -> Slopes:
        tastes = np.zeros_like(state.tastes)
        tastes[:, self._directions] = wanted
        return Slopes(tastes=tastes)


class RegionProbe(DenseProbe):
    """Nearness to landmark people, in row length and the first few directions of taste."""

    def __init__(self, sheet: Sheet, secret: Secret, directions: int, rng: np.random.Generator) -> None:
        self._directions = directions
        self._landmarks = Landmarks(self._places(sheet.original)[sheet.long | (sheet.long.mean() < 0.25)], rng)
        super().__init__(sheet, secret)

    def _places(self, state: State) -> np.ndarray:
        return np.column_stack([state.tastes[:, : self._directions], np.log1p(state.lengths)])

    def features(self, state: State) -> np.ndarray:
        return self._landmarks.nearness(self._places(state))

    def slopes(self, state: State, features: np.ndarray, wanted: np.ndarray) -> Slopes:
        wanted *= features
        by_place, tastes = self._landmarks.slopes(self._places(state), wanted), np.zeros_like(state.tastes)
        tastes[:, : self._directions] = by_place[:, :-1]
        return Slopes(tastes=tastes, log_lengths=by_place[:, -1])


class ThresholdProbe(DenseProbe):
    """Soft steps along each direction of taste: what the splits of a tree see."""

    def __init__(self, sheet: Sheet, secret: Secret) -> None:
        sample = sheet.original.tastes[:_WHITENING_PEOPLE]
        self._steps = np.quantile(sample, [0.04, 0.25, 0.75, 0.96], axis=0).astype(np.float32)
        self._sharpness = 3 / (sample.std(axis=0) + np.float32(1e-6))
        super().__init__(sheet, secret)

    def features(self, state: State) -> np.ndarray:
        distances = state.tastes[:, None] - self._steps
        distances *= self._sharpness
        return np.tanh(distances, out=distances).reshape(len(distances), -1)

    def slopes(self, state: State, features: np.ndarray, wanted: np.ndarray) -> Slopes:
        wanted *= 1 - features * features
        return Slopes(tastes=wanted.reshape(len(wanted), *self._steps.shape).sum(axis=1) * self._sharpness)
