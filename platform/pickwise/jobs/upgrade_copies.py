"""The copies of the database that are made before a migration. None may keep what someone deleted for good."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from pickwise import home
from pickwise.jobs.models import Erasure

KEEP = timedelta(days=14)
NAME = "before-upgrade-%Y%m%d-%H%M%S"


def folder() -> Path:
    return home.path() / "backups"


def new_path(suffix: str) -> Path:
    return folder() / (timezone.now().strftime(NAME) + suffix)


def on_this_machine() -> dict[Path, datetime]:
    """Each copy and when it was begun, oldest first."""
    found = {}
    for path in sorted(folder().glob("before-upgrade-*")):
        with suppress(ValueError, FileNotFoundError):
            named = datetime.strptime(path.name.partition(".")[0], NAME).replace(tzinfo=UTC)
            found[path] = min(named, datetime.fromtimestamp(path.stat().st_mtime, UTC))
    return found


def record_erasure(*, added_at: datetime) -> None:
    """Call in the transaction that deletes something. Other machines act on it when they next tidy."""
    Erasure.objects.create(added_at=added_at)
    transaction.on_commit(discard_outdated, robust=True)


def discard_outdated() -> None:
    """Delete those that are old, or hold something that has been deleted since."""
    for path, made_at in on_this_machine().items():
        # A name has no fractions of a second.
        erased = Erasure.objects.filter(added_at__lt=made_at + timedelta(seconds=1), erased_at__gte=made_at)
        if made_at < timezone.now() - KEEP or erased.exists():
            path.unlink(missing_ok=True)


def forget_old_erasures() -> None:
    Erasure.objects.filter(erased_at__lt=timezone.now() - KEEP).delete()
