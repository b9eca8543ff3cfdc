"""Which workers are alive, and what waits for them."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone

from pickwise.jobs.models import Job, Worker
from pickwise.jobs.registry import QUEUES

# Well past the time in which a lost message is sent again.
OVERDUE = timedelta(minutes=1)


@dataclass(frozen=True)
class Queue:
    name: str
    workers: int
    running: int
    waiting: int
    # When the job that has waited longest became due.
    since: datetime | None
    # Whether workers are alive, yet none has taken a job for a while.
    stalled: bool


@dataclass(frozen=True)
class Health:
    workers: list[tuple[Worker, list[Job]]]
    queues: list[Queue]
    # Those that were put off, and will be tried again.
    set_back: list[Job]

    @property
    def unserved(self) -> list[str]:
        """The queues for which someone must start a worker. One that crashes is started again by itself."""
        crashing = {name for worker in self.crashing if not worker.is_silent for name in worker.queues}
        return [queue.name for queue in self.queues if not queue.workers and queue.name not in crashing]

    @property
    def crashing(self) -> list[Worker]:
        return [worker for worker, _ in self.workers if worker.keeps_crashing]


def served_queues() -> set[str]:
    return {queue for worker in Worker.objects.all() if worker.is_alive for queue in worker.queues}


def now() -> Health:
    workers = sorted(Worker.objects.all(), key=lambda worker: (not worker.is_alive, worker.host, worker.queues))
    running = list(Job.objects.filter(state=Job.State.RUNNING).order_by("pk"))
    queued = Job.objects.filter(state=Job.State.QUEUED)
    due = queued.filter(run_after__lte=timezone.now()).values_list("queue").annotate(Count("pk"), Min("run_after"))
    waiting = {queue: (count, since) for queue, count, since in due}
    long_ago = timezone.now() - OVERDUE
    lately = Job.objects.filter(Q(state=Job.State.RUNNING) | Q(finished_at__gt=long_ago) | Q(started_at__gt=long_ago))
    busy = set(lately.values_list("worker", flat=True).distinct())

    def queue(name: str) -> Queue:
        alive = [worker for worker in workers if worker.is_alive and name in worker.queues]
        count, since = waiting.get(name, (0, None))
        under_way = sum(job.queue == name for job in running)
        idle = bool(alive) and all(worker.name not in busy and worker.started_at < long_ago for worker in alive)
        stalled = idle and not under_way and since is not None and since < long_ago
        return Queue(name, len(alive), under_way, count, since, stalled)

    return Health(
        workers=[(worker, [job for job in running if job.worker == worker.name]) for worker in workers],
        queues=[queue(name) for name in QUEUES],
        set_back=list(queued.exclude(error="").order_by("pk")),
    )
