"""A table with a key column and a label column. Pickwise's own exports are of this form."""

from collections.abc import Iterator
from itertools import chain

from al_engine.errors import InputError
from al_engine.io.labels.rows import (
    IMAGE_NAME,
    Columns,
    LabelRow,
    cell,
    check_not_feature,
    is_export,
    keyed_rows,
    only_position,
    positions,
)
from al_engine.io.tables import Content, NoHeaderError, Row, Table, heading, quoted, table_of


def is_header(cells: list[str], columns: Columns) -> bool:
    return bool(columns.labels_in(cells) and (columns.keys_in(cells) or columns.texts_in(cells)))


def wanted_header(columns: Columns) -> str:
    usual = "key or id" if columns.text or columns.features else "key, path, filename, image or id"
    key = quoted(columns.key) if columns.key else f"a key column ({usual})"
    label = quoted(columns.label) if columns.label else "a label column (label, class or category)"
    return f"No header has both {key} and {label}. Add such a header, or name the columns."


def headless_table(content: Content) -> Table | None:
    """Two columns need no header if the first row starts with an image's name."""
    try:
        table = table_of(content, lambda cells: len(cells) == 2 and bool(IMAGE_NAME.search(cells[0])))
    except NoHeaderError:
        return None
    if table.header_row != 1 or len(table.columns) != 2:
        return None
    return Table(["key", "label"], chain([Row(1, table.columns)], table.rows))


def rows(table: Table, columns: Columns) -> Iterator[LabelRow]:
    header = table.columns
    if {"sequence", "action", "undoes"} <= set(header) and not is_export(header):
        raise InputError("This is a label history, which holds labels that were taken back. Use the CSV export.")
    text = columns.texts_in(header)
    key, found = (None, table.rows) if text and not columns.keys_in(header) else keyed_rows(table, columns)
    label = only_position(header, columns.labels_in(header), "label")
    check_not_feature(header[label], columns.features, header)
    source = positions(header, ["source"])
    # Our export's metadata may have a column of this name, which says nothing of who gave the label.
    annotator = [] if is_export(header) else positions(header, ["annotator"])
    predicted = heading(header[label]) == "prediction"
    for number, cells, problem in found:
        by_model = predicted or cell(cells, source).lower() == "model"
        yield LabelRow(
            f"row {number}",
            "" if key is None else cells[key],
            cells[label],
            "model" if by_model else "",
            cell(cells, annotator),
            problem=problem,
            text=cells[text[0]] if text else None,
        )
