"""The public functions and their results; one module per command."""
