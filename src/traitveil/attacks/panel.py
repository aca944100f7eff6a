"""The table of attackers, and the choice of a panel from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from traitveil.attacks import bayes, details, friends, landmarks, logistic, neighbours, trees
from traitveil.attacks.estimator import plug_in
from traitveil.attacks.protocol import Attacker
from traitveil.attacks.thesis.table import THESIS_ATTACKERS, sampled_attacker
from traitveil.errors import InputError, listing

STACK = "stack"
ALL = "default"

DEFAULT_ATTACKERS = {
    "tfidf-logistic": Attacker(logistic.learn_tfidf, "logistic regression on tf-idf rows", in_blocks=True),
    "logistic": Attacker(
        logistic.learn_plain, "logistic regression on plain rows, with a tuned penalty", in_blocks=True
    ),
    "bayes": Attacker(bayes.learn, "naive Bayes on the 1,000 most telling items", in_blocks=True),
    "forest": Attacker(
        trees.learn_forest,
        f"a forest on the 1,000 most telling items, each tree from at most {trees.PEOPLE_A_TREE:,} people",
        sample_size=200_000,
    ),
    "boosting": Attacker(trees.learn_boosting, "boosted trees on 64 directions of taste", sample_size=50_000),
    "landmarks": Attacker(landmarks.learn, "regions of taste where one class gathers", sample_size=50_000),
    "neighbours": Attacker(neighbours.learn, "the labels of the closest look-alikes", sample_size=200_000),
    "friends": Attacker(friends.learn_friends, "friends' labels", ("graph",), in_blocks=True),
    "friends-of-friends": Attacker(
        friends.learn_friends_of_friends, "friends' friends' labels", ("graph",), in_blocks=True
    ),
    "details": Attacker(details.learn_habits, "the mix of ratings, times and repeats", ("details",), in_blocks=True),
    "item-details": Attacker(
        details.learn_pairs, "ratings, times and repeats, item by item", ("details",), in_blocks=True
    ),
}
ATTACKERS = {**DEFAULT_ATTACKERS, **THESIS_ATTACKERS}

AttackerChoice: TypeAlias = str | Iterable[Any] | Mapping[str, Any] | None
"""Names and scikit-learn estimators, or a mapping that gives estimators names. "default" is the whole panel."""


@dataclass(frozen=True)
class Panel:
    attackers: Mapping[str, Attacker]
    stacked: bool


def choose_panel(choice: AttackerChoice, parts: Iterable[str]) -> Panel:
    """The panel for signals with these `parts`."""
    present = set(parts)
    if choice is None or isinstance(choice, str) or hasattr(choice, "fit"):
        choice = choice.split(",") if isinstance(choice, str) else [ALL if choice is None else choice]
    named = choice.items() if isinstance(choice, Mapping) else ((None, member) for member in choice)
    attackers: dict[str, Attacker] = {}
    stacked = False
    for label, member in named:
        if not isinstance(member, str):
            name = label or type(member).__name__
            unique = f"{name} {len(attackers) + 1}" if name in attackers or name == STACK else name
            attackers[unique] = member if isinstance(member, Attacker) else plug_in(member)
        elif (name := member.strip().lower()) == ALL:
            attackers |= {key: known for key, known in DEFAULT_ATTACKERS.items() if present.issuperset(known.needs)}
            stacked = True
        elif name == STACK:
            stacked = True
        elif not (found := ATTACKERS.get(name) or sampled_attacker(name)):
            raise InputError(f"there is no attacker {name!r}; choose from {listing([ALL, STACK, *ATTACKERS], 99)}")
        elif missing := set(found.needs) - present:
            raise InputError(f"the attacker {name!r} reads {missing.pop()}, which is absent or left out")
        else:
            attackers[name] = found
    if not attackers:
        return choose_panel(ALL, present)
    return Panel(attackers, stacked and len(attackers) > 1)
