"""Ids as the data set spells them, so that a stray space or another Unicode form cannot slip past a cloak."""

import polars as pl

from traitveil.data.values import plain_text


def plain_ids(ids: list[str]) -> list[str]:
    joined = "".join(ids)
    if joined.isascii() and joined.isprintable() and " " not in joined:  # as nearly all are
        return ids
    return plain_text(pl.Series(ids, dtype=pl.String)).to_list()


def plain_id(given: str | int) -> str:
    (plain,) = plain_ids([str(given)])
    if not plain:
        raise ValueError("it is blank")
    return plain
