"""Serving samples: which ones a person gets next, and the leases that keep two people off the same one."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice
from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import LessThan
from django.utils import timezone

from pickwise.accounts.models import User
from pickwise.labeling import auditing, rankings
from pickwise.labeling.models import Answer, Lease, Ranking
from pickwise.pools.classes import Classes
from pickwise.pools.locking import locked
from pickwise.pools.models import UNANSWERED, Pool, Sample

LIFETIME = timedelta(minutes=10)
MOST_AT_ONCE = 1000
SUGGESTIONS = 3
LEAST_SUGGESTED = 0.01
WANTED = (Sample.Status.OPEN, Sample.Status.PARTIAL)

SECOND_OPINION = "This sample needs more than one opinion."
RANDOM = "Chosen at random."
AUDIT = "Chosen at random to measure the model, so it has no suggestion."
CHECK = "A random check of the model before it labels the rest, so it has no suggestion."
PICKED_OUT = "You picked this out of the grid."
UNDONE = "You took back your answer."


class Served(NamedTuple):
    sample: Sample
    reason: str
    suggestions: list[rankings.Guess]
    ranking_version: int | None


def next_samples(*, pool: Pool, user: User, count: int, audit_only: bool = False) -> list[Served]:
    """Lease up to `count` samples. The user's own unanswered leases come first, and count."""
    with locked(pool):
        ranking = rankings.latest(pool)
        available = with_room(pool, user, Sample.objects.defer("metadata", "file", "created_at"))
        held = _still_held(pool, user, available)
        audits = ((sample, AUDIT, None) for sample in auditing.next_in_line(pool, available, leased=held))
        if audit_only:
            offered = chain((own for own in held.values() if own[0].role == Sample.Role.AUDIT), audits)
        else:
            others = _distinct(_in_order(pool, available, ranking, count + len(held)), held)
            offered = chain(held.values(), auditing.mix(pool, others, audits))
        chosen = list(islice(_once_each(offered), count))
        auditing.hold_out(pool, [sample for sample, reason, _ in chosen if reason == AUDIT and sample.pk not in held])
        if audit_only and not chosen:
            auditing.hold_out_labelled(pool)

        classes = Classes(pool)
        all_guesses = rankings.guesses(rankings.predictions(pool, ranking), classes, [s.pk for s, _, _ in chosen])
        # Two people who are shown one suggestion agree more than they would have.
        others_leases = live_leases(pool).exclude(user=user).exclude(suggestion=None)
        suggested = set(others_leases.values_list("sample", flat=True)) if pool.overlap > 1 else set()
        served = [
            Served(
                sample,
                reason,
                [] if sample.pk in suggested or reason == PICKED_OUT else _suggestions(pool, sample, guesses),
                version,
            )
            for (sample, reason, version), guesses in zip(chosen, all_guesses, strict=True)
        ]
        lease(pool, user, served)
    return served


def give_back(*, pool: Pool, user: User, sample_ids: Sequence[int], in_grid: bool) -> None:
    """After an undo, lease the samples to their undoer again where there is room. Needs the pool's lock."""
    samples = with_room(pool, user, Sample.objects.filter(pk__in=sample_ids, status__in=WANTED))
    lease(pool, user, [Served(sample, UNDONE, [], None) for sample in samples], in_grid=in_grid)


def live_leases(pool: Pool) -> QuerySet[Lease]:
    return Lease.objects.filter(pool=pool, expires_at__gt=timezone.now())


def answered_copies() -> QuerySet[Sample]:
    """A subquery: the other samples with the outer one's content that have been answered."""
    copies = Sample.objects.filter(digest=OuterRef("digest"), pool=OuterRef("pool"))
    return copies.exclude(status__in=UNANSWERED)


def with_room(pool: Pool, user: User, samples: QuerySet[Sample]) -> QuerySet[Sample]:
    """Those that the user hasn't answered or skipped, and whose overlap isn't filled by answers and live leases."""
    others = Lease.objects.filter(sample=OuterRef("pk"), expires_at__gt=timezone.now()).exclude(user=user)
    leased = Coalesce(Subquery(others.values("sample").annotate(count=Count("pk")).values("count")), 0)
    return samples.filter(
        ~Exists(Answer.objects.filter(sample=OuterRef("pk"), user=user)),
        LessThan(F("answer_count") + leased, pool.answers_needed_in_sql()),
    )


Candidate = tuple[Sample, str, int | None]


def _still_held(pool: Pool, user: User, available: QuerySet[Sample]) -> dict[int, Candidate]:
    leases = sorted(
        Lease.objects.filter(pool=pool, user=user, in_grid=False), key=lambda own: (own.reason != PICKED_OUT, own.pk)
    )
    wanted = available.filter(Q(status__in=WANTED) | Q(status=Sample.Status.MODEL, role=Sample.Role.AUDIT))
    samples = wanted.in_bulk([own.sample_id for own in leases])
    return {pk: (samples[pk], own.reason, own.ranking_version) for own in leases if (pk := own.sample_id) in samples}


def _in_order(pool: Pool, available: QuerySet[Sample], ranking: Ranking | None, enough: int) -> Iterator[Candidate]:
    """Lazy, so that a request pays only for the sources that it reaches."""
    if pool.checking:
        # In a random order, so that their confidence doesn't show.
        checks = available.filter(pk__in=pool.check_ids, status__in=WANTED).order_by("-draw")
        yield from ((sample, CHECK, None) for sample in checks[:enough])
    if pool.overlap > 1:
        for sample in available.filter(pool=pool, status=Sample.Status.PARTIAL).order_by("-draw")[:enough]:
            yield sample, SECOND_OPINION, None
    fresh = available.filter(~Exists(answered_copies()), status=Sample.Status.OPEN)
    if ranking:
        step = enough + 30
        for start in range(0, len(ranking.queue), step):
            reasons = dict(ranking.queue[start : start + step])
            samples = fresh.in_bulk(reasons)
            yield from ((samples[pk], reason, ranking.version) for pk, reason in reasons.items() if pk in samples)
    # From the top down, which reaches the reserve last and leaves what remains of it a random sample.
    for sample in fresh.filter(pool=pool).order_by("-draw").iterator(chunk_size=enough):
        yield sample, RANDOM, None


def _distinct(candidates: Iterator[Candidate], held: dict[int, Candidate]) -> Iterator[Candidate]:
    """One sample for each content. Each check needs an answer of its own."""
    seen = {sample.digest for sample, _, _ in held.values()}
    for candidate in candidates:
        sample = candidate[0]
        if sample.pk not in held and (sample.digest not in seen or sample.role == Sample.Role.CHECK):
            seen.add(sample.digest)
            yield candidate


def _once_each(candidates: Iterator[Candidate]) -> Iterator[Candidate]:
    seen = set()
    for candidate in candidates:
        if candidate[0].pk not in seen:
            seen.add(candidate[0].pk)
            yield candidate


def _suggestions(pool: Pool, sample: Sample, guesses: list[rankings.Guess]) -> list[rankings.Guess]:
    # The model has learnt the first opinion, so its suggestion would give that away to the second person.
    if not pool.suggestions or sample.answer_count or sample.role != Sample.Role.TRAIN:
        return []
    offered = [guess for guess in guesses if not guess.label_class.retired and guess.probability >= LEAST_SUGGESTED]
    return offered[:SUGGESTIONS]


def lease(pool: Pool, user: User, served: Sequence[Served], *, in_grid: bool = False) -> None:
    """Needs the pool's lock, under which the samples were found to have room."""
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
    Lease.objects.bulk_create(
        leases,
        update_conflicts=True,
        unique_fields=["sample", "user"],
        update_fields=["expires_at", "suggestion", "in_grid"],
    )
