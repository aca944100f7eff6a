"""Bernoulli naive Bayes on the most telling columns."""

import numpy as np

from traitveil.attacks.linear import LinearModel, log_probabilities
from traitveil.attacks.protocol import Guesser, Lesson
from traitveil.attacks.selection import class_counts, telling_columns


def learn(lesson: Lesson) -> Guesser:
    columns, sizes = telling_columns(lesson.rows, lesson.shares), lesson.shares.sum(axis=0, dtype=float)
    rates = (class_counts(lesson.rows, lesson.shares)[columns] + 1) / (sizes + 2)
    model = LinearModel(np.log(rates / (1 - rates)), np.log1p(-rates).sum(axis=0) + np.log(sizes + 1))
    return lambda signals, people: log_probabilities(model.margins(signals.rows[people][:, columns]))
