"""Roboflow's `_classes.csv`: a file's name, and a column of 0 and 1 for each class."""

import json
from collections.abc import Iterable, Iterator
from posixpath import dirname, join

from al_engine.errors import InputError
from al_engine.io import tables
from al_engine.io.labels.plain import Meanings, Plain
from al_engine.io.labels.rows import Columns, LabelRow, Meaning
from al_engine.io.renaming import ROBOFLOW_NAME
from al_engine.io.sources import Entry
from al_engine.io.tables import Row, quoted

TABLE_NAME = "_classes.csv"
NO_CLASS = "Unlabeled"


class Roboflow(Plain):
    tool = "Roboflow"

    def has_header(self) -> bool:
        columns = self.columns
        for_images = not (columns.text or columns.features or columns.label)
        return for_images and len(self.header) > 1 and self.header[0].strip() == "filename"

    def recognises(self, top: list[Row]) -> bool:
        if not (self.has_header() and top and all(map(_is_ticked, top[:3]))):
            return False
        # Otherwise `filename,target,fold` would be two classes.
        renamed = any(ROBOFLOW_NAME.search(row.cells[0]) for row in top)
        return renamed or (len(self.header) > 2 and not self.columns.labels_in(self.header))

    def label_place(self) -> int:
        return 1

    def remark(self) -> str:
        return "An export of Roboflow. Labels: the columns that hold a 1."

    def meanings(self, rows: Iterable[Row], label: int) -> Meanings:
        for row in rows:
            ticks = zip(self.header[1:], row.cells[1:], strict=True)
            names = [name for name, tick in ticks if tick.strip() == "1" and name != NO_CLASS]
            problem = "" if _is_ticked(row) else "Each class's column must hold 0 or 1."
            yield row, Meaning(json.dumps(names) if len(names) > 1 else "".join(names), problem=problem, exact=True)

    def keyed(self, rows: Iterator[Row]) -> tuple[int, Iterator[Row]]:
        return 0, rows


def _is_ticked(row: Row) -> bool:
    return all(cell.strip() in ("0", "1") for cell in row.cells[1:])


def is_table(key: str) -> bool:
    return key.rpartition("/")[2] == TABLE_NAME


def archived_rows(entry: Entry, encoding: str = "") -> Iterator[LabelRow]:
    try:
        content = tables.load(entry.read(), encoding)
        table = tables.table_of(content, lambda cells: Roboflow(cells, Columns()).has_header())
    except InputError as error:
        raise InputError(f"{quoted(entry.key)} is not a Roboflow table with the column filename. {error}") from None
    for row in Roboflow(table.columns, Columns()).rows(table.rows):
        path = join(dirname(entry.key), row.key.strip())
        yield row._replace(place=f"{entry.key}, {row.place}", key=path, other_key=path)
