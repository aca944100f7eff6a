"""Run a study by name."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

from traitveil.api import studies
from traitveil.api.result import Result
from traitveil.errors import InputError, listing
from traitveil.runs import runs_on

if TYPE_CHECKING:
    from distributed import Client


def study(name: str, *arguments: Any, client: "Client | None" = None, **options: Any) -> Result:
    """Run one of the studies in `traitveil.api.studies`, which documents each one's arguments."""
    modules = {found.name.replace("_", "-"): found.name for found in pkgutil.iter_modules(studies.__path__)}
    if name not in modules:
        raise InputError(f"there is no study {name!r}; choose from {listing(modules)}")
    with runs_on(client):
        return getattr(import_module(f"{studies.__name__}.{modules[name]}"), modules[name])(*arguments, **options)
