"""Everything that the service knows, in memory, so that a read touches no disk."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from traitveil.cloaking.cloak import Cloak
from traitveil.cloaking.columns import Columns
from traitveil.data.sparse import Matrix, binary_matrix, row_lengths, select_entries
from traitveil.data.values import class_key
from traitveil.errors import listing
from traitveil.service.base import Base
from traitveil.service.errors import UnknownError
from traitveil.service.served import Served


@dataclass(frozen=True, slots=True)
class Person:
    """What the service has learnt about someone since it started from the base data."""

    user: str
    added: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    cloaks: tuple[Cloak, ...] = ()
    hidden: frozenset[str] = frozenset()
    """The footprints that the cloaks hide now."""
    shown: frozenset[str] = frozenset()
    """The others, kept only for someone with a cloak: the filter then settles most of their rows in one look."""

    def cloak_for(self, trait: str, value: str) -> Cloak | None:
        return next((cloak for cloak in self.cloaks if cloak.trait == trait and cloak.value == value), None)

    def without(self, trait: str, value: str) -> "Person":
        return replace(self, cloaks=tuple(c for c in self.cloaks if (c.trait, c.value) != (trait, value)))

    def wearing(self, cloak: Cloak) -> "Person":
        return replace(self, cloaks=(*self.without(cloak.trait, cloak.value).cloaks, cloak))


@dataclass(frozen=True, eq=False)
class World:
    """A change to one person replaces their entry. A change of models makes a new world, with its cloaks tightened."""

    base: Base
    secret: bytes
    models: Sequence[Served] = ()
    people: dict[str, Person] = field(default_factory=dict)
    erased: set[str] = field(default_factory=set)
    """The keys of the people who were ever erased."""
    ignored: set[str] = field(default_factory=set)
    """Those of them who are in the base data, whose rows there no longer count."""

    def key(self, user: str) -> str:
        """What the database calls a person, and all that is left of one who is erased."""
        return hashlib.blake2b(user.encode(), key=self.secret, digest_size=16).hexdigest()

    def row_of(self, user: str) -> int | None:
        return None if user in self.ignored else self.base.row_of.get(user)

    def erased_among(self, users: Sequence[str]) -> set[str]:
        """Those who were erased and have not come back."""
        if not self.erased:
            return set()
        found = self.ignored.intersection(users)
        if len(self.erased) > len(self.ignored):  # the others are known only by their keys
            strangers = set(users).difference(self.base.row_of).difference(self.people)
            found.update(user for user in strangers if self.key(user) in self.erased)
        return found.difference(self.people)

    def person(self, user: str) -> Person:
        if (found := self.people.get(user)) is not None:
            return found
        if self.row_of(user) is None:
            raise UnknownError(f"there is no person {listing([user])}")
        return Person(user)

    def items_of(self, person: Person) -> list[str]:
        """Each of their footprints once, hidden or not."""
        row = self.row_of(person.user)
        items = [] if row is None else [self.base.items[column] for column in self.base.columns_of(row).tolist()]
        return items + sorted(person.added.difference(items))

    def has(self, person: Person, item: str) -> bool:
        return item in person.added or ((row := self.row_of(person.user)) is not None and self.base.has(row, item))

    @cached_property
    def by_name(self) -> dict[tuple[str, str], Served]:
        return {served.name: served for served in self.models}

    @cached_property
    def weight_table(self) -> np.ndarray:
        """Models by the base data's items."""
        return np.array([self.base.columns.weights(served.weights) for served in self.models])

    def find(self, trait: str, value: str) -> Served | None:
        """In any letter case."""
        wanted = class_key(trait), class_key(value)
        alike = (one for one in self.models if (class_key(one.trait), class_key(one.value)) == wanted)
        return self.by_name.get((trait, value)) or next(alike, None)

    def served(self, trait: str, value: str) -> Served:
        if (found := self.find(trait, value)) is None:
            known = listing(" = ".join(name) for name in self.by_name)
            raise UnknownError(f"there is no inference {listing([f'{trait} = {value}'])}; there are {known}")
        return found

    def base_rows(self) -> Matrix:
        """Empty for the people who were erased."""
        rows = self.base.rows
        counts = np.ones(rows.shape[0], bool)
        counts[[self.base.row_of[user] for user in list(self.ignored)]] = False
        return rows if counts.all() else select_entries(rows, np.repeat(counts, row_lengths(rows)))

    def everyone(self, *, cloaked: bool = False) -> tuple[Matrix, Columns]:
        """All footprints so far. The base data's people and items keep their positions, and new ones follow."""
        people, base = list(self.people.values()), self.base_rows()
        row_of, position = dict(self.base.row_of), dict(self.base.columns.position)
        owners = [row_of.setdefault(person.user, len(row_of)) for person in people]
        position.update(
            (item, len(position)) for item in sorted({i for p in people for i in p.added} - position.keys())
        )

        def marked(lists: Iterable[frozenset[str]]) -> Matrix:
            columns = [[position[item] for item in items] for items in lists]
            rows = np.repeat(np.array(owners, int), list(map(len, columns)))
            return binary_matrix(rows, np.array([c for some in columns for c in some]), (len(row_of), len(position)))

        bounds = np.pad(base.indptr, (0, len(row_of) - base.shape[0]), "edge")
        rows = sp.csr_array((base.data, base.indices, bounds), shape=(len(row_of), len(position)))
        rows = rows.maximum(marked(person.added for person in people))
        return rows - marked(person.hidden for person in people) if cloaked else rows, Columns(list(position))
