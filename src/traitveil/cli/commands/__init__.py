"""One module per command, found by name. Each has a docstring, `add_arguments(parser)` and `run(args) -> int`.

Import the library inside `run`, so that `--help` stays quick.
"""
