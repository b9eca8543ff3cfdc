"""Repairs what crashes and brokers lose, starts delayed jobs, and clears out old ones. Every worker sweeps."""

from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from pickwise.jobs.models import LIVE, Job
from pickwise.jobs.queueing import send

SILENCE = timedelta(seconds=20)
RESEND_AFTER = timedelta(seconds=30)
MOST_CRASHES = 3
KEEP_ROUTINE = timedelta(minutes=10)
KEEP = timedelta(days=30)


def sweep() -> None:
    now = timezone.now()
    silent = Job.objects.filter(state=Job.State.RUNNING, heartbeat_at__lt=now - SILENCE)
    for job in silent:
        row = silent.filter(pk=job.pk)
        if job.crashes + 1 < MOST_CRASHES:
            requeue(row, crashed=True)
        else:
            error = f"The worker stopped {MOST_CRASHES} times while running this job. It may have run out of memory."
            row.update(state=Job.State.FAILED, error=error, finished_at=now)

    unsent = Job.objects.filter(
        Q(sent_at=None) | Q(sent_at__lt=now - RESEND_AFTER), state=Job.State.QUEUED, run_after__lte=now
    )
    for job in unsent:
        if unsent.filter(pk=job.pk).update(sent_at=now):
            send(job)


def requeue(row: QuerySet[Job], *, crashed: bool) -> None:
    with transaction.atomic():
        job = row.first()
        if job is None:
            return
        try:
            with transaction.atomic():
                row.update(state=Job.State.QUEUED, sent_at=None, crashes=F("crashes") + int(crashed))
        except IntegrityError:
            # A twin already waits. It inherits the count, so that a job that kills its worker can't loop.
            row.delete()
            twin = Job.objects.filter(key=job.key, state=Job.State.QUEUED)
            twin.update(sent_at=None, run_after=timezone.now(), crashes=job.crashes + int(crashed))


def clear_out() -> None:
    now = timezone.now()
    routine = ~Q(key="") & Q(state=Job.State.DONE, finished_at__lt=now - KEEP_ROUTINE)
    # A failure stays on show until a later job of its kind succeeds, so the latest success is kept.
    latest = Job.objects.filter(state=Job.State.DONE).values("key").annotate(last=Max("pk")).values("last")
    Job.objects.exclude(state__in=LIVE).filter(routine | Q(finished_at__lt=now - KEEP)).exclude(pk__in=latest).delete()
