"""A pool as the engine takes it: arrays of ids."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from django.db.models import Count, QuerySet
from numpy.typing import NDArray

from al_engine.config import Config
from al_engine.data import Ids, Labels, Samples
from al_engine.errors import InputError
from al_engine.learner import Learner
from pickwise import bulk
from pickwise.labeling.models import Action, Answer
from pickwise.learning import engine_files
from pickwise.pools import kinds
from pickwise.pools.models import ANSWERED, LEARNT_FROM, MAY_HAVE_A_LABEL, Pool, Sample, Source

# A worker keeps this many pools' catalogues and networks in memory.
POOLS_KEPT = 2
RECENT_EVENTS = 100


@dataclass(frozen=True)
class Catalogue:
    """What doesn't change as people label, in rising order of id."""

    ids: Ids
    draws: Ids
    # The same number for samples with the same content.
    contents: Ids
    files: NDArray[np.bytes_]
    kind: kinds.Kind

    @cached_property
    def random_order(self) -> Ids:
        return self.ids[np.argsort(-self.draws, kind="stable")]

    def read(self, sample_id: int) -> bytes:
        (content,) = self.read_many([sample_id])
        if content is None:
            raise InputError(f"The content of sample {sample_id} is gone.")
        return content

    def read_many(self, ids: list[int]) -> Iterator[bytes | None]:
        return self.kind.read_many(ids, (name.decode() for name in self.files[self.ids.searchsorted(ids)]))


class Snapshot:
    """Reflects at least the events up to `pool.sequence`, as that was read first."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.learner = _learner(engine_files.folder(pool), pool.config)
        self._catalogue = _catalogue(pool.pk, kinds.of(pool), pool.samples_version, engine_files.folder(pool))

    @cached_property
    def samples(self) -> Samples:
        ids = self._catalogue.random_order
        unusable = _ids(self.pool.samples.filter(status=Sample.Status.UNUSABLE))
        return Samples(ids[~np.isin(ids, unusable)], self._catalogue.read, self._catalogue.read_many)

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the samples to learn from do."""
        return hashlib.sha256(self.samples.ids.data).hexdigest()

    @cached_property
    def labels(self) -> Labels:
        labelled = self.pool.samples.filter(status__in=MAY_HAVE_A_LABEL, role__in=LEARNT_FROM).exclude(source="")
        ids, classes = bulk.integer_columns(labelled, "pk", "label")
        order = np.argsort(ids)
        return Labels(ids[order], classes[order])

    def askable(self) -> Ids:
        """One sample for each content that has no answer, outside the reserve."""
        catalogue = self._catalogue
        answered = np.isin(catalogue.ids, _ids(self.pool.samples.filter(status__in=ANSWERED)))
        by_model = _ids(self.pool.samples.filter(status=Sample.Status.MODEL))
        wanted = (catalogue.draws >= self.pool.reserve) & ~np.isin(catalogue.contents, catalogue.contents[answered])
        wanted &= ~np.isin(
            catalogue.ids,
            np.concatenate([self._skipped_by_everyone(), by_model, np.array(self.pool.check_ids, np.int64)]),
        )
        rows = np.flatnonzero(wanted)
        first_with_content = np.full(len(wanted), -1)
        first_with_content[catalogue.contents[rows[::-1]]] = rows[::-1]
        askable: Ids = catalogue.ids[rows[first_with_content[catalogue.contents[rows]] == rows]]
        return askable

    def _skipped_by_everyone(self) -> Ids:
        """By everyone who is labelling now. Such samples would stay at the head of the queue for ever."""
        latest = self.pool.events.filter(sequence__gt=self.pool.sequence - RECENT_EVENTS, source=Source.HUMAN)
        people = set(latest.values_list("user", flat=True))
        answers = Answer.objects.filter(pool=self.pool, user__in=people, action=Action.SKIP)
        skips = answers.values("sample").annotate(skips=Count("pk")).filter(skips=len(people))
        return _ids(skips, "sample")


def of_pool(pool_id: int | None) -> Snapshot | None:
    """None if the engine has nothing to do in this pool."""
    pool = Pool.objects.filter(pk=pool_id or 0, paused=False, archived=False).first()
    snapshot = pool and Snapshot(pool)
    return snapshot if snapshot and len(snapshot.samples.ids) else None


def _ids(rows: QuerySet[Any, Any], column: str = "pk") -> Ids:
    ids: Ids = bulk.integer_columns(rows, column)[0]
    return ids


@lru_cache(POOLS_KEPT)
def _learner(folder: Path, config: Config) -> Learner:
    return Learner(folder, config)


@lru_cache(POOLS_KEPT)
def _catalogue(pool_id: int, kind: kinds.Kind, samples_version: int, storage: Path) -> Catalogue:
    """The last two arguments only tell a pool's catalogues apart."""
    rows = Sample.objects.filter(pool_id=pool_id).order_by("pk").values_list("pk", "draw", "digest", "file")
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, "S1"), np.empty(0, "S1"))]
    for chunk in bulk.chunks(rows.iterator(chunk_size=10_000)):
        ids, draws, digests, files = zip(*chunk, strict=True)
        parts.append((np.array(ids), np.array(draws), np.array(digests, "S24"), np.array(files, "S")))
    all_ids, all_draws, all_digests, all_files = map(np.concatenate, zip(*parts, strict=True))
    return Catalogue(all_ids, all_draws, np.unique(all_digests, return_inverse=True)[1], all_files, kind)
