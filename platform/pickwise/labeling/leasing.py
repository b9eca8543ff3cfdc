"""The leases that keep more people than a sample needs from labelling it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import LessThan
from django.utils import timezone

from pickwise.accounts.models import User
from pickwise.labeling.models import Answer, Lease
from pickwise.labeling.rankings import Guess
from pickwise.pools.models import WANTED, Pool, Sample

LIFETIME = timedelta(minutes=10)
UNDONE = "You took back your answer."


class Served(NamedTuple):
    sample: Sample
    reason: str
    ranking_version: int | None = None
    suggestions: Sequence[Guess] = ()


def live_leases(pool: Pool) -> QuerySet[Lease]:
    return Lease.objects.filter(pool=pool, expires_at__gt=timezone.now())


def with_room(pool: Pool, user: User, samples: QuerySet[Sample]) -> QuerySet[Sample]:
    """Those that the user hasn't answered or skipped, and whose overlap isn't filled by answers and live leases."""
    others = Lease.objects.filter(sample=OuterRef("pk"), expires_at__gt=timezone.now()).exclude(user=user)
    leased = Coalesce(Subquery(others.values("sample").annotate(count=Count("pk")).values("count")), 0)
    return samples.filter(
        ~Exists(Answer.objects.filter(sample=OuterRef("pk"), user=user)),
        LessThan(F("answer_count") + leased, pool.answers_needed_in_sql()),
    )


def lease(pool: Pool, user: User, served: Sequence[Served], *, in_grid: bool = False) -> None:
    """Give or renew leases. Needs the pool's lock, under which the samples were found to have room."""
    expires_at = timezone.now() + LIFETIME
    leases = [
        Lease(
            pool=pool,
            user=user,
            sample=item.sample,
            expires_at=expires_at,
            in_grid=in_grid,
            reason=item.reason[:300],
            ranking_version=item.ranking_version,
            suggestion=item.suggestions[0].label_class if item.suggestions else None,
        )
        for item in served
    ]
    renewed = ["expires_at", "in_grid", "reason", "ranking_version", "suggestion"]
    Lease.objects.bulk_create(leases, update_conflicts=True, unique_fields=["sample", "user"], update_fields=renewed)


def give_back(*, pool: Pool, user: User, sample_ids: Sequence[int], in_grid: bool) -> None:
    """After an undo, lease the samples to their undoer again where there is room. Needs the pool's lock."""
    samples = with_room(pool, user, Sample.objects.filter(pk__in=sample_ids, status__in=WANTED))
    lease(pool, user, [Served(sample, UNDONE) for sample in samples], in_grid=in_grid)
