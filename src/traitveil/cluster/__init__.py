"""Run on Dask. Needs the extra `cluster`."""
