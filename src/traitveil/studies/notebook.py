"""Finished rows of a long run, kept on disk so that it can resume. They are aggregates, and name no person."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1


class Notebook:
    def __init__(self, folder: Path | None, settings: Any, arrays: Iterable[np.ndarray]) -> None:
        """A row is only recalled by a run with the same settings and data."""
        self._folder, self._digest = folder, hashlib.blake2b(repr((FORMAT, settings)).encode(), digest_size=16)
        for array in arrays if folder else ():
            self._digest.update(repr(array.shape).encode() + array.tobytes())
        self.recalled: list[str] = []

    def has(self, name: str) -> bool:
        return self._read(name) is not None

    def recall_or(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if (row := self._read(name)) is not None:
            self.recalled.append(name)
            return row
        row = compute()
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._path(self._folder, name).write_text(json.dumps(row), encoding="utf-8")
        return row

    def _read(self, name: str) -> dict[str, Any] | None:
        if self._folder:
            with suppress(FileNotFoundError, ValueError):  # a file that was cut short is simply computed again
                return json.loads(self._path(self._folder, name).read_text(encoding="utf-8"))
        return None

    def _path(self, folder: Path, name: str) -> Path:
        digest = self._digest.copy()
        digest.update(name.encode())
        return folder / f"{digest.hexdigest()}.json"
