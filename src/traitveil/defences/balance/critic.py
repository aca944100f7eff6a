"""The critic: the best combination of the probes' scores for telling one class from the rest."""

from dataclasses import dataclass

import numpy as np

_CURVED = np.float32(0.4)


@dataclass(frozen=True, eq=False)
class Criticism:
    separation: float
    """The distance between the class and the rest, in standard deviations."""
    significance: float
    """The largest z-score of any one input."""
    by_score: np.ndarray
    by_log_length: np.ndarray


def squash(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardise each row and flatten its tails, as ranks would. Returns the values and their derivatives."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    inverse = 1 / (np.sqrt(np.einsum("ij,ij->i", centred, centred) / scores.shape[1]) + np.float32(1e-12))[:, None]
    centred *= inverse
    damping = 1 / np.sqrt(1 + np.float32(0.4) * centred * centred)
    centred *= damping
    gain = 1 / (np.sqrt(np.einsum("ij,ij->i", centred, centred) / scores.shape[1]) + np.float32(1e-3))[:, None]
    return centred * gain, damping * damping * damping * (inverse * gain)


def criticise(scores: np.ndarray, log_lengths: np.ndarray, membership: np.ndarray, ridge: float) -> Criticism:
    """Fit a linear discriminant on the scores (scores by people), their squares, and their products with length.

    The squares and products see classes that have equal means but differ in spread, as an informed attacker does.
    """
    values, derivatives = squash(np.vstack([scores, log_lengths]))
    count, length = len(values), values[-1]
    terms = np.vstack([values, _CURVED * values * values, _CURVED * values[:-1] * length])
    terms -= terms.mean(axis=1, keepdims=True)
    residuals, prior = membership - membership.mean(), membership.mean()
    variance = max(prior * (1 - prior), 1e-6)
    information = len(residuals) * variance
    gaps = terms @ residuals / information
    ridge += len(gaps) / (4 * information)
    weights = np.linalg.solve(terms @ terms.T / len(residuals) + ridge * np.eye(len(gaps)), gaps).astype(np.float32)

    linear, squared, crossed = np.split(weights, [count, 2 * count])
    slopes = linear[:, None] + 2 * _CURVED * squared[:, None] * values
    slopes[:-1] += _CURVED * crossed[:, None] * length
    slopes[-1] += _CURVED * crossed @ values[:-1]
    slopes *= derivatives
    slopes *= residuals
    significance = float(np.abs(gaps).max() * np.sqrt(information / 2))
    return Criticism(float(np.sqrt(max(gaps @ weights, 0))), significance, slopes[:-1], slopes[-1])
