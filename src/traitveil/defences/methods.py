"""The table of defences."""

from traitveil.defences.balance.rounds import balance
from traitveil.defences.protocol import Defence
from traitveil.defences.suppress import suppress
from traitveil.errors import InputError, listing

DEFENCES = {
    "balance": Defence(balance, "hides entries until the classes look alike"),
    "suppress": Defence(suppress, "hides the most one-sided items for everyone"),
}


def choose_defence(name: str, tables: list[str]) -> Defence:
    if name not in DEFENCES:
        raise InputError(f"there is no method {name!r}; choose from {listing(DEFENCES, 99)}")
    if missing := [kind for kind in DEFENCES[name].needs if kind not in tables]:
        raise InputError(f"the method {name!r} needs the {missing[0]} table, which is absent or left out by --signal")
    return DEFENCES[name]
