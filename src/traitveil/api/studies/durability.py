"""`study durability`: how many cloaks still hold once people's histories have doubled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from traitveil.api.filtered import NO_LEAKAGE_MEASURED
from traitveil.api.result import Result
from traitveil.cloaking.groupings import DEFAULT_TOPICS
from traitveil.data.loading import Data, as_dataset
from traitveil.errors import InputError
from traitveil.report.durability import durability_page
from traitveil.report.page import Page
from traitveil.report.reading import reading_summary
from traitveil.studies.cloak_trial import plan_trial
from traitveil.studies.durability import has_times, measure_durability, random_arrivals, timed_arrivals


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DurabilityResult(Result):
    command: ClassVar[str] = "study durability"

    def page(self) -> Page:
        return durability_page(self.summary)


def durability(
    data: Data,
    *,
    trait: str | Sequence[str],
    value: Any,
    method: str | Sequence[str] | None = None,
    order: str | None = None,
    signal: str = "both",
    quantile: float | None = None,
    topics: int = DEFAULT_TOPICS,
    seed: int | None = None,
) -> DurabilityResult:
    """Footprints come back in `random` order, in `time` order, or by default in each that the data allows."""
    if order not in (None, "random", "time"):
        raise InputError(f"there is no order {order!r}; choose 'random' or 'time'")
    dataset = as_dataset(data)
    trial = plan_trial(dataset, trait, value, method, signal, quantile, topics, seed or 0)
    arrivals = {}
    if order == "time" or (order is None and has_times(trial.activity)):
        arrivals["time"] = timed_arrivals(trial.activity)
    if order != "time":
        arrivals["random"] = random_arrivals(trial.activity.rows, np.random.default_rng([trial.seed, 1]))
    orders = {name: measure_durability(trial, times) for name, times in arrivals.items()}
    summary = {**NO_LEAKAGE_MEASURED, **trial.summary, "orders": orders, "tables": reading_summary(dataset)}
    return DurabilityResult(summary=summary, inputs=dataset.sources)
