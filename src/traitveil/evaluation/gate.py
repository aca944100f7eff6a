"""Whether a result is good enough to pass."""

from collections.abc import Iterable
from typing import Any

from traitveil.errors import InputError
from traitveil.evaluation.assessment import Assessment

DEFAULT_MAX_LEAKAGE = 0.6


def check_max_leakage(max_leakage: float | None) -> None:
    if max_leakage is not None and not 0.5 <= max_leakage <= 1:
        raise InputError(f"--max-leakage must be between 0.5 (chance) and 1, not {max_leakage:g}")


def gate(assessments: Iterable[Assessment], max_leakage: float | None) -> dict[str, Any]:
    """Every trait must be measurable, no worse than before, and within the limit. With no limit the gate is off."""
    if max_leakage is None:
        return {"max_leakage": None, "passed": None, "failure": None}
    found = list(assessments)
    failures = {
        "backfired": any(each.backfired for each in found),
        "inconclusive": any(each.verdict == "inconclusive" for each in found),
        "too-leaky": any(each.leakage and each.leakage.value > max_leakage for each in found),
    }
    failure = next((name for name, happened in failures.items() if happened), None)
    return {"max_leakage": max_leakage, "passed": failure is None, "failure": failure}
