"""Putting a backup into an empty installation, on either database, from this release or an earlier one."""

import gzip
import json
import tarfile
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader

from al_engine.data import Progress, unreported
from al_engine.errors import InputError
from pickwise.accounts.models import User
from pickwise.backups import rows, schema
from pickwise.backups.writing import FILES, FORMAT, MANIFEST, ROWS
from pickwise.pools.models import Pool
from pickwise.storage import storage


def restore_backup(path: Path, *, progress: Progress = unreported) -> None:
    """All of its rows go in, or none."""
    with schema.locked():
        for table in (User._meta.db_table, Pool._meta.db_table):
            if table in connection.introspection.table_names() and _has_rows(table):
                raise InputError(
                    "This installation has users or pools, and a backup is restored only into an empty one. "
                    "Set PICKWISE_HOME to a new folder, and any DATABASE_URL to a new database."
                )
        # Read through once, so that a damaged file changes nothing.
        deque(_members(path, lambda stage, share: progress("Checking", share)), maxlen=0)
        members, loader = _members(path, progress), MigrationLoader(connection)
        manifest = _manifest(path, members)
        migrations = [(app, name) for app, name in manifest["migrations"]]
        schema.refuse_newer(loader, migrations, str(path))
        # Its rows go into the tables of their own release, and are then migrated like any others.
        schema.drop_tables()
        schema.migrate(migrations)
        _fill(schema.tables(loader, migrations), members, manifest["last_ids"])
        schema.migrate()


def _has_rows(table: str) -> bool:
    """In plain SQL, as the table may be another release's."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {table} LIMIT 1")
        return cursor.fetchone() is not None


def _members(path: Path, progress: Progress) -> Iterator[tuple[str, bytes]]:
    size = path.stat().st_size
    try:
        with path.open("rb") as file, gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            while member := tar.next():
                progress("Restoring", file.tell() / size)
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, content.read()
                tar.members.clear()  # type: ignore[attr-defined]
            # The checksum is at the very end.
            while stream.read(2**20):
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged, or isn't a backup of Pickwise ({cause}). Nothing was restored.")


def _manifest(path: Path, members: Iterator[tuple[str, bytes]]) -> Any:
    name, content = next(members, ("", b""))
    if name != MANIFEST:
        raise _damaged(path, f"it has no {MANIFEST}")
    manifest = json.loads(content)
    if manifest["format"] != FORMAT:
        raise InputError(f"{path} was written by a newer release of Pickwise. Upgrade this installation.")
    return manifest


def _fill(tables: dict[str, rows.Table], members: Iterator[tuple[str, bytes]], last_ids: dict[str, int]) -> None:
    # As when only the database moves.
    storage_in_use = next(storage.walk("pools"), None) is not None
    with transaction.atomic():
        for name, content in members:
            if name.startswith(ROWS):
                chunk = json.loads(content)
                rows.write(tables[name.split("/")[1]], chunk["columns"], chunk["rows"])
            else:
                _put(name.removeprefix(FILES), content, careful=storage_in_use)
        for name, last in last_ids.items():
            if last:
                rows.set_last_id(tables[name], last)


def _put(name: str, content: bytes, *, careful: bool) -> None:
    if not name.startswith("pools/") or ".." in name.split("/"):
        raise InputError(f"The backup holds {name!r}, which isn't one of Pickwise's files. Nothing was restored.")
    if not (careful and storage.exists(name)):
        storage.write(name, content)
    elif "/cache/" not in name and storage.read(name) != content:
        raise InputError(
            f"The storage has another file called {name}, so it may be another installation's. "
            "Restore into an empty one. Nothing was restored."
        )
