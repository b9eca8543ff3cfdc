"""How good the model is, from the audit samples alone. Imports no torch."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from django.db.models import BigIntegerField, Case, When
from numpy.typing import NDArray

from al_engine.assurance import estimates
from al_engine.assurance.estimates import Mask, Share
from al_engine.data import Ids, Predictions
from pickwise import bulk
from pickwise.labeling import auditing, rankings
from pickwise.labeling.rankings import NO_CLASS
from pickwise.learning import history
from pickwise.pools.classes import Classes
from pickwise.pools.models import MAY_HAVE_A_LABEL, Sample

CONFUSIONS_SHOWN = 5
# Labelling has stopped paying if doubling the labels surely gained less than this.
SMALL_GAIN = 0.03


@dataclass(frozen=True)
class Members:
    """The reserve in its random order, without unusable samples."""

    ids: Ids
    # NO_CLASS unless it is an audit sample that people or an import have labelled.
    labels: Ids
    holdouts: Ids

    def known_to(self, predictions: Ids, holdouts: int) -> Mask:
        known: Mask = (self.labels != NO_CLASS) & (predictions != NO_CLASS) & (self.holdouts <= holdouts)
        return known


@dataclass(frozen=True)
class Point:
    labels: int
    accuracy: Share


@dataclass(frozen=True)
class Confusion:
    given: str
    predicted: str
    count: int


@dataclass(frozen=True)
class ClassShare:
    name: str
    share: Share


@dataclass(frozen=True)
class Estimate:
    # The audit samples that the figures rest on, and those between them with no answer, which widen the intervals.
    answers: int
    unknown: int = 0
    accuracy: Share | None = None
    why_not: str = ""
    advice: str = ""
    curve: list[Point] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)
    shares: list[ClassShare] = field(default_factory=list)

    @property
    def unseen_share(self) -> float:
        """The most that a class with no audit sample may be of the pool."""
        return estimates.share(0, self.answers, self.unknown).high


class Audit:
    """Of a model's predictions. `holdouts` is the pool's count of those that the model has learnt without."""

    @classmethod
    def of_ranking(cls, classes: Classes) -> Self:
        ranking = rankings.latest(classes.pool)
        return cls(classes, rankings.predictions(classes.pool, ranking), ranking.holdouts if ranking else 0)

    def __init__(self, classes: Classes, scores: Predictions | None, holdouts: int) -> None:
        self.classes, self.pool = classes, classes.pool
        label = Case(
            When(role=Sample.Role.AUDIT, label__isnull=False, status__in=MAY_HAVE_A_LABEL, then="label_id"),
            default=NO_CLASS,
            output_field=BigIntegerField(),
        )
        usable = auditing.reserve(self.pool).exclude(status=Sample.Status.UNUSABLE)
        self.members = Members(*bulk.integer_columns(usable, "pk", label, "holdout"))
        self.best = rankings.best(scores, classes)
        _, self.predictions, self.confidences = self.best.of(self.members.ids)
        self.known = self.members.known_to(self.predictions, holdouts)
        self.right: Mask = self.predictions == self.members.labels

    def outcomes(self) -> tuple[NDArray[np.float32], Mask]:
        """The confidence of each audited prediction, and whether it was wrong."""
        return self.confidences[self.known], ~self.right[self.known]

    def estimate(self) -> Estimate:
        count = estimates.usable_prefix(self.known)
        if not count:
            return Estimate(int(self.known.sum()), why_not=self._why_not())
        used = self.known & (np.arange(len(self.known)) < count)
        answers, labels = int(used.sum()), self.members.labels[used]
        names = {pk: label_class.name for pk, label_class in self.classes.by_id.items()}
        mistakes = Counter(
            zip(self.members.labels[used & ~self.right], self.predictions[used & ~self.right], strict=True)
        )
        by_class = sorted(bulk.tally(labels).items(), key=lambda pair: -pair[1])
        curve, advice = self._curve(used, count)
        return Estimate(
            answers=answers,
            unknown=count - answers,
            accuracy=estimates.share(int(self.right[used].sum()), answers, count - answers),
            advice=advice,
            curve=curve,
            confusions=[
                Confusion(names[said], names[guess], n) for (said, guess), n in mistakes.most_common(CONFUSIONS_SHOWN)
            ],
            shares=[ClassShare(names[pk], estimates.share(n, answers, count - answers)) for pk, n in by_class],
        )

    def _curve(self, used: Mask, count: int) -> tuple[list[Point], str]:
        """Earlier models on today's audit samples, and what the last doubling of the labels gained."""
        curve, outcomes = [], []
        for checkpoint in self.pool.checkpoints.order_by("pk"):
            ids, classes = history.predicted(checkpoint)
            then = rankings.Best(ids, self.classes.after_merges(classes), np.ones(len(ids), np.float32))
            predictions = then.of(self.members.ids).classes
            known = used & self.members.known_to(predictions, checkpoint.holdouts)
            if (answers := int(known.sum())) >= estimates.LEAST_ANSWERS:
                right = predictions == self.members.labels
                curve.append(
                    Point(checkpoint.labels, estimates.share(int(right[known].sum()), answers, count - answers))
                )
                outcomes.append((checkpoint.labels, known, right))
        earlier = [outcome for outcome in outcomes if outcome[0] <= 0.6 * curve[-1].labels]
        if not earlier:
            return (
                curve,
                "It's too early to say whether more labelling pays: that needs a model from about half as many labels.",
            )
        labels, known, right = earlier[-1]
        return curve, _advice(
            estimates.gain(right[known], self.right[known]), labels, curve[-1].labels, int(known.sum())
        )

    def _why_not(self) -> str:
        labelled, least = self.members.labels != NO_CLASS, estimates.LEAST_ANSWERS
        if len(labelled) < least:
            return f"This pool is too small to spare the {least} random samples that an estimate needs."
        if labelled.sum() < least:
            return f"{labelled.sum()} random audit samples have been drawn and labelled, and an estimate needs {least}."
        if not estimates.usable_prefix(labelled):
            return (
                "Too many audit samples have no label: they were skipped, are in review, or were added to the pool "
                "lately. An estimate without them could be biased."
            )
        if (self.predictions[labelled] == NO_CLASS).any():
            return "The model hasn't scored the audit samples yet."
        return (
            "Some audit samples were labelled before they were drawn. They count once the model retrains without them."
        )


def _advice(gain: estimates.Gain, before: int, now: int, answers: int) -> str:
    evidence = (
        f"Going from {before:,} training labels to {now:,} fixed {gain.fixed} of the model's answers and broke "
        f"{gain.broken}, on {answers:,} audit samples."
    )
    if gain.is_real:
        return f"More labelling still pays. {evidence}"
    if gain.change.high < SMALL_GAIN:
        return f"More labelling pays little now. {evidence} The gain was at most {100 * gain.change.high:.1f} points."
    return (
        f"It isn't clear whether more labelling pays. {evidence} That could be chance; more audit samples would tell."
    )
