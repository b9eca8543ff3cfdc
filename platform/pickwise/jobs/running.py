"""Running a job: claim its row, send heartbeats, and record how it ended."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DatabaseError, IntegrityError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from al_engine.errors import InputError
from pickwise.jobs.models import Job
from pickwise.jobs.queueing import send
from pickwise.jobs.registry import kinds

HEARTBEAT_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Superseded(Exception):
    """The job was cancelled, or given to another worker."""


class Attempt:
    """One worker's hold on a job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._report: dict[str, Any] = {}
        self._lost = False

    @property
    def row(self) -> QuerySet[Job]:
        """The job's row, for as long as this attempt holds it."""
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)

    def progress(self, stage: str, share: float) -> None:
        """Cheap enough for an inner loop: the next heartbeat writes it."""
        if self._lost:
            raise Superseded
        self._report = {"stage": stage[:200], "progress": share}

    def beat(self) -> None:
        self._lost = not self.row.update(heartbeat_at=timezone.now(), **self._report)

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """A transaction that commits only while this attempt holds the job."""
        with transaction.atomic():
            yield
            # Last, because writers lock the pool's row before any job's.
            self.beat()
            if self._lost:
                raise Superseded


held: set[Attempt] = set()


def claim(job_id: int) -> Attempt | None:
    now = timezone.now()
    try:
        with transaction.atomic():
            waiting = Job.objects.filter(pk=job_id, state=Job.State.QUEUED, run_after__lte=now)
            if waiting.update(state=Job.State.RUNNING, attempt=F("attempt") + 1, started_at=now, heartbeat_at=now):
                return Attempt(Job.objects.get(pk=job_id))
    except IntegrityError:
        pass  # Its twin is running, and sends it again on finishing.
    return None


def run(job_id: int) -> None:
    attempt = claim(job_id)
    if attempt is None:
        return
    job = attempt.job
    outcome: dict[str, Any]
    try:
        with _heartbeats(attempt):
            result = kinds()[job.name].function(attempt, **job.arguments)
        outcome = {"state": Job.State.DONE, "result": result, "progress": 1}
    except Superseded:
        return
    except InputError as error:
        outcome = {"state": Job.State.FAILED, "error": str(error)}
    except Exception as error:
        if attempt.row.exists():
            logger.exception("Job %s failed.", job)
        outcome = {"state": Job.State.FAILED, "error": f"{type(error).__name__}: {error}"}
    attempt.row.update(finished_at=timezone.now(), **outcome)
    if job.key and (twin := Job.objects.filter(key=job.key, state=Job.State.QUEUED).first()):
        send(twin)


@contextmanager
def _heartbeats(attempt: Attempt) -> Iterator[None]:
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            try:
                attempt.beat()
            except DatabaseError:
                connection.close()
        connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    held.add(attempt)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        held.discard(attempt)
