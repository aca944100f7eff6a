"""`study spillover`: what cloaking one trait costs other predictions and recommendations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from traitveil.api.filtered import NO_LEAKAGE_MEASURED
from traitveil.api.result import Result
from traitveil.cloaking.groupings import DEFAULT_TOPICS
from traitveil.data.loading import Data, as_dataset
from traitveil.report.page import Page
from traitveil.report.reading import reading_summary
from traitveil.report.spillover import spillover_page
from traitveil.studies.cloak_trial import plan_trial
from traitveil.studies.spillover import measure_spillover, other_traits


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpilloverResult(Result):
    command: ClassVar[str] = "study spillover"

    def page(self) -> Page:
        return spillover_page(self.summary)


def spillover(
    data: Data,
    *,
    trait: str | Sequence[str],
    value: Any,
    other: str | Sequence[str] | None = None,
    method: str | Sequence[str] | None = None,
    signal: str = "both",
    quantile: float | None = None,
    topics: int = DEFAULT_TOPICS,
    seed: int | None = None,
) -> SpilloverResult:
    """Cloak everyone targeted for the value, and predict the `other` traits (by default all) before and after."""
    dataset = as_dataset(data)
    trial = plan_trial(dataset, trait, value, method, signal, quantile, topics, seed or 0)
    traits, skipped = other_traits(trial, [other] if isinstance(other, str) else other)
    measured = measure_spillover(trial, traits)
    summary = {
        **NO_LEAKAGE_MEASURED,
        **trial.summary,
        **measured,
        "skipped": skipped,
        "tables": reading_summary(dataset),
    }
    return SpilloverResult(summary=summary, inputs=dataset.sources)
