"""Measure what footprints and friendships give away, close the leak, and check that it stays closed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from traitveil.errors import InputError

if TYPE_CHECKING:
    from traitveil.data.dataset import Dataset as Dataset
    from traitveil.data.loading import load as load

_COMMANDS = [
    "apply",
    "audit",
    "check_release",
    "clean",
    "cloak",
    "compare",
    "demo",
    "explain",
    "places",
    "protect",
    "serve",
    "study",
    "tokenise",
    "verify",
    "withdraw",
]
# Imported on first use: the numeric libraries take a second to load, and `--help` needs none of them.
_HOMES = {
    "Dataset": "data.dataset",
    "load": "data.loading",
} | {command: f"api.{command}" for command in _COMMANDS}

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'traitveil' has no attribute {name!r}")
    return getattr(import_module(f"traitveil.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
