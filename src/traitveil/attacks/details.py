"""Attackers that read what is released with each entry: ratings, times, and how often a row repeats."""

import numpy as np

from traitveil.attacks.estimator import fit_estimator
from traitveil.attacks.logistic import learn_tfidf
from traitveil.attacks.protocol import Guesser, Lesson
from traitveil.attacks.trees import booster
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, binary_matrix, entry_owners, entry_rows
from traitveil.data.spread.matrix import fetched, rowwise

_HASHED_PAIRS = 1 << 18


def _habits(signals: Signals) -> Matrix:
    """The share of each person's entries in each band."""
    weights = 1 / signals.lengths[entry_rows(signals.rows)]
    return entry_owners(signals.rows, weights) @ signals.details


def _pairs(signals: Signals) -> Matrix:
    """A column for each item in each band, hashed down to a bounded width."""
    details: Matrix = signals.details
    entries, bands = details.tocoo().coords
    width = min(signals.rows.shape[1] * details.shape[1], _HASHED_PAIRS - 5)  # a prime, if it has to wrap
    columns = (signals.rows.indices[entries].astype(np.int64) * details.shape[1] + bands) % width
    return binary_matrix(entry_rows(signals.rows)[entries], columns, (signals.people_count, width))


def learn_habits(lesson: Lesson) -> Guesser:
    habits = Signals(fetched(rowwise(_habits, lesson.signals)))  # a few numbers for each person
    guess = fit_estimator(booster(lesson), lesson.about(habits), lambda rows: rows.toarray())
    return lambda signals, people: guess(Signals(_habits(signals)), people)


def learn_pairs(lesson: Lesson) -> Guesser:
    guess = learn_tfidf(lesson.about(Signals(rowwise(_pairs, lesson.signals))))
    return lambda signals, people: guess(Signals(_pairs(signals)), people)
