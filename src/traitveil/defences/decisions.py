"""What releases have shown and hidden so far, kept so that the next can repeat it.

If two releases differed on an entry, whoever held both would see an edit, and edits give the class away.
"""

import hashlib
import json
import secrets
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from traitveil.blocks import Blocks
from traitveil.data.coding import Coder
from traitveil.data.ids import Vocabulary
from traitveil.data.output import private_folder
from traitveil.data.signals import Signals
from traitveil.data.sparse import Matrix, marked, row_lengths, select_entries
from traitveil.data.spread.matrix import PerRow, blockwise, rowwise
from traitveil.errors import InputError

FORMAT = 1
_KIND = "traitveil release"
_ODD = np.uint64(0x9E3779B97F4A7C15)
_PSEUDONYMS = "pseudonyms.csv"


def _none() -> np.ndarray:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Decisions:
    """Entries are kept as 64-bit digests in rising order, not as a readable list."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    shown: np.ndarray = field(default_factory=_none)
    hidden: np.ndarray = field(default_factory=_none)
    pseudonyms: pl.DataFrame | None = None
    invented: bool = False
    """Whether a release added entries."""
    latest: Sequence[Blocks[list[np.ndarray]]] = ()
    """For each table of a release that is not written yet: its new digests, shown and hidden, by block."""

    def recall(self, coder: Coder, signals: Signals) -> tuple[Signals, Signals]:
        """The entries of `signals` that were shown before, and those that were hidden."""
        people, columns = self._hashes(coder, signals)

        def among(known: np.ndarray) -> Signals:
            tables = {
                kind: rowwise(_among, signals.entries(kind), PerRow(people), each, known, in_runs=True)
                for kind, each in columns.items()
            }
            return Signals(**tables, directed=signals.directed)

        return among(self.shown), among(self.hidden)

    def extended(
        self, coder: Coder, before: Signals, after: Signals, pseudonyms: pl.DataFrame | None, *, invented: bool
    ) -> "Decisions":
        (people, columns), known = self._hashes(coder, before), (self.shown, self.hidden)
        latest = [
            blockwise(_new_digests, before.entries(kind), after.tables[kind], PerRow(people), each, known)
            for kind, each in columns.items()
        ]
        return replace(self, pseudonyms=pseudonyms, invented=self.invented or invented, latest=latest)

    def _hashes(self, coder: Coder, signals: Signals) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Of each person, and of each table's columns."""
        people = self._hashed(coder.people, "person")
        return people, {
            kind: self._hashed(coder.items, "item") if kind == "footprints" else people for kind in signals.tables
        }

    def _hashed(self, vocabulary: Vocabulary, role: str) -> np.ndarray:
        key = f"{role} {self.salt}".encode()
        parts = (hashlib.blake2b(name.encode(), digest_size=8, key=key).digest() for name in vocabulary.ids)
        return np.frombuffer(b"".join(parts), "<u8")

    def write(self, stage: Path) -> None:
        folder = private_folder(stage)
        header = {"kind": _KIND, "format": FORMAT, "salt": self.salt, "invented": self.invented}
        header["pseudonyms"] = None if self.pseudonyms is None else _checksum(self.pseudonyms)
        with zipfile.ZipFile(folder / "policy", "w") as archive:
            with archive.open("header.npy", "w") as file:
                np.save(file, json.dumps(header))
            for side, (name, digests) in enumerate({"shown": self.shown, "hidden": self.hidden}.items()):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    self._write_digests(file, digests, side)
        if self.pseudonyms is not None:
            self.pseudonyms.write_csv(folder / _PSEUDONYMS)

    def _write_digests(self, file: IO[bytes], digests: np.ndarray, side: int) -> None:
        count = len(digests) + sum(blocks.total(lambda sides: len(sides[side])) for blocks in self.latest)
        np.lib.format.write_array_header_1_0(file, {"descr": "<u8", "fortran_order": False, "shape": (count,)})
        for part in chain([digests], *(blocks.stream(lambda sides: sides[side]) for blocks in self.latest)):
            file.write(part.astype("<u8", copy=False).data)


def _digests(entries: Matrix, people: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # Ids are sorted, so an undirected edge has its ends in the same order in every data set.
    return np.repeat(people * _ODD, row_lengths(entries)) + columns[entries.indices]


def _among(entries: Matrix, people: np.ndarray, columns: np.ndarray, known: np.ndarray) -> Matrix:
    digests, found = _digests(entries, people, columns), np.empty(entries.nnz, bool)
    order = np.argsort(digests)  # searching in order is many times faster
    found[order] = _in(digests[order], known)
    return select_entries(entries, found)


def _new_digests(
    entries: Matrix, after: Matrix, people: np.ndarray, columns: np.ndarray, known: Sequence[np.ndarray]
) -> list[np.ndarray]:
    digests, kept = _digests(entries, people, columns), marked(entries, after)
    sides = np.sort(digests[kept]), np.sort(digests[~kept])
    return [new[~_in(new, old)] for new, old in zip(sides, known, strict=True)]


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
                shown, hidden = stored["shown"], stored["hidden"]
                shown.sort()
                hidden.sort()
                return Decisions(header["salt"], shown, hidden, pseudonyms, header["invented"])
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


def _in(digests: np.ndarray, known: np.ndarray) -> np.ndarray:
    if not len(known):
        return np.zeros(len(digests), bool)
    return known.take(np.searchsorted(known, digests), mode="clip") == digests
