"""EcoTaxa archives: images beside `ecotaxa*.tsv` tables, whose paths are relative to the table."""

import re
from collections.abc import Iterator
from posixpath import dirname, join, normpath

from al_engine.errors import InputError
from al_engine.io import tables
from al_engine.io.labels.rows import Columns, LabelRow, cell, only_position, positions
from al_engine.io.sources import Entry
from al_engine.io.tables import Row, Table, quoted

TABLE_NAME = re.compile(r"(^|/)ecotaxa[^/]*\.tsv$", re.IGNORECASE)
FILE = "img_file_name"
OBJECT = "object_id"
ANNOTATION = "object_annotation_"
CATEGORY = ANNOTATION + "category"
STATUS = ANNOTATION + "status"
PERSON = ANNOTATION + "person_name"
# Our exports add this, because a key may hold characters that a file's name can't.
KEY = "object_pickwise_key"


def is_table(key: str) -> bool:
    return bool(TABLE_NAME.search(key))


def is_header(cells: list[str], columns: Columns | None = None) -> bool:
    return bool(positions(cells, [OBJECT]) and positions(cells, [FILE, CATEGORY]))


def lacks_labels(header: list[str]) -> bool:
    """Whether it is such a table with no column of EcoTaxa's for labels, or for how sure they are."""
    return is_header(header) and not positions(header, [CATEGORY, CATEGORY + "_id", STATUS])


def read_table(entry: Entry) -> Table:
    try:
        return tables.table_of(tables.load(entry.read()), is_header)
    except InputError as error:
        raise InputError(f"{quoted(entry.key)} is not an EcoTaxa table with the column {OBJECT}. {error}") from None


def objects(table: Table, folder: str) -> Iterator[tuple[str, Row]]:
    """Each row but that of the types, with the path of its image from the top of the archive."""
    file, name = positions(table.columns, [FILE]), positions(table.columns, [OBJECT])
    for row in table.rows:
        if cell(row.cells, name).lower() not in ("[t]", "[f]"):
            path = cell(row.cells, file).replace("\\", "/")
            yield normpath(join(folder, path)) if path else cell(row.cells, name), row


def archived_rows(entry: Entry) -> Iterator[LabelRow]:
    for row in rows(read_table(entry), Columns(), dirname(entry.key)):
        yield row._replace(place=f"{entry.key}, {row.place}")


def rows(table: Table, columns: Columns, folder: str = "") -> Iterator[LabelRow]:
    header = table.columns
    category = positions(header, [columns.label or CATEGORY])
    if columns.label:
        only_position(header, category, "label")
    status, person, key = (positions(header, [name]) for name in (STATUS, PERSON, columns.key or KEY))
    taxon = positions(header, [CATEGORY + "_id"])
    found = list(objects(table, folder))

    # In EcoTaxa the id overrides the name, so rows of one id under two names are in doubt.
    names: dict[str, set[str]] = {}
    for _, row in found:
        if cell(row.cells, taxon) and cell(row.cells, category):
            names.setdefault(cell(row.cells, taxon), set()).add(cell(row.cells, category))

    for path, (number, cells, problem) in found:
        label, state, taxon_id = cells[category[0]] if category else "", cell(cells, status).lower(), cell(cells, taxon)
        if taxon_id and state == "validated":
            known = sorted(names.get(taxon_id, ()))
            if len(known) != 1:
                given = " and ".join(map(quoted, known[:5])) or "no name"
                problem = f"Its category id {quoted(taxon_id)} overrides the name, and the table gives that id {given}."
            label = label or "".join(known[:1])
        yield LabelRow(
            f"row {number}",
            cells[key[0]] if key and cells[key[0]] else path,
            label,
            "" if state == "validated" else "model" if state == "predicted" else "unconfirmed",
            cell(cells, person),
            path,
            problem,
        )
