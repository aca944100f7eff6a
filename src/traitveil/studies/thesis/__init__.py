"""The experiments of Reynolds's thesis, on any data set."""
