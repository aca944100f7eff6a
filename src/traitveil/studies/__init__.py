"""Comparisons and experiments, made of the packages below this one."""
