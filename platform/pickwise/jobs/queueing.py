"""Asking for jobs, and calling them off."""

import logging
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from pickwise.jobs.models import LIVE, Job
from pickwise.jobs.registry import kinds

logger = logging.getLogger(__name__)


def enqueue(name: str, *, pool_id: int | None = None, **arguments: Any) -> Job:
    """Add a job. Inside a transaction, it exists if and only if that commits."""
    return _create(Job(name=name, pool_id=pool_id, arguments=arguments))


def ensure(name: str, *, pool_id: int, delay: float = 0) -> None:
    """Have a job start after this call, sharing one that already waits. A burst of calls makes one job.

    A delay begins anew with each call, but never holds back a job that is due.
    """
    now = timezone.now()
    key, run_after = f"{name}:{pool_id}", now + timedelta(seconds=delay)
    with transaction.atomic():
        waiting = Job.objects.filter(key=key, state=Job.State.QUEUED)
        # A write, not a read: no worker can claim the job before the caller's changes are committed.
        if waiting.filter(run_after__lte=now).update(key=key):
            return
        if waiting.update(run_after=run_after):
            if not delay:
                _send_on_commit(waiting.get())
            return
        try:
            with transaction.atomic():
                _create(Job(name=name, pool_id=pool_id, key=key, run_after=run_after))
        except IntegrityError:
            ensure(name, pool_id=pool_id, delay=delay)


def cancel(**filters: Any) -> int:
    """Call off the live jobs that match. One that runs stops at its next heartbeat, and can't publish."""
    return Job.objects.filter(state__in=LIVE, **filters).update(state=Job.State.CANCELLED, finished_at=timezone.now())


def send(job: Job) -> None:
    from pickwise.jobs.celery import RUN_JOB, app

    try:
        app.send_task(RUN_JOB, args=[job.pk], queue=kinds()[job.name].queue)
    except Exception:
        logger.exception("The broker didn't take job %s. The sweeper will send it again.", job.pk)


def _create(job: Job) -> Job:
    due = job.run_after <= timezone.now()
    job.sent_at = timezone.now() if due else None
    job.save()
    if due:
        _send_on_commit(job)
    return job


def _send_on_commit(job: Job) -> None:
    transaction.on_commit(lambda: send(job))
