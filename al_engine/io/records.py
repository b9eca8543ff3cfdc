"""Texts and rows of tables as samples: from CSV, TSV, workbooks and JSON Lines, or a folder of .txt files."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from al_engine.errors import InputError
from al_engine.io import limits, sources, tables
from al_engine.io.columns import METADATA_PREFIX, TEXT_HEADINGS, VALUES_PREFIX, Columns, Layout, lay_out
from al_engine.io.json_records import Item, Records, nested
from al_engine.io.labels import WORKBOOK_PARTS, folders
from al_engine.io.labels.rows import EXPORT_COLUMNS, positions
from al_engine.io.tables import Row, Table, heading
from al_engine.io.texts import TextFile, storable

TOP_ROWS = 1000
_encode_row = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Record(NamedTuple):
    """`content` is a text in UTF-8, or a JSON object of a row's cells that aren't empty. A `problem` refuses it."""

    key: str
    content: bytes
    label: str
    metadata: dict[str, str]
    place: str = ""
    problem: str = ""
    by_model: bool = False


def read_records(
    path: Path, kind: str, columns: Columns | None = None, *, label_last: bool = False
) -> Iterator[Record]:
    """With `label_last`, a table's last column is its label, unless one is named, or is called "label"."""
    if not is_table(path):
        if kind != "text":
            raise InputError(f"{path.name} is not a table. Give a CSV, TSV, Excel or JSON Lines file.")
        return _text_files(path)
    table, columns = SampleTable(path, columns), columns or Columns()
    if label_last and columns.label is None and not positions(table.header, ["label"]):
        columns = replace(columns, label=table.header[-1])
    return table.records(table.layout(kind, columns), path.name)


def is_table(path: Path) -> bool:
    """Whether it is one file to read rows from, and not a folder or an archive of files."""
    if not path.is_file():
        return False
    return not sources.is_archive(path) or any(entry.key in WORKBOOK_PARTS for entry in islice(sources.walk(path), 200))


def text_content(text: str) -> bytes:
    if len(text) > limits.MAX_CHARACTERS:
        raise InputError(f"It has {len(text):,} characters, over the limit of {limits.MAX_CHARACTERS:,} for a sample.")
    return storable(text).encode()


def row_content(cells: Mapping[str, str]) -> bytes:
    """Empty cells are left out, so that a row stays the same when its pool gains a column."""
    filled = {name: stripped for name, cell in cells.items() if (stripped := cell.strip())}
    text = _encode_row(filled)
    return text_content(
        _encode_row({name: storable(cell) for name, cell in filled.items()}) if "\\u0000" in text else text
    )


def file_content(entry: sources.Entry) -> bytes:
    """The text of a .txt file."""
    if not entry.key.lower().endswith(".txt"):
        raise InputError("It is not a .txt file. Add a table by itself.")
    data = entry.read()
    if len(data) > 4 * limits.MAX_CHARACTERS:
        raise InputError(f"It is over the limit of {limits.MAX_CHARACTERS:,} characters for a sample.")
    return text_content(TextFile(data).read())


class SampleTable:
    """A file whose rows are samples. `named` helps to find its header."""

    def __init__(self, source: Path | bytes, named: Columns | None = None) -> None:
        content = tables.load(source)
        if isinstance(content, Records) and (content.all_have("metadata") or content.all_have("values")):
            content = replace(content, reshape=_flattened)
        self._content = content
        self._headers = [] if isinstance(content, Records) else self._find_headers(content, named or Columns())
        table = self._table()
        self.header = table.columns
        self.top = list(islice(table.rows, TOP_ROWS))

    def layout(self, kind: str, chosen: Columns, usual: Columns | None = None) -> Layout:
        return lay_out(self.header, self.top, with_text=kind == "text", chosen=chosen, usual=usual or Columns())

    def rows(self) -> Iterator[Row]:
        return self._table().rows

    def records(self, layout: Layout, name: str) -> Iterator[Record]:
        """Without an id column, the seventh row has the key `name:7`."""
        for count, (number, cells, problem) in enumerate(self.rows(), 1):
            key = f"{name}:{count}" if layout.id is None else cells[layout.id].strip()
            try:
                if layout.text is None:
                    content = row_content({column: cells[place] for column, place in layout.features.items()})
                else:
                    content = text_content(cells[layout.text])
            except InputError as error:
                content, problem = b"", str(error)
            yield Record(
                key,
                content,
                "" if layout.label is None else cells[layout.label].strip(),
                {column: storable(cell) for column, place in layout.metadata.items() if (cell := cells[place].strip())},
                f"row {number}",
                problem or ("" if key else "Its id is empty."),
                layout.source is not None and cells[layout.source] == "model",
            )

    def _table(self) -> Table:
        return tables.table_of(self._content, lambda cells: _tidied(cells) in self._headers or self._is_json(cells))

    def _is_json(self, fields: list[str]) -> bool:
        return bool(fields) and isinstance(self._content, Records)

    @staticmethod
    def _find_headers(content: TextFile | tables.Sheets, named: Columns) -> list[list[str]]:
        if (
            isinstance(content, TextFile)
            and content.head
            and heading(content.head[0]) in (*TEXT_HEADINGS, heading(named.text or "text"))
        ):
            return [[content.head[0].strip().strip('"')]]
        likely = list(map(_tidied, tables.likely_headers(content)))
        names = [name for name in (named.id, named.text, named.label) if name]
        return [header for header in likely if all(positions(header, [name]) for name in names)] or likely


def _tidied(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _flattened(item: Item) -> Item:
    """A record as the JSON Lines export and the API have it, with the columns of the CSV export."""
    usual = {name: item.get(name) for name in EXPORT_COLUMNS} if "key" in item else {}
    plain = {name: value for name, value in item.items() if name not in ("metadata", "values", "status" * bool(usual))}
    values = {VALUES_PREFIX + name: value for name, value in nested(item, "values").items()}
    return usual | plain | values | {METADATA_PREFIX + name: value for name, value in nested(item, "metadata").items()}


def _text_files(path: Path) -> Iterator[Record]:
    depth = folders.class_depth((entry.key.rpartition("/")[0] for entry in sources.walk(path)), ())
    for entry in sources.walk(path):
        label = next(folders.rows([entry.key], depth)).label
        try:
            yield Record(entry.key, file_content(entry), label, {})
        except InputError as error:
            yield Record(entry.key, b"", label, {}, problem=str(error))
