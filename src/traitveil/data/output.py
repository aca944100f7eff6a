"""An output folder that appears whole or not at all, and never costs the user a file."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from traitveil.errors import InputError

# Names what the last run wrote, so that the next replaces exactly that.
MANIFEST = ".traitveil.json"
_REPORTS = {"report.html", "report.json"}


def private_folder(stage: Path) -> Path:
    """The owner-only part of an output."""
    folder = stage / "private"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def check_destination(out: Path, command: str, inputs: Iterable[Path]) -> set[str]:
    """Refuse a folder that cannot safely take this command's output. Returns the names that an earlier run wrote."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; name a folder for the output")
    try:
        manifest = json.loads((out / MANIFEST).read_text(encoding="utf-8"))
        writer, earlier = manifest["command"], {path.name for path in out.iterdir()} & set(manifest["names"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return set()
    if writer != command and earlier - _REPORTS:
        raise InputError(f"{out} holds the output of `{writer}`, which would be lost; name another folder")
    for source in inputs:
        if any(source.resolve().is_relative_to((out / name).resolve()) for name in earlier):
            raise InputError(f"writing to {out} would overwrite the input {source}; name another folder")
    return earlier


@contextmanager
def staged_output(out: Path, command: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder; when the block ends well, its contents replace the earlier output in `out`."""
    earlier = check_destination(out, command, inputs)
    created = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=out))
    replaced = False
    try:
        stage = scratch / "new"
        stage.mkdir()
        yield stage
        names = {path.name for path in stage.iterdir()}
        if taken := sorted(name for name in names - earlier if (out / name).exists()):
            raise InputError(f"{out / taken[0]} exists and is not traitveil's output; name another folder")
        for path in stage.glob("private/**/*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        (stage / MANIFEST).write_text(json.dumps({"command": command, "names": sorted(names)}), encoding="utf-8")
        leaving = [(out / name, scratch / f"old-{name}") for name in (*earlier, MANIFEST) if (out / name).exists()]
        _move_all(leaving + [(stage / name, out / name) for name in (MANIFEST, *sorted(names))])
        replaced = True
    finally:
        # If putting the earlier output back was itself interrupted, the scratch folder has the only copy.
        if replaced or not any(scratch.glob("old-*")):
            shutil.rmtree(scratch, ignore_errors=True)
        if created and not any(out.iterdir()):
            out.rmdir()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise
