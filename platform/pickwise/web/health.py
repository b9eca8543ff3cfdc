"""The status page, and the check that a proxy or a supervisor polls."""

import shutil
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse

from pickwise.accounts.models import User
from pickwise.jobs import health
from pickwise.jobs.models import Job
from pickwise.pools.models import Pool
from pickwise.web.base import Context, site_page

FAILURES_SHOWN = 10


@site_page("status.html", admin=True)
def status(user: User) -> Context:
    found = health.now()
    failures = list(Job.objects.filter(state=Job.State.FAILED).order_by("-finished_at")[:FAILURES_SHOWN])
    jobs = [*failures, *found.set_back, *(job for _, running in found.workers for job in running)]
    pool_ids = [job.pool_id or job.arguments.get("pool_id") for job in jobs]
    pools = Pool.objects.in_bulk(set(pool_ids))
    for job, pool_id in zip(jobs, pool_ids, strict=True):
        vars(job)["in_pool"] = pools.get(pool_id)
    in_folder = settings.MEDIA_ROOT and Path(settings.MEDIA_ROOT).exists()
    return {
        "health": found,
        "problems": [*found.set_back, *failures],
        "database": connection.display_name,
        "broker": settings.BROKER_URL.partition(":")[0].capitalize() or "Built in",
        "folder": settings.MEDIA_ROOT,
        "free": shutil.disk_usage(settings.MEDIA_ROOT if in_folder else settings.HOME).free,
    }


def ready(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse("ok\n", "text/plain")
