"""A manager's controls over a pool and its engine. Imports no torch."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from al_engine.errors import InputError
from pickwise.jobs import queueing
from pickwise.jobs.models import Job
from pickwise.labeling import settling
from pickwise.learning.models import ModelVersion
from pickwise.pools import pools
from pickwise.pools.classes import Classes
from pickwise.pools.locking import locked
from pickwise.pools.models import Pool

ENGINE_JOBS = ("train", "refresh")


def training_settings(pool: Pool) -> dict[str, Any]:
    """A change to any of these makes the pool's model out of date."""
    return {name: value for name, value in asdict(pool.config).items() if name != "device"}


def configure(*, pool: Pool, **changes: Any) -> None:
    with locked(pool, even_archived=changes.keys() <= {"archived"}):
        overlap, before = (pool.overlap, pool.overlap_percent), training_settings(pool)
        for name, value in changes.items():
            setattr(pool, name, value)
        pools.check(pool)
        pool.save()
        if overlap != (pool.overlap, pool.overlap_percent):
            settling.settle_again(classes=Classes(pool), samples=pool.samples.filter(answer_count__gt=0))
        if pool.paused or pool.archived:
            queueing.cancel(pool_id=pool.pk, name__in=ENGINE_JOBS)
            return
        if before != training_settings(pool):
            queueing.cancel(pool_id=pool.pk, name="train")
        if before != training_settings(pool) or changes.keys() & {"paused", "archived"}:
            for name in ENGINE_JOBS:
                queueing.ensure(name, pool_id=pool.pk)


def retrain_now(*, pool: Pool) -> Job:
    with locked(pool):
        if pool.paused:
            raise InputError("Learning is paused in this pool. Resume it first.")
        if not pool.sample_count:
            raise InputError("This pool has no samples to train on.")
        ModelVersion.objects.filter(pool=pool).update(stale=True)
        queueing.ensure("train", pool_id=pool.pk)
        return Job.objects.filter(pool_id=pool.pk, name="train").latest("pk")


def delete_pool(*, pool: Pool) -> None:
    """Deletes its samples, labels and files for good."""
    folder = Path(settings.MEDIA_ROOT) / pool.storage_prefix
    with locked(pool, even_archived=True):
        # A job whose row is gone stops at its next heartbeat, and can't publish.
        Job.objects.filter(pool_id=pool.pk).delete()
        for invited in pool.invited.select_related("invitation"):
            invited.invitation.delete()
        pool.delete()
        transaction.on_commit(lambda: shutil.rmtree(folder, ignore_errors=True))
