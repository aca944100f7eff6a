"""A forest on the most telling columns, and boosted trees on tastes.

scikit-learn is imported on use: it takes a second, and the other attackers do without it.
"""

from functools import partial
from typing import Any

from traitveil.attacks.estimator import fit_estimator
from traitveil.attacks.forest import Forest
from traitveil.attacks.protocol import Guesser, Lesson
from traitveil.attacks.selection import telling_columns
from traitveil.parallel import IMPORTING

PEOPLE_A_TREE = 20_000


def learn_forest(lesson: Lesson) -> Guesser:
    with IMPORTING:
        from sklearn.tree import ExtraTreeClassifier

    columns = telling_columns(lesson.rows, lesson.shares)
    forest = Forest(partial(ExtraTreeClassifier, min_samples_leaf=4), 48, lesson.seed, people_each=PEOPLE_A_TREE)
    return fit_estimator(forest, lesson, lambda rows: rows[:, columns])


def learn_boosting(lesson: Lesson) -> Guesser:
    return fit_estimator(booster(lesson), lesson, lesson.features.tastes)


def booster(lesson: Lesson) -> Any:
    with IMPORTING:
        from sklearn.ensemble import HistGradientBoostingClassifier

    # Each round grows a tree for every class, so many classes get fewer and bolder rounds.
    rounds = 60 if lesson.class_count <= 4 else 20
    return HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=min(7 / rounds, 0.2),
        max_depth=4,
        max_bins=63,
        l2_regularization=5,
        early_stopping=False,
        random_state=lesson.seed,
    )
