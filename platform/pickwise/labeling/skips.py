"""The way back to the checks and audit samples that someone skipped."""

from django.db.models import QuerySet

from pickwise.accounts.models import User
from pickwise.labeling.models import Action, Answer, Via
from pickwise.labeling.submitting import Row, submit
from pickwise.pools.locking import locked
from pickwise.pools.models import ANSWERED, WANTED, Pool, Sample

MAX_TAKEN_BACK = 500


def of_random_samples(pool: Pool, user: User) -> QuerySet[Answer]:
    """The user's skips of checks and audit samples that still need an answer."""
    settled = [status for status in ANSWERED if status not in WANTED]
    skips = Answer.objects.filter(pool=pool, user=user, action=Action.SKIP)
    return skips.filter(sample__role__in=(Sample.Role.CHECK, Sample.Role.AUDIT)).exclude(sample__status__in=settled)


def take_back(*, pool: Pool, user: User, via: Via) -> None:
    """Undo those skips, which puts their samples in the user's queue again."""
    with locked(pool):
        skips = of_random_samples(pool, user)
        ids = list(skips.order_by("-sequence").values_list("sample", flat=True)[:MAX_TAKEN_BACK])
        while ids:
            outcome = submit(pool=pool, user=user, rows=[Row(pk, action=Action.UNDO.value) for pk in ids], via=via)
            # A sample that was skipped in two tabs has another skip under the first.
            undone = [ids[index] for index in outcome.changed]
            ids = list(skips.filter(sample__in=undone).values_list("sample", flat=True))
