"""The thesis's three learners, and the settings among which each is tuned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from traitveil.attacks.estimator import fit_estimator
from traitveil.attacks.forest import Forest
from traitveil.attacks.linear import fit_logistic, log_probabilities
from traitveil.attacks.protocol import Guesser, Lesson
from traitveil.parallel import IMPORTING

_FEW_COLUMNS = 64
_TREES, _TUNING_TREES = 30, 8
_FOREST_PEOPLE, _FOREST_TUNING_PEOPLE = 20_000, 2000


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Lesson, Any, bool], Guesser]
    """Takes a setting, and whether this is only a try-out of it."""
    settings: Sequence[Any]
    """The first wins a tie."""
    description: str


def _logistic(lesson: Lesson, c: float, _: bool) -> Guesser:
    # Counts of friends are few, heavy-tailed and collinear, and take many more steps.
    patience = {"steps": 300, "tolerance": 1e-6} if lesson.rows.shape[1] <= _FEW_COLUMNS else {}
    model = fit_logistic(lesson.rows, lesson.shares, c=c, **patience)  # type: ignore[arg-type]
    return lambda signals, people: log_probabilities(model.margins(signals.rows[people]))


def _bayes(lesson: Lesson, smoothing: float, _: bool) -> Guesser:
    with IMPORTING:
        from sklearn.naive_bayes import BernoulliNB

    return fit_estimator(BernoulliNB(alpha=smoothing), lesson)


def _forest(lesson: Lesson, setting: tuple[str | None, str], try_out: bool) -> Guesser:
    with IMPORTING:
        from sklearn.tree import DecisionTreeClassifier

    columns, criterion = setting
    few = lesson.rows.shape[1] <= _FEW_COLUMNS
    tree = partial(
        DecisionTreeClassifier,
        criterion=criterion,
        max_features=columns if few or columns else 0.1,  # trying all 1,000 items at each split takes minutes
        min_samples_leaf=3,
    )
    forest = Forest(tree, _TUNING_TREES if try_out else _TREES, lesson.seed, bootstrap=True)
    sample = lesson.part(slice(_FOREST_TUNING_PEOPLE if try_out else _FOREST_PEOPLE))
    return fit_estimator(forest, sample, lambda rows: rows.toarray() if few else rows)


LEARNERS = {
    "logistic": Learner(_logistic, (0.1, 1.0, 0.01, 10.0), "logistic regression"),
    "bayes": Learner(_bayes, (1.0, 0.1, 0.01, 0.001, 0.0001), "Bernoulli naive Bayes"),
    "forest": Learner(
        _forest,
        tuple((columns, criterion) for columns in ("sqrt", "log2", None) for criterion in ("gini", "entropy")),
        "a random forest",
    ),
}
