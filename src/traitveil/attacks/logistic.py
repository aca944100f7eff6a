"""Logistic regression on plain and on tf-idf rows."""

import numpy as np

from traitveil.attacks.linear import LinearModel, fit_logistic, log_probabilities
from traitveil.attacks.protocol import Guesser, Lesson
from traitveil.data.sparse import Matrix
from traitveil.data.spread.matrix import fetched

_TUNING_PEOPLE = 20_000


def learn_tfidf(lesson: Lesson) -> Guesser:
    tfidf = lesson.features.tfidf
    model = fit_logistic(tfidf(lesson.rows), lesson.shares, c=3)
    return lambda signals, people: log_probabilities(model.margins(tfidf(signals.rows[people])))


def learn_plain(lesson: Lesson) -> Guesser:
    model = _fit_tuned(lesson.rows, lesson.shares)
    return lambda signals, people: log_probabilities(model.margins(signals.rows[people]))


def _fit_tuned(rows: Matrix, shares: np.ndarray) -> LinearModel:
    """Loosen the penalty for as long as that helps on a quarter of the training people, then fit on all."""
    count = min(rows.shape[0], _TUNING_PEOPLE)
    cut = count - count // 4
    sample = fetched(rows[:count])
    fitting, checking = sample[:cut], sample[cut:]
    best_c, best_fit, best_model = 0.0, -np.inf, None
    for c in 0.3 * count / max(sample.nnz, count) * 3.0 ** np.arange(5):
        model = fit_logistic(fitting, shares[:cut], c=c, start=best_model, tolerance=1e-3)
        fit = (shares[cut:count] * log_probabilities(model.margins(checking))).sum()
        if best_model is not None and fit <= best_fit:
            break
        best_c, best_fit, best_model = c, fit, model
    return fit_logistic(rows, shares, c=best_c, start=best_model)
