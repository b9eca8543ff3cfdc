from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, QuerySet

from pickwise.labeling.models import Action, Answer, Event, Suspect, Via
from pickwise.pools.models import LEARNT_FROM, Pool, Sample


class Opinion(NamedTuple):
    user: str
    action: str
    label: str | None
    class_id: int | None
    note: str


def opinions(samples: Sequence[Sample]) -> dict[int, list[Opinion]]:
    """What each person said of each sample."""
    notes = dict(Event.objects.filter(sample__in=samples).exclude(note="").values_list("sequence", "note"))
    found: dict[int, list[Opinion]] = {sample.pk: [] for sample in samples}
    answers = Answer.objects.filter(sample__in=samples).exclude(action=Action.SKIP).order_by("sequence")
    for answer in answers.select_related("user", "label"):
        name = answer.label.name if answer.label else None
        note = notes.get(answer.sequence, "")
        found[answer.sample_id].append(Opinion(answer.user.username, answer.action, name, answer.label_id, note))
    return found


def suspects(pool: Pool) -> QuerySet[Suspect]:
    """Those whose label is still the doubted one, and that no reviewer has decided."""
    undo = Event.objects.filter(sample=OuterRef("sample"), undoes=OuterRef("sequence"))
    decision = Event.objects.filter(~Exists(undo), sample=OuterRef("sample"), via=Via.REVIEW, undoes=None)
    return pool.suspects.filter(~Exists(decision), sample__label=F("label"), sample__role__in=LEARNT_FROM)
