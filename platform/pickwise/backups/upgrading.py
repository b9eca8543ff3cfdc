"""What each command does first: check the database's release, and migrate it once a copy is safe."""

import sys

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from pickwise import home
from pickwise.backups import schema

COPIES_KEPT = 3


def bring_up_to_date() -> None:
    with schema.locked():
        loader = MigrationLoader(connection)
        schema.refuse_newer(loader, applied := schema.applied(loader), "The database")
        if set(loader.graph.nodes) <= loader.applied_migrations.keys():
            return
        if applied:
            _keep_a_copy()
        schema.migrate()


def _keep_a_copy() -> None:
    from al_engine.shards import writing
    from pickwise.backups.writing import write_backup

    folder, is_sqlite = home.path() / "backups", connection.vendor == "sqlite"
    path = folder / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.{'sqlite3' if is_sqlite else 'tar.gz'}"
    folder.mkdir(exist_ok=True)
    if is_sqlite:
        with writing(path) as temporary, connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(temporary)])
    else:
        write_backup(path, with_files=False)
    print(f"Upgrading the database. A copy of it as it was is in {path}.", file=sys.stderr)
    # The first of a day is kept too: a migration that keeps failing must not push out the copy from before it.
    copies = sorted(folder.glob("before-upgrade-*"))
    firsts = {copy.name.split("-")[2]: copy for copy in reversed(copies)}
    for old in set(copies) - {path, *sorted(firsts.values())[-COPIES_KEPT:]}:
        old.unlink()
