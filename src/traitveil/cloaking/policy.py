"""A policy: everyone's cloaks. It reveals who hides what, so it is a secret."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from traitveil.cloaking.activity import Activity
from traitveil.cloaking.cloak import Cloak, lost_to
from traitveil.data.sparse import Matrix
from traitveil.data.values import class_key
from traitveil.errors import InputError, listing


class Policy:
    """Immutable. It holds one cloak for each person, trait and value; of two, the later counts."""

    def __init__(self, cloaks: Iterable[Cloak] = ()) -> None:
        self._cloaks = {cloak.name: cloak for cloak in cloaks}

    def __iter__(self) -> Iterator[Cloak]:
        return iter(self._cloaks.values())

    def __len__(self) -> int:
        return len(self._cloaks)

    def __repr__(self) -> str:
        return f"Policy({len(self):,} cloaks of {len(self.users):,} people)"

    @property
    def users(self) -> set[str]:
        return {cloak.user for cloak in self}

    @property
    def methods(self) -> dict[str, int]:
        return dict(Counter(cloak.method for cloak in self))

    def get(self, user: str, trait: str, value: str) -> Cloak | None:
        return self._cloaks.get((user, trait, value))

    def extended(self, cloaks: Iterable[Cloak]) -> "Policy":
        return Policy([*self, *cloaks])

    def withdrawn(self, users: Iterable[object], trait: str | None = None, value: object = None) -> "Policy":
        """Without these people's cloaks: all of them, or those for one trait, or for one of its values."""
        leaving = {str(user) for user in users}

        def matches(name: str, wanted: object) -> bool:
            return wanted is None or class_key(name) == class_key(wanted)

        gone = {c.name for c in self if c.user in leaving and matches(c.trait, trait) and matches(c.value, value)}
        if unknown := leaving - {user for user, _, _ in gone}:
            about = " = ".join(str(part) for part in (trait, value) if part is not None)
            raise InputError(f"the policy has no {about + ' ' if about else ''}cloak for {listing(sorted(unknown), 3)}")
        return Policy(cloak for cloak in self if cloak.name not in gone)

    def present_in(self, activity: Activity) -> tuple[list[Cloak], np.ndarray]:
        """The cloaks of the people who are in the data, and the row of each."""
        owners = activity.data.people.positions(cloak.user for cloak in self)
        return [cloak for cloak, owner in zip(self, owners, strict=True) if owner >= 0], owners[owners >= 0]

    def hidden_in(self, activity: Activity) -> Matrix:
        """People by columns: what a model may not see."""
        return lost_to(*self.present_in(activity), activity.rows, activity.columns, activity.mutual_from)
