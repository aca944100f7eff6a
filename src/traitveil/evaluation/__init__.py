"""Leakage, intervals, verdicts and utility."""
