"""Votes by the known labels of friends, and of friends of friends."""

import numpy as np

from traitveil.attacks.protocol import Guesser, Lesson, log_shares
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix


def known_shares(lesson: Lesson) -> np.ndarray:
    """Everyone by classes: one-hot for the training people, zero for the rest."""
    shares = np.zeros((lesson.signals.people_count, lesson.class_count), np.float32)
    shares[lesson.people] = lesson.shares
    return shares


def friendships(signals: Signals) -> Matrix:
    """The graph, with directed edges counting at both ends."""
    graph = signals.tables["graph"]
    return graph + signals.blocks["followers"] if signals.directed else graph


def learn_friends(lesson: Lesson) -> Guesser:
    known, prior = known_shares(lesson), lesson.shares.mean(axis=0)
    return lambda signals, people: log_shares(friendships(signals)[people] @ known + 2 * prior)


def learn_friends_of_friends(lesson: Lesson) -> Guesser:
    """Finds people whose friends favour one class, whichever class those friends are in."""
    prior = lesson.shares.mean(axis=0)
    circles = friendships(lesson.signals) @ known_shares(lesson) + 4 * prior
    leanings = circles / circles.sum(axis=1, keepdims=True)
    return lambda signals, people: log_shares(friendships(signals)[people] @ leanings + 2 * prior)
