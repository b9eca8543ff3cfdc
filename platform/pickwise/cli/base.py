import sys
from typing import Any

from django.core.management import BaseCommand, call_command
from django.db import DatabaseError, connection

from al_engine.errors import InputError
from pickwise import home


class Command(BaseCommand):
    """Brings the database up to date first, and reports bad input in one line."""

    needs_database = True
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
        if self.needs_database:
            _migrate()
        return super().execute(*args, **options)


def names(text: str) -> list[str]:
    """An argument such as "cat, dog"."""
    return [name.strip() for name in text.split(",") if name.strip()]


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"the database says: {error}" if isinstance(error, DatabaseError) else str(error)


def _migrate() -> None:
    from django.db.migrations.executor import MigrationExecutor

    with home.lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
