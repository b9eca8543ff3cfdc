"""Adding rows for samples whose files are stored, and reading those files."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from django.core.files.storage import default_storage

from pickwise import bulk
from pickwise.jobs import queueing
from pickwise.pools.locking import locked
from pickwise.pools.models import DRAW_RANGE, Pool, Sample

LARGEST_RESERVE = 3000
# The engine starts once an import has been quiet for this long, so that its first look is at the whole pool.
IMPORT_QUIET_SECONDS = 1.5


class NewSample(NamedTuple):
    key: str
    digest: str
    file: str
    width: int
    height: int


def add_samples(*, pool: Pool, samples: Sequence[NewSample]) -> list[NewSample]:
    """Add those whose keys are new, in one short transaction, and return them. Pass a few thousand at a time."""
    with locked(pool):
        by_key = {sample.key: sample for sample in reversed(samples)}
        for keys in bulk.chunks(list(by_key)):
            for key in Sample.objects.filter(pool=pool, key__in=keys).values_list("key", flat=True):
                del by_key[key]
        new = list(reversed(by_key.values()))
        if new:
            rows = ((*sample, _draw(pool.seed, sample.key)) for sample in new)
            bulk.insert(Sample, (*NewSample._fields, "draw"), rows, pool_id=pool.pk)
            count_change(pool, len(new))
    return new


def count_change(pool: Pool, change: int) -> None:
    """Record that samples were added or deleted. Needs the pool's lock."""
    pool.sample_count += change
    pool.samples_version += 1
    # It only shrinks: a sample that strategies have seen can't become a random one again.
    before, pool.reserve = pool.reserve, min(pool.reserve, DRAW_RANGE * LARGEST_RESERVE // max(pool.sample_count, 1))
    released = pool.samples.filter(status__in=Sample.Status.values, draw__gte=pool.reserve, draw__lt=before)
    released.filter(role=Sample.Role.AUDIT).update(role=Sample.Role.TRAIN)
    pool.save(update_fields=["sample_count", "samples_version", "reserve"])
    queueing.ensure("refresh", pool_id=pool.pk, delay=IMPORT_QUIET_SECONDS)


def read_file(name: str) -> bytes:
    with default_storage.open(name) as file:
        return bytes(file.read())


def _draw(seed: int, key: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed}:{key}".encode(), digest_size=8).digest()) % DRAW_RANGE
