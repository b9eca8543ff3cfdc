"""Drawing audit samples: the reserve, in rising order of draw. Any first part of that order is a random sample."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from django.db.models import QuerySet

from pickwise.jobs import queueing
from pickwise.pools.models import UNANSWERED, Pool, Sample

T = TypeVar("T")
HELD_OUT_AT_ONCE = 300


def reserve(pool: Pool) -> QuerySet[Sample]:
    # Naming every status lets the query read its range of the index.
    return Sample.objects.filter(pool=pool, status__in=Sample.Status.values, draw__lt=pool.reserve).order_by("draw")


def next_in_line(pool: Pool, available: QuerySet[Sample], *, leased: Collection[int]) -> Iterator[Sample]:
    unanswered = available.filter(pool=pool, status__in=UNANSWERED, draw__lt=pool.reserve)
    for sample in unanswered.exclude(role=Sample.Role.CHECK).order_by("draw").iterator(chunk_size=20):
        if sample.pk not in leased:
            yield sample


def mix(pool: Pool, others: Iterator[T], audits: Iterator[T]) -> Iterator[T]:
    """`others`, with the pool's share of audit samples among them. `hold_out` saves the credit that is left."""
    # Checks measure the model too, and there are enough of those to label.
    share = 0 if pool.checking else pool.audit_percent
    for other in others:
        if share and pool.audit_credit + share >= 100:
            pool.audit_credit += share - 100
            if audit := next(audits, None):
                yield audit
        pool.audit_credit += share
        yield other


def hold_out(pool: Pool, drawn: Sequence[Sample]) -> None:
    """Make these audit samples, with all that come before them. Needs the pool's lock.

    Those before them may have labels, from an import for one. Leaving them out would bias the sample, so they leave
    the training set, and count once a model has been trained without them.
    """
    if drawn:
        passed = reserve(pool).filter(draw__lte=max(sample.draw for sample in drawn), role=Sample.Role.TRAIN)
        passed.filter(status__in=UNANSWERED, events=None).update(role=Sample.Role.AUDIT)
        if passed.update(role=Sample.Role.AUDIT, holdout=pool.holdouts + 1):
            pool.holdouts += 1
            queueing.ensure("refresh", pool_id=pool.pk)
    for sample in drawn:
        sample.role = Sample.Role.AUDIT
    pool.save(update_fields=["audit_credit", "holdouts"])


def hold_out_labelled(pool: Pool) -> None:
    """For when an audit is asked for, and the reserve has no sample left to label. Needs the pool's lock."""
    hold_out(pool, list(reserve(pool).exclude(role=Sample.Role.CHECK)[:HELD_OUT_AT_ONCE]))
