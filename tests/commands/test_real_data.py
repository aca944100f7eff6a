import numpy as np
import pytest

import traitveil

pytestmark = pytest.mark.realdata


def test_a_campus_is_protected(shared):
    result = traitveil.protect(shared / "data/campus/amherst", "gender", budget=0.3, seed=0)
    assert result.summary["leakage"]["unprotected"] > 0.9
    assert result.passed


def test_a_perfect_leak(shared):
    result = traitveil.audit(shared / "data/twitch/ptbr", "partner", attackers="logistic,bayes,stack")
    assert np.round(result.leakage.value, 2) == 1
