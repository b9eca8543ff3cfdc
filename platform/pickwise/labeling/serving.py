"""Which samples a person gets next, and why."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, islice

from django.db.models import Exists, OuterRef, Q, QuerySet

from pickwise.accounts.models import User
from pickwise.labeling import auditing, leasing, rankings, scoring
from pickwise.labeling.leasing import Served
from pickwise.labeling.models import Lease, Ranking
from pickwise.pools.classes import Classes
from pickwise.pools.locking import locked
from pickwise.pools.models import UNANSWERED, WANTED, Pool, Sample

MOST_AT_ONCE = 1000
LEAST_SUGGESTED = 0.01

SECOND_OPINION = "This sample needs more than one opinion."
RANDOM = "Chosen at random."
AUDIT = "Chosen at random to measure the model, so it has no suggestion."
CHECK = "A random check of the model before it labels the rest, so it has no suggestion."
PICKED_OUT = "You picked this out of the grid."


def next_samples(*, pool: Pool, user: User, count: int, audit_only: bool = False) -> list[Served]:
    """Lease up to `count` samples. The user's own unanswered leases come first, and count."""
    with locked(pool):
        ranking = rankings.latest(pool)
        available = leasing.with_room(pool, user, Sample.objects.defer("metadata", "file", "created_at"))
        held = _still_held(pool, user, available)
        held_ids = {item.sample.pk for item in held}
        audits = (Served(sample, AUDIT) for sample in auditing.next_in_line(pool, available, leased=held_ids))
        if audit_only:
            offered = chain((item for item in held if item.sample.role == Sample.Role.AUDIT), audits)
        else:
            others = _unlike(held, _in_order(pool, available, ranking, count + len(held)), by=_content)
            offered = chain(held, auditing.mix(pool, others, audits))
        chosen = list(islice(_unlike([], offered, by=lambda sample: sample.pk), count))

        auditing.hold_out(
            pool, [item.sample for item in chosen if item.reason == AUDIT and item.sample.pk not in held_ids]
        )
        if audit_only and not chosen:
            auditing.hold_out_labelled(pool)
        served = _with_suggestions(pool, user, ranking, chosen) if pool.suggestions else chosen
        leasing.lease(pool, user, served)
    return served


def answered_copies() -> QuerySet[Sample]:
    """A subquery: the samples with the outer one's content that have been answered."""
    return Sample.objects.filter(digest=OuterRef("digest"), pool=OuterRef("pool")).exclude(status__in=UNANSWERED)


def _still_held(pool: Pool, user: User, available: QuerySet[Sample]) -> list[Served]:
    leases = list(Lease.objects.filter(pool=pool, user=user, in_grid=False))
    if not leases:
        return []
    leases.sort(key=lambda own: (own.reason != PICKED_OUT, own.pk))
    wanted = available.filter(Q(status__in=WANTED) | Q(status=Sample.Status.MODEL, role=Sample.Role.AUDIT))
    samples = wanted.in_bulk([own.sample_id for own in leases])
    return [
        Served(samples[own.sample_id], own.reason, own.ranking_version) for own in leases if own.sample_id in samples
    ]


def _in_order(pool: Pool, available: QuerySet[Sample], ranking: Ranking | None, enough: int) -> Iterator[Served]:
    """Lazy, so that a request pays only for the sources that it reaches."""
    if pool.checking:
        # In a random order, so that their confidence doesn't show.
        checks = available.filter(pk__in=pool.check_ids, status__in=WANTED).order_by("-draw")
        yield from (Served(sample, CHECK) for sample in checks[:enough])
    if pool.overlap > 1:
        half_done = available.filter(pool=pool, status=Sample.Status.PARTIAL).order_by("-draw")
        yield from (Served(sample, SECOND_OPINION) for sample in half_done[:enough])
    fresh = available.filter(~Exists(answered_copies()), status=Sample.Status.OPEN)
    if ranking:
        step = enough + 30
        for start in range(0, len(ranking.queue), step):
            reasons = dict(ranking.queue[start : start + step])
            samples = fresh.in_bulk(reasons)
            yield from (Served(samples[pk], why, ranking.version) for pk, why in reasons.items() if pk in samples)
    # From the top down, which reaches the reserve last and leaves what remains of it a random sample.
    for sample in fresh.filter(pool=pool).order_by("-draw").iterator(chunk_size=enough):
        yield Served(sample, RANDOM)


def _content(sample: Sample) -> Hashable:
    """A person gets one sample of each content, but each check needs an answer of its own."""
    return sample.pk if sample.role == Sample.Role.CHECK else sample.digest


def _unlike(earlier: list[Served], offered: Iterable[Served], *, by: Callable[[Sample], Hashable]) -> Iterator[Served]:
    seen = {by(item.sample) for item in earlier}
    for item in offered:
        if (mark := by(item.sample)) not in seen:
            seen.add(mark)
            yield item


def _with_suggestions(pool: Pool, user: User, ranking: Ranking | None, chosen: list[Served]) -> list[Served]:
    # Only one person sees a sample's suggestion. It would make two agree, and the model learns the first's answer.
    taken = set()
    if pool.overlap > 1:
        others = leasing.live_leases(pool).exclude(user=user).exclude(suggestion=None)
        taken = set(others.values_list("sample", flat=True))

    def suggest(item: Served, guesses: list[rankings.Guess]) -> Served:
        sample = item.sample
        if sample.answer_count or sample.pk in taken or sample.role != Sample.Role.TRAIN or item.reason == PICKED_OUT:
            return item
        likely = [guess for guess in guesses if guess.probability >= LEAST_SUGGESTED]
        return item._replace(suggestions=[guess for guess in likely if not guess.label_class.retired])

    scored = scoring.load(pool, ranking.predictions if ranking else "", hurry=True)
    scores = scored.predictions if scored else None
    return list(map(suggest, chosen, rankings.guesses(scores, Classes(pool), [item.sample.pk for item in chosen])))
