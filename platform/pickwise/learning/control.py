"""A manager's controls over a pool and its engine. Imports no torch."""

import os
import re
from pathlib import Path
from typing import Any

from django.conf import settings

from al_engine.errors import InputError
from pickwise import bulk
from pickwise.jobs import queueing
from pickwise.jobs.models import LIVE, Job
from pickwise.labeling import settling
from pickwise.labeling.models import Answer, Event, Lease, Suspect
from pickwise.learning.models import ModelVersion
from pickwise.pools import pools
from pickwise.pools.classes import Classes
from pickwise.pools.locking import locked
from pickwise.pools.models import Content, Pool, Sample

ENGINE_JOBS = ("train", "refresh")
# A job that was under way may write some more files before it learns that its pool is gone.
STRAGGLERS_SECONDS = 120


def check_model(model: str) -> None:
    """Pages and the API may name a folder of weights only where an admin has let the server read."""
    name = model.partition(":")[2]
    if re.fullmatch(r"(hf[-_]hub:)?([\w-][\w.-]*/)?[\w-][\w.-]*|", name) and not os.path.lexists(name):
        return
    if not any(Path(name).resolve().is_relative_to(folder) for folder in settings.IMPORT_FOLDERS):
        raise InputError(f"{name!r} is neither a model's name nor a folder inside PICKWISE_IMPORT_FOLDERS.")


def configure(*, pool: Pool, **changes: Any) -> None:
    with locked(pool, even_archived=changes.keys() <= {"archived"}):
        overlap, before = (pool.overlap, pool.overlap_percent), pool.config
        for name, value in changes.items():
            setattr(pool, name, value)
        pools.check(pool)
        pool.save()
        if overlap != (pool.overlap, pool.overlap_percent):
            settling.settle_again(classes=Classes(pool), samples=pool.samples.filter(answer_count__gt=0))
        if pool.paused or pool.archived:
            queueing.cancel(pool_id=pool.pk, name__in=ENGINE_JOBS)
            return
        if before != pool.config:
            queueing.cancel(pool_id=pool.pk, name="train")
        if before != pool.config or changes.keys() & {"paused", "archived"}:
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


def ask_once(name: str, *, pool: Pool, **arguments: Any) -> Job:
    """A job of that name: the one that is waiting or running with the same arguments, or else a new one."""
    with locked(pool, even_archived=True):
        live = Job.objects.filter(pool_id=pool.pk, name=name, state__in=LIVE, arguments=arguments).first()
        return live or queueing.enqueue(name, pool_id=pool.pk, **arguments)


def delete_pool(*, pool: Pool) -> None:
    """Deletes its samples and labels for good, and has a worker delete its files."""
    with locked(pool, even_archived=True):
        # A job whose row is gone stops at its next heartbeat, and can't publish.
        Job.objects.filter(pool_id=pool.pk).delete()
        for invited in pool.invited.select_related("invitation"):
            invited.invitation.delete()
        for delay in (0, STRAGGLERS_SECONDS):
            queueing.enqueue("remove-files", folder=pool.storage_prefix, delay=delay)
        # Django would load every sample to find what hangs on it.
        for model in (Content, Answer, Lease, Suspect, Event, Sample):
            bulk.delete(model, "pool_id", [pool.pk])
        pool.delete()
