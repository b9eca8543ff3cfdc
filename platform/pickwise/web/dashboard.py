from django.db.models import Case, Q, When
from django.http import HttpRequest

from pickwise.jobs.models import LIVE, Job
from pickwise.labeling import agreement, progress, reviewing
from pickwise.learning import status
from pickwise.learning.audit import Audit
from pickwise.pools.access import Access
from pickwise.pools.classes import Classes
from pickwise.pools.models import Role
from pickwise.web import charts
from pickwise.web.base import Context, pool_page

JOBS_SHOWN = 6
CURVES_SHOWN = 4


@pool_page("pool/dashboard.html", Role.ANNOTATOR)
def dashboard(request: HttpRequest, access: Access) -> Context:
    pool = access.pool
    counts, classes = progress.of_pool(pool), Classes(pool)
    balance = sorted(((c, counts.by_class.get(c.pk, 0)) for c in classes.unmerged), key=lambda pair: -pair[1])
    context: Context = {"progress": counts, "balance": balance, "engine": status.of_pool(pool)}
    if access.reviews:
        agreed, estimate = agreement.in_pool(pool), Audit.of_ranking(classes).estimate()
        context["doubtful"] = reviewing.suspects(pool).count()
        context |= {"estimate": estimate, "learning_curve": charts.learning_curve(estimate.curve)}
        context |= {"agreement": agreed, "people": progress.people(pool, agreed)}
    if access.manages:
        # Routine jobs come every second or so, and would push all else off the list.
        routine = Q(state=Job.State.DONE) & ~Q(key="") | Q(name="refresh", state__in=LIVE)
        jobs = Job.objects.filter(pool_id=pool.pk).exclude(routine)
        trained = [info for version in pool.versions.order_by("-pk")[:20] if (info := version.info).losses]
        top = max((max(info.losses) for info in trained[:CURVES_SHOWN]), default=0) or 1
        context |= {
            "jobs": jobs.order_by(Case(When(state__in=LIVE, then=0), default=1), "-pk")[:JOBS_SHOWN],
            "curves": [(info, charts.loss_line(info.losses, top)) for info in trained[:CURVES_SHOWN]],
            "highest_loss": top,
        }
    return context
