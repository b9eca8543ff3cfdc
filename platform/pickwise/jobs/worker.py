"""A worker process: Celery's consumer, with the sweeper beside it."""

import itertools
import logging
import os
import socket
import threading
import time
import warnings
from collections.abc import Sequence

from celery.exceptions import SecurityWarning
from django.db import DatabaseError, close_old_connections, connection

from pickwise.jobs import running, sweeper
from pickwise.jobs.celery import RUN_JOB, app

SWEEP_SECONDS = 0.5
SWEEPS_A_CLEAR_OUT = 1200

logger = logging.getLogger(__name__)


@app.task(name=RUN_JOB)
def run_job(job_id: int) -> None:
    close_old_connections()
    running.run(job_id)


def work(queues: Sequence[str]) -> None:
    threading.Thread(target=_keep_sweeping, daemon=True).start()
    # Celery's warning about root is about pickled messages, and these are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    app.Worker(
        queues=list(queues),
        hostname=f"{'+'.join(queues)}.{os.getpid()}@{socket.gethostname()}",
        pool_cls="solo",  # CUDA doesn't survive a fork.
        concurrency=1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def hand_back() -> None:
    """Before a sudden exit: let the next worker start this one's job at once."""
    for attempt in list(running.held):
        sweeper.requeue(attempt.row, crashed=False)


def _keep_sweeping() -> None:
    for sweeps in itertools.count():
        try:
            sweeper.sweep()
            if sweeps % SWEEPS_A_CLEAR_OUT == 0:
                sweeper.clear_out()
        except DatabaseError as error:
            logger.warning("The sweeper can't use the database: %s", error)
            connection.close()
        time.sleep(SWEEP_SECONDS)
