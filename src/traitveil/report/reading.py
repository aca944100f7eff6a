"""The part of every report that accounts for the rows read."""

from typing import Any

from traitveil.data.dataset import Dataset
from traitveil.report.page import Block, Grid, Section


def reading_summary(data: Dataset) -> dict[str, Any]:
    return {
        kind: {"rows": table.height, "left_out": dict(table.left_out), "notes": list(table.notes)}
        for kind, table in data.tables.items()
    }


def reading_section(tables: dict[str, Any]) -> Section:
    """Show a `reading_summary`."""
    rows = [
        [kind, what, count]
        for kind, table in tables.items()
        for what, count in [("read", table["rows"]), *((f"left out: {why}", n) for why, n in table["left_out"].items())]
    ]
    blocks: list[Block] = [Grid(["Table", "Rows", "Count"], rows)]
    return Section("What was read", blocks + [note for table in tables.values() for note in table["notes"]])
