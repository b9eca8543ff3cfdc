"""Rows of per-sample arrays, in write-once files that several processes share. Imports no torch."""

import mmap
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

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


@dataclass(frozen=True)
class Shard:
    """What is remembered of a file, since parsing its header takes longer than scoring its rows."""

    path: Path
    size: int
    dtype: np.dtype[np.void]
    ids: Ids

    @classmethod
    def read(cls, path: Path) -> Self:
        with _reading(path):
            rows = np.load(path, mmap_mode="r")
            return cls(path, rows.offset + rows.nbytes, rows.dtype, np.array(rows["id"]))

    def rows(self) -> Rows:
        with _reading(self.path), self.path.open("rb", buffering=0) as file:
            # Copy-on-write, since torch takes only writable arrays.
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            if len(mapped) != self.size:  # Rows were erased a moment ago.
                return np.asarray(np.load(self.path, mmap_mode="c"))
        return np.frombuffer(mapped, self.dtype, offset=self.size - len(self.ids) * self.dtype.itemsize)


class Shards:
    """A folder of .npy files. One is mapped at a time, so memory doesn't grow with their number."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[Path, Shard] = {}

    def append(self, rows: Rows) -> None:
        if len(rows):
            _write(self.folder / f"{uuid.uuid4().hex}.npy", rows)

    def __iter__(self) -> Iterator[Rows]:
        return (shard.rows() for shard in self._list())

    def ids(self) -> Ids:
        return _ids_of(self._list())

    def take(self, ids: Ids) -> Rows:
        """The rows of those ids, which must be stored, in the same order."""
        wanted, places = np.unique(ids, return_inverse=True)
        shards, found = self._list(), np.zeros(len(wanted), bool)
        taken = np.zeros(len(wanted), shards[0].dtype if shards else [])
        for shard, hits in _holding(shards, wanted):
            rows = shard.rows()
            rows = rows[hits if len(rows) == len(hits) else np.isin(rows["id"], wanted)]
            where = np.searchsorted(wanted, rows["id"])
            taken[where], found[where] = rows, True
        if not found.all():
            raise CacheError(f"Some samples are missing from {self.folder}.")
        return taken[places]

    def erase(self, ids: Ids) -> None:
        for shard, _ in _holding(self._list(), ids):
            rows = shard.rows()
            # The mapping must be dropped first: Windows won't replace a file that is mapped.
            rows = rows[~np.isin(rows["id"], ids)]
            _write(shard.path, rows)

    def repair(self) -> None:
        """Delete damaged files, so that their rows count as not yet made."""
        for path in self.folder.glob("*.npy"):
            try:
                self._known[path] = self._shard(path)
            except CacheError:
                path.unlink(missing_ok=True)

    def _list(self) -> list[Shard]:
        self._known = known = {path: self._shard(path) for path in sorted(self.folder.glob("*.npy"), key=str)}
        return list(known.values())

    def _shard(self, path: Path) -> Shard:
        known = self._known.get(path)
        with _reading(path):
            return known if known and known.size == path.stat().st_size else Shard.read(path)


def _ids_of(shards: list[Shard]) -> Ids:
    return np.concatenate([NO_IDS, *(shard.ids for shard in shards)])


def _holding(shards: list[Shard], ids: Ids) -> Iterator[tuple[Shard, NDArray[np.bool_]]]:
    """The shards that hold any of those ids, and in which rows."""
    hits, start = np.isin(_ids_of(shards), ids), 0
    for shard in shards:
        own, start = hits[start : start + len(shard.ids)], start + len(shard.ids)
        if own.any():
            yield shard, own


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, IndexError) as error:
        raise CacheError(f"{path} is missing or damaged: {error}") from error


def _write(path: Path, rows: Rows) -> None:
    with writing(path) as temporary, temporary.open("wb") as file:
        np.save(file, rows)
