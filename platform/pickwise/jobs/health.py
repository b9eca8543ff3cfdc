"""Which workers are alive, and what waits for them."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min
from django.utils import timezone

from pickwise.jobs.models import Job, Worker
from pickwise.jobs.registry import QUEUES


@dataclass(frozen=True)
class Queue:
    name: str
    workers: int
    running: int
    waiting: int
    # When the job that has waited longest became due.
    since: datetime | None


@dataclass(frozen=True)
class Health:
    workers: list[tuple[Worker, list[Job]]]
    queues: list[Queue]
    # Those that were put off, and will be tried again.
    set_back: list[Job]

    @property
    def unserved(self) -> list[str]:
        return [queue.name for queue in self.queues if not queue.workers]


def served_queues() -> set[str]:
    return {queue for worker in Worker.objects.all() if worker.is_alive for queue in worker.queues}


def now() -> Health:
    workers = sorted(Worker.objects.all(), key=lambda worker: (not worker.is_alive, worker.host, worker.queues))
    running = list(Job.objects.filter(state=Job.State.RUNNING).order_by("pk"))
    queued = Job.objects.filter(state=Job.State.QUEUED)
    due = queued.filter(run_after__lte=timezone.now()).values_list("queue").annotate(Count("pk"), Min("run_after"))
    waiting = {queue: (count, since) for queue, count, since in due}
    return Health(
        workers=[(worker, [job for job in running if job.worker == worker.name]) for worker in workers],
        queues=[
            Queue(
                name,
                sum(worker.is_alive and name in worker.queues for worker in workers),
                sum(job.queue == name for job in running),
                *waiting.get(name, (0, None)),
            )
            for name in QUEUES
        ],
        set_back=list(queued.exclude(error="").order_by("pk")),
    )
