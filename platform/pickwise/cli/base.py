import csv
import sys
from typing import Any

from django.core.management import BaseCommand
from django.db import DatabaseError

from al_engine.errors import InputError


class Command(BaseCommand):
    """Brings the database up to date first, and reports bad input in one line."""

    migrates_first = True
    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
        except (InputError, OSError, DatabaseError) as error:
            if "--traceback" in argv:
                raise
            sys.exit(f"Error: {_cause(error)}")

    def execute(self, *args: Any, **options: Any) -> Any:
        if self.migrates_first:
            from pickwise.backups.upgrading import bring_up_to_date

            bring_up_to_date()
        return super().execute(*args, **options)


class Migrate(Command):
    """Goes before Django's own, which keeps no copy."""

    def handle(self, **options: Any) -> None:
        pass


def names(text: str) -> list[str]:
    """An argument such as `cat, dog`. As in CSV, a name with a comma goes in quotes: `"late, again", fine`."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"the database says: {' '.join(str(error).split())}" if isinstance(error, DatabaseError) else str(error)
