"""What releases have shown and hidden so far, kept so that the next can repeat it.

If two releases differed on an entry, whoever held both would see an edit, and edits give the class away.
"""

import hashlib
import json
import secrets
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from traitveil.data.coding import Coder
from traitveil.data.ids import Vocabulary
from traitveil.data.output import private_folder
from traitveil.data.signals import Signals
from traitveil.data.sparse import entry_rows, select_entries, values_at
from traitveil.errors import InputError

FORMAT = 1
_KIND = "traitveil release"
_ODD = np.uint64(0x9E3779B97F4A7C15)
_PSEUDONYMS = "pseudonyms.csv"


def _none() -> np.ndarray:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Decisions:
    """Entries are kept as sorted 64-bit digests, not as a readable list."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    shown: np.ndarray = field(default_factory=_none)
    hidden: np.ndarray = field(default_factory=_none)
    pseudonyms: pl.DataFrame | None = None
    invented: bool = False
    """Whether a release added entries."""

    def recall(self, coder: Coder, signals: Signals) -> tuple[Signals, Signals]:
        """The entries of `signals` that were shown before, and those that were hidden."""
        digests = self._digests(coder, signals)

        def among(known: np.ndarray) -> Signals:
            tables = {kind: select_entries(signals.entries(kind), _in(each, known)) for kind, each in digests.items()}
            return Signals(**tables, directed=signals.directed)

        return among(self.shown), among(self.hidden)

    def extended(self, coder: Coder, before: Signals, after: Signals, pseudonyms: pl.DataFrame | None) -> "Decisions":
        shown, hidden, invented = [self.shown], [self.hidden], self.invented
        for kind, digests in self._digests(coder, before).items():
            entries = before.entries(kind)
            kept = values_at(after.tables[kind], entry_rows(entries), entries.indices) > 0
            shown.append(digests[kept])
            hidden.append(digests[~kept])
            invented |= bool(kept.sum() < after.entries(kind).nnz)
        return Decisions(self.salt, _merged(shown), _merged(hidden), pseudonyms, invented)

    def _digests(self, coder: Coder, signals: Signals) -> dict[str, np.ndarray]:
        people, digests = self._hashed(coder.people, "person"), {}
        for kind in signals.tables:
            entries = signals.entries(kind)
            columns = self._hashed(coder.items, "item") if kind == "footprints" else people
            # Ids are sorted, so an undirected edge has its ends in the same order in every data set.
            digests[kind] = people[entry_rows(entries)] * _ODD + columns[entries.indices]
        return digests

    def _hashed(self, vocabulary: Vocabulary, role: str) -> np.ndarray:
        key = f"{role} {self.salt}".encode()
        parts = (hashlib.blake2b(name.encode(), digest_size=8, key=key).digest() for name in vocabulary.ids)
        return np.frombuffer(b"".join(parts), "<u8")

    def write(self, stage: Path) -> None:
        folder = private_folder(stage)
        header = {"kind": _KIND, "format": FORMAT, "salt": self.salt, "invented": self.invented}
        header["pseudonyms"] = None if self.pseudonyms is None else _checksum(self.pseudonyms)
        with (folder / "policy").open("wb") as file:
            np.savez(file, header=json.dumps(header), shown=self.shown, hidden=self.hidden)
        if self.pseudonyms is not None:
            self.pseudonyms.write_csv(folder / _PSEUDONYMS)


def read_decisions(folder: Path) -> Decisions:
    """From the output folder of `protect`."""
    path = folder / "private" / "policy"
    if not path.is_file():
        raise InputError(f"{folder} holds no earlier release: there is no {path}")
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].item())
            if header["kind"] != _KIND:
                raise ValueError("another kind of file")
            if header["format"] <= FORMAT:
                pseudonyms = None if header["pseudonyms"] is None else _read_pseudonyms(folder, header["pseudonyms"])
                return Decisions(header["salt"], stored["shown"], stored["hidden"], pseudonyms, header["invented"])
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path.parent} is damaged, or was not written by `protect`; use another copy") from error
    raise InputError(f"{path} has format {header['format']}, newer than this release reads; upgrade traitveil")


def _read_pseudonyms(folder: Path, checksum: int) -> pl.DataFrame:
    table = pl.read_csv((folder / "private" / _PSEUDONYMS).read_bytes(), infer_schema=False)
    if _checksum(table) != checksum:
        raise ValueError("the pseudonyms have changed")
    return table


def _checksum(pseudonyms: pl.DataFrame) -> int:
    return zlib.crc32(json.dumps(pseudonyms.select("user", "pseudonym").rows()).encode())


def _merged(parts: list[np.ndarray]) -> np.ndarray:
    digests = np.sort(np.concatenate(parts))
    return digests[np.append(True, digests[1:] != digests[:-1])[: len(digests)]]


def _in(digests: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pl.Series(digests).is_in(pl.Series(known).implode()).to_numpy()
