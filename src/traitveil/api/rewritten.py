"""A result that holds a whole data set with a changed traits table."""

from dataclasses import dataclass
from pathlib import Path

from traitveil.api.result import Result
from traitveil.data.dataset import Dataset
from traitveil.data.writing import write_table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rewritten(Result):
    data: Dataset

    def write_files(self, stage: Path) -> None:
        for table in self.data.tables.values():
            write_table(table, stage / "data")
