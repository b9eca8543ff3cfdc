"""Rows of per-sample arrays, in write-once files that several processes share. Imports no torch."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from al_engine.data import NO_IDS, Ids
from al_engine.errors import CacheError

# A structured array with an "id" field.
Rows = NDArray[np.void]
TEMPORARY = ".tmp"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` once it is whole, so that a killed writer leaves no half of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(uuid.uuid4().hex + TEMPORARY)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def as_rows(ids: Ids, **columns: NDArray[Any]) -> Rows:
    columns = {"id": ids, **columns}
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    rows = np.zeros(len(ids), np.dtype(fields, align=True))
    for name, column in columns.items():
        rows[name] = column
    return rows


class Shards:
    """A folder of .npy files. One is mapped at a time, so memory doesn't grow with their number."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ids: dict[tuple[Path, int, int], Ids] = {}

    def append(self, rows: Rows) -> None:
        if len(rows):
            self._write(self.folder / f"{uuid.uuid4().hex}.npy", rows)

    def __iter__(self) -> Iterator[Rows]:
        return (self._map(path) for path in self._paths())

    def ids(self) -> Ids:
        return np.concatenate([NO_IDS, *(ids for _, ids in self._index())])

    def take(self, ids: Ids) -> Rows:
        """The rows of those ids, which must be stored, in the same order."""
        wanted, places = np.unique(ids, return_inverse=True)
        taken, found = None, np.zeros(len(wanted), bool)
        for path, held in self._index():
            if (hits := np.isin(held, wanted)).any():
                rows = self._map(path)
                if len(rows) != len(held):  # Some were erased a moment ago.
                    return self.take(ids)
                taken = np.zeros(len(wanted), rows.dtype) if taken is None else taken
                where = np.searchsorted(wanted, held[hits])
                taken[where], found[where] = rows[hits], True
        if taken is None or not found.all():
            raise CacheError(f"Some samples are missing from {self.folder}.")
        return taken[places]

    def erase(self, ids: Ids) -> None:
        for path, held in self._index():
            if np.isin(held, ids).any():
                rows = self._map(path)
                rows = rows[~np.isin(rows["id"], ids)]
                self._write(path, rows)

    def repair(self) -> None:
        """Delete damaged files, so that their rows count as not yet made."""
        for path in self._paths():
            try:
                self._ids_in(path, self._ids)
            except CacheError:
                path.unlink(missing_ok=True)

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.npy"))

    def _index(self) -> list[tuple[Path, Ids]]:
        known, self._ids = self._ids, {}
        return [(path, self._ids_in(path, known)) for path in self._paths()]

    def _ids_in(self, path: Path, known: dict[tuple[Path, int, int], Ids]) -> Ids:
        with self._reading(path):
            status = path.stat()
            key = (path, status.st_size, status.st_mtime_ns)
            self._ids[key] = known[key] if key in known else np.array(self._map(path)["id"])
            return self._ids[key]

    def _map(self, path: Path) -> Rows:
        # Copy-on-write, since torch takes only writable arrays.
        with self._reading(path):
            return np.asarray(np.load(path, mmap_mode="c"))

    @staticmethod
    @contextmanager
    def _reading(path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, EOFError, IndexError) as error:
            raise CacheError(f"{path} is missing or damaged: {error}") from error

    @staticmethod
    def _write(path: Path, rows: Rows) -> None:
        with writing(path) as temporary, temporary.open("wb") as file:
            np.save(file, rows)
