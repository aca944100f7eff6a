"""Drop the hidden rows from a data set's tables, and change nothing else."""

from dataclasses import replace

import numpy as np

from traitveil.cloaking.activity import Activity
from traitveil.data.dataset import Dataset
from traitveil.data.sparse import Matrix, row_lengths, values_at


def without_hidden(activity: Activity, hidden: Matrix) -> Dataset:
    """Every repeat of a hidden pair goes too."""
    data, touched = activity.data, row_lengths(hidden) > 0
    tables = dict(data.tables)
    for kind in activity.kinds:
        people, columns = data.pairs(kind)
        suspects = np.flatnonzero(touched[people])
        offset = activity.item_count if kind == "graph" else 0
        stays = np.ones(len(people), bool)
        stays[suspects] = values_at(hidden, people[suspects], columns[suspects] + offset) == 0
        tables[kind] = tables[kind].with_frame(tables[kind].frame.filter(stays))
    return replace(data, tables=tables)
