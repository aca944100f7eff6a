"""Replace a column by secret tokens, with noise."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from traitveil.api.rewritten import Rewritten
from traitveil.data.loading import Data, as_dataset
from traitveil.data.output import private_folder
from traitveil.release.copies import in_id_order, without_copies
from traitveil.release.sources import column_of
from traitveil.release.tokenising import contrast_kept, epsilon, information_kept, tokenise_column
from traitveil.report.page import Page
from traitveil.report.reading import reading_summary
from traitveil.report.tokenise import tokenise_page

_MAPPING_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tokenisation(Rewritten):
    command: ClassVar[str] = "tokenise"

    mapping: dict[str, str]
    """The secret: what each token stands for."""

    def page(self) -> Page:
        return tokenise_page(self.summary, self.data.directed)

    def write_files(self, stage: Path) -> None:
        super().write_files(stage)
        secret = {"format": _MAPPING_FORMAT, "column": self.summary["column"], "tokens": self.mapping}
        text = json.dumps(secret, indent=2, ensure_ascii=False) + "\n"
        (private_folder(stage) / "mapping.json").write_text(text, encoding="utf-8")


def tokenise(data: Data, *, column: str, flip: float = 0.0, seed: int | None = None) -> Tokenisation:
    """Change each value to another with probability `flip`, then replace the values by random tokens.

    The tokens and flips are fresh on each run. Whoever knows a `seed` can repeat them, and so undo them.
    """
    data = as_dataset(data)
    true = column_of(data, column)
    tokenised = tokenise_column(true, flip, np.random.default_rng(seed))
    traits = data.table("traits")
    cells = tokenised.cells().gather(data.people.positions(traits.frame["user"]))
    tables, copies = without_copies(data, true.name)
    tables["traits"] = traits.with_frame(tables["traits"].frame.with_columns(cells))
    released = replace(data, tables={kind: in_id_order(table) for kind, table in tables.items()}, numeric={})
    count = len(true.values)
    summary = {
        "verdict": None,
        "column": true.name,
        "token_count": count,
        "people": int(true.known.sum()),
        "flip": flip,
        "epsilon": epsilon(count, flip),
        "information_kept": information_kept(true, flip),
        "contrast_kept": contrast_kept(count, flip),
        "other_columns": [name for name in released.trait_names if name != true.name],
        "copies_left_out": copies,
        "tables": reading_summary(data),
    }
    return Tokenisation(
        summary=summary,
        inputs=data.sources,
        data=released,
        mapping=dict(zip(tokenised.column.values, tokenised.meanings, strict=True)),
    )
