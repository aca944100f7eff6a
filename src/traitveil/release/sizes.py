"""Evidence from how many people hold each token."""

from collections.abc import Sequence

import numpy as np

from traitveil.release.evidence import Evidence

DRIFT = 0.5
"""How far the log-odds of a value's share typically move from one population to the next."""
STATED_DRIFT = 0.25
"""The same, from the sizes that a user expects of this very population."""
_ANY_SHARE = 2.0
"""The same, between a token and a value that have nothing to do with each other."""
_RARE = 5


def size_evidence(tokens: np.ndarray, populations: Sequence[np.ndarray], drift: float = DRIFT) -> Evidence:
    """Compare the tokens' counts with the values' counts in one or more other populations."""
    counts = np.array(populations, float)
    shares = (counts + 0.5 / len(counts)) / (counts.sum(axis=1, keepdims=True) + 1)
    own = (tokens + 0.5) / (tokens.sum() + 1)
    gap = _log_odds(own)[:, None] - _log_odds(shares.mean(axis=0))
    sampling = (1 / (tokens + 0.5))[:, None] + 1 / (counts.sum(axis=0) + 0.5)
    # Where the references disagree with each other, the release may be expected to disagree as much.
    spread = (2 * drift**2 + len(counts) * _log_odds(shares).var(axis=0)) / (len(counts) + 1)
    weight = _log_student(gap, spread * (1 + 1 / len(counts)) + sampling) - _log_student(gap, _ANY_SHARE**2 + sampling)
    # A value held by one or two people here may well be held by nobody there.
    expected = np.minimum(tokens, own * counts.sum())
    return Evidence("class sizes", weight * (1 - own)[:, None] - np.log1p(_RARE / (expected + 0.5))[:, None])


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(1e-9, 1 - 1e-9)
    return np.log(shares / (1 - shares))


def _log_student(gap: np.ndarray, variance: np.ndarray, freedom: int = 3) -> np.ndarray:
    """Student's t up to a constant: its heavy tails allow for a population that is quite unlike the others."""
    return -np.log(variance) / 2 - (freedom + 1) / 2 * np.log1p(gap**2 / (freedom * variance))
