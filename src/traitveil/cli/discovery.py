"""Make a subcommand of every module in a package."""

import argparse
import pkgutil
from importlib import import_module
from types import ModuleType


def add_subcommands(parser: argparse.ArgumentParser, package: ModuleType, noun: str) -> list[argparse.ArgumentParser]:
    """The chosen module's name ends up in `args.<noun>`, and its `run` in `args.run_<noun>`."""
    choices = parser.add_subparsers(dest=noun, metavar=noun.upper(), required=True)
    for found in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{found.name}")
        child = choices.add_parser(found.name.replace("_", "-"), help=module.__doc__, description=module.__doc__)
        module.add_arguments(child)
        child.set_defaults(**{f"run_{noun}": module.run})
    return list(choices.choices.values())
