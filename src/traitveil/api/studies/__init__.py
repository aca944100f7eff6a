"""One module per study, each with a function of its own name that returns a `Result`."""
