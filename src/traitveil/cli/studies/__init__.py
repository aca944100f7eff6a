"""One module per study, found by name, in the same form as a command."""
