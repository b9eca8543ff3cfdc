"""Label files in each form that people bring, read into the same rows."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from al_engine.errors import InputError
from al_engine.io import sources, tables
from al_engine.io.json_records import Records
from al_engine.io.labels import ecotaxa, folders, label_studio, plain
from al_engine.io.labels.rows import Columns, LabelRow, is_export

# Each recognises its own header, and the first to do so reads the table.
TABLE_FORMATS = (ecotaxa, label_studio, plain)


def read_labels(
    path: Path, *, columns: Columns, classes: Collection[str] = (), within: Path | None = None
) -> Iterable[LabelRow]:
    """The rows of a table, an EcoTaxa archive or class folders, which can be gone through more than once.

    `classes` helps to tell which folders are classes.
    """
    if tables.is_table(path):
        return _FileRows(tables.load(path), columns)
    digests: dict[str, Callable[[], str]] = {}
    taxa: list[LabelRow] = []
    manifest = None
    for entry in sources.walk(path, within=within):
        if ecotaxa.is_table(entry.key):
            taxa.extend(ecotaxa.archived_rows(entry))
        elif folders.is_manifest(entry.key):
            manifest = folders.innermost(manifest, entry)
        else:
            digests[entry.key] = _digester(entry)
    if taxa:
        return taxa
    if manifest:
        # A listed file goes by its key, since the export may have converted it.
        listed = folders.exported_rows(digests, manifest)
        return [row._replace(digest=digests[row.key]) if row.key == row.place else row for row in listed]
    if not any("/" in key for key in digests):
        raise InputError("It holds no class folders and no EcoTaxa table. Put each class's files in its own folder.")
    depth = folders.class_depth((key.rpartition("/")[0] for key in digests), classes)
    return [row._replace(digest=digests[row.key]) for row in folders.rows(digests, depth)]


def _digester(entry: sources.Entry) -> Callable[[], str]:
    """A file is read only if its digest is asked for, but a tar's bytes must not be kept waiting."""
    return sha256(entry.read()).hexdigest if entry.held else lambda: sha256(entry.read()).hexdigest()


@dataclass(frozen=True)
class _FileRows:
    content: tables.Content
    columns: Columns

    def __iter__(self) -> Iterator[LabelRow]:
        return _file_rows(self.content, self.columns)


def _file_rows(content: tables.Content, columns: Columns) -> Iterator[LabelRow]:
    if isinstance(content, Records) and content.all_have("data"):
        return label_studio.task_rows(content, columns)
    try:
        table = tables.table_of(content, lambda cells: any(f.is_header(cells, columns) for f in TABLE_FORMATS))
    except tables.NoHeaderError as error:
        if columns.key or columns.label or not (headless := plain.headless_table(content)):
            raise InputError(f"{plain.wanted_header(columns)} {error}") from None
        table = headless
    # Whatever their metadata columns are called.
    if is_export(table.columns) or (plain.is_header(table.columns, columns) and ecotaxa.lacks_labels(table.columns)):
        return plain.rows(table, columns)
    reader = next(form for form in TABLE_FORMATS if form.is_header(table.columns, columns))
    rows: Iterator[LabelRow] = reader.rows(table, columns)
    return rows
