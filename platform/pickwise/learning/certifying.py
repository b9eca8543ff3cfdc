"""Labelling the rest of a pool: from a manager's choice of bound to the model's labels. Imports no torch."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from django.db.models import QuerySet
from django.utils import timezone
from safetensors.numpy import load

from al_engine.assurance import calibration, certificate
from al_engine.assurance.certificate import Plan, Terms
from al_engine.data import Ids
from al_engine.errors import InputError
from pickwise import bulk
from pickwise.accounts.models import User
from pickwise.jobs import queueing
from pickwise.jobs.models import Job
from pickwise.labeling import leasing, rankings
from pickwise.labeling.models import Action, Answer
from pickwise.labeling.rankings import NO_CLASS, Best
from pickwise.learning.audit import Audit
from pickwise.learning.models import Certification
from pickwise.pools.classes import Classes
from pickwise.pools.locking import locked
from pickwise.pools.models import ANSWERED, LEARNT_FROM, NOT_OPEN, Pool, Sample, Source
from pickwise.storage import storage

State = Certification.State
CHOICES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
LABELLED_AT_ONCE = 20_000
PREDICTIONS = "predictions.safetensors"


@dataclass(frozen=True)
class Forecast:
    max_error: float
    checks: int
    expected: int
    population: int


def candidates(classes: Classes, best: Best) -> Best:
    """The scored samples that the model may label, surest first. Nobody holds, has skipped or has answered any."""
    pool = classes.pool
    taken = [
        bulk.integer_columns(pool.samples.filter(status__in=NOT_OPEN), "pk")[0],
        bulk.integer_columns(
            pool.samples.filter(status=Sample.Status.OPEN, draw__lt=pool.reserve, role=Sample.Role.AUDIT), "pk"
        )[0],
        bulk.integer_columns(leasing.live_leases(pool), "sample")[0],
        bulk.integer_columns(pool.answers.filter(action=Action.SKIP), "sample")[0],
    ]
    best = best.without(np.concatenate(taken))
    best = best.where(np.isin(best.classes, [label_class.pk for label_class in classes.offered]))
    return best.where(certificate.surest_first(best.confidences))


def plans(audit: Audit, found: Best, terms: list[Terms], checks: int | None = None) -> list[Plan]:
    chances = calibration.calibrated_error_chances(found.confidences, *audit.outcomes())
    return [certificate.plan(chances, each, checks) for each in terms]


def forecasts(audit: Audit, *, confidence: float = 0.95, errors: tuple[float, ...] = CHOICES) -> list[Forecast]:
    """What each bound would cover, and cost. Empty if the model has nothing to label."""
    found, attempt = candidates(audit.classes, audit.best), next_attempt(audit.pool)
    made = plans(audit, found, [Terms(error, confidence, attempt) for error in errors])
    return [
        Forecast(e, plan.checks, plan.expected, len(found.ids))
        for e, plan in zip(errors, made, strict=True)
        if plan.checks
    ]


def next_attempt(pool: Pool) -> int:
    """Attempts count from the last one whose labels stand, as later ones are about other samples."""
    standing = pool.certifications.filter(state=State.PASSED).order_by("pk").last()
    return 1 + pool.certifications.filter(looked_at=True, pk__gt=standing.pk if standing else 0).count()


def certifications(pool: Pool) -> QuerySet[Certification]:
    """Oldest first. One whose freezing job has failed or been cancelled is ended here, with the job's reason."""
    job = Job.objects.filter(pool_id=pool.pk, name="freeze").last()
    if job and job.state in (Job.State.FAILED, Job.State.CANCELLED):
        stalled = pool.certifications.filter(pk=job.arguments["certification_id"], state=State.FREEZING)
        if stalled.exists():
            stalled.update(state=State.CANCELLED, error=job.error, ended_at=job.finished_at)
    return pool.certifications.order_by("pk")


def start(*, pool: Pool, user: User, max_error: float, confidence: float, checks: int | None = None) -> Certification:
    with locked(pool):
        terms = Terms(max_error, confidence, next_attempt(pool))
        if certifications(pool).filter(state__in=(State.FREEZING, State.CHECKING)).exists():
            raise InputError("This pool is being checked already. Finish or cancel that first.")
        if rankings.predictions(pool, rankings.latest(pool)) is None:
            raise InputError("There is no model yet. Label some samples of at least two classes first.")
        made = Certification.objects.create(pool=pool, started_by=user, **asdict(terms))
        queueing.enqueue("freeze", pool_id=pool.pk, certification_id=made.pk, checks=checks)
    return made


def check_counts(pool: Pool) -> dict[str, int]:
    """Of the checks under way: how many are settled, in review, skipped by someone, and otherwise waiting."""
    checks = _checks(pool)
    statuses = list(checks.values_list("status", flat=True))
    skips = Answer.objects.filter(sample__in=checks.filter(status=Sample.Status.OPEN), action=Action.SKIP)
    counts = {
        "settled": statuses.count(Sample.Status.DONE) + statuses.count(Sample.Status.UNUSABLE),
        "in_review": statuses.count(Sample.Status.REVIEW),
        "skipped": skips.values("sample").distinct().count(),
    }
    return {**counts, "waiting": len(statuses) - sum(counts.values())}


def conclude(certification: Certification) -> None:
    """Run the test, once, and label what passes. A check without a settled label counts as an error."""
    pool = certification.pool
    with locked(pool):
        _require(certification, State.CHECKING)
        classes, frozen = Classes(pool), Best(**load(storage.read(f"{certification.folder}/{PREDICTIONS}")))
        places = np.array(certification.places, np.int64)
        settled = dict(_checks(pool).filter(status=Sample.Status.DONE).values_list("pk", "label"))
        said = np.array([settled.get(pk, NO_CLASS) for pk in frozen.ids[places].tolist()], np.int64)
        predicted = classes.after_merges(frozen.classes)
        wrong = said != predicted[places]
        still_open = pool.samples.filter(status=Sample.Status.OPEN, role__in=LEARNT_FROM)
        unlabelled = np.isin(frozen.ids, bulk.integer_columns(still_open, "pk")[0])

        tests = certificate.judge(certification.terms, certification.reach, places, wrong, unlabelled)
        passed = certificate.loosest(tests)
        # With no pass, the report shows all of the checks.
        covered = np.arange(len(frozen.ids)) < (passed.threshold if passed else certification.reach)
        labelled = covered & unlabelled & bool(passed)
        within = covered[places]
        certification.report = {
            "labeled": int(labelled.sum()),
            "least_confidence": float(frozen.confidences[passed.threshold - 1]) if passed else None,
            "checks": int(within.sum()),
            "errors": int(wrong[within].sum()),
            "unresolved": int((said == NO_CLASS)[within].sum()),
            "tests": [{**asdict(test), "passed": test.passed} for test in tests],
            "all_errors": int(wrong.sum()),
            "classes": _by_class(
                classes,
                labeled=predicted[labelled],
                checks=predicted[places][within],
                errors=predicted[places][within & wrong],
                other_checks=predicted[places][~within],
                other_errors=predicted[places][~within & wrong],
            ),
        }
        if passed:
            _label(classes, frozen.ids[labelled], predicted[labelled])
        _end(certification, State.PASSED if passed else State.FAILED)


def cancel(certification: Certification) -> None:
    with locked(certification.pool):
        _require(certification, State.FREEZING, State.CHECKING)
        queueing.cancel(pool_id=certification.pool_id, name="freeze")
        _end(certification, State.CANCELLED)


def take_back(pool: Pool) -> int:
    """Remove all of the model's labels, and return how many. People's labels are untouched."""
    with locked(pool):
        count = pool.samples.filter(status=Sample.Status.MODEL).update(status=Sample.Status.OPEN, label=None, source="")
        pool.samples.exclude(model_label=None).update(model_label=None)
        pool.certifications.filter(state=State.PASSED).update(state=State.TAKEN_BACK)
        pool.certified_at = None
        pool.save(update_fields=["certified_at"])
        queueing.ensure("refresh", pool_id=pool.pk)
    return count


def _checks(pool: Pool) -> QuerySet[Sample]:
    return Sample.objects.filter(pool=pool, role=Sample.Role.CHECK)


def _require(certification: Certification, *states: str) -> None:
    certification.state = Certification.objects.values_list("state", flat=True).get(pk=certification.pk)
    if certification.state not in states:
        raise InputError(f"That can't be done now. This certification's state is: {certification.get_state_display()}.")


def _label(classes: Classes, ids: Ids, class_ids: Ids) -> None:
    pool = classes.pool
    by_model = {"status": Sample.Status.MODEL.value, "source": Source.MODEL.value}
    # Neighbouring rows together, so that each page of the table is written once.
    for rows in np.array_split(np.argsort(ids), len(ids) // LABELLED_AT_ONCE + 1):
        for pk in np.unique(class_ids[rows]).tolist():
            bulk.update(Sample, ids[rows[class_ids[rows] == pk]].tolist(), model_label_id=pk, label_id=pk, **by_model)
    pool.certified_at = pool.sequence
    pool.save(update_fields=["certified_at"])


def _end(certification: Certification, state: State) -> None:
    pool = certification.pool
    certification.looked_at = certification.report is not None or _checks(pool).filter(status__in=ANSWERED).exists()
    certification.state, certification.ended_at = state, timezone.now()
    certification.save(update_fields=["looked_at", "state", "ended_at", "report"])
    # The test is over, so the model may learn from their labels. A later one draws fresh checks.
    _checks(pool).update(role=Sample.Role.TRAIN)
    pool.checking = False
    pool.save(update_fields=["checking"])
    queueing.ensure("refresh", pool_id=pool.pk)


def _by_class(classes: Classes, **columns: Ids) -> list[dict[str, Any]]:
    """Each column's count of each class that the model gave."""
    tallies = {name: bulk.tally(class_ids) for name, class_ids in columns.items()}
    given = [c for c in classes.unmerged if any(c.pk in tally for tally in tallies.values())]
    return [{"name": c.name, **{name: tally.get(c.pk, 0) for name, tally in tallies.items()}} for c in given]
