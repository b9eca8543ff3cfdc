"""CSV, TSV, workbooks and JSON records as one kind of table, whose cells are all text."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, time
from io import BytesIO, StringIO
from itertools import islice
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetVisibleEnum

from al_engine.errors import InputError
from al_engine.io import limits
from al_engine.io.cells import unescape

csv.field_size_limit(limits.MAX_FILE_BYTES)

DELIMITERS = ",;\t|"
HEADER_WITHIN = 100
WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(r'\s*(\[\s*(\{|\]\s*$)|\{\s*["}])')
JSON_GAP = re.compile(r"[\s\ufeff]*")

IsHeader = Callable[[list[str]], bool]
Line = tuple[int, list[str]]


class Row(NamedTuple):
    """`number` is as a spreadsheet or an editor shows it. There is a cell for each column."""

    number: int
    cells: list[str]
    problem: str = ""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: Iterator[Row]
    header_row: int = 0


class NoHeaderError(InputError):
    """No row is the header that the caller looks for. The message shows what stands first instead."""

    def __init__(self, first: Line | None) -> None:
        shown = ", ".join(cell.strip() for cell in first[1] if cell.strip()) if first else ""
        super().__init__(f"Row {first[0]} holds {quoted(shown)}." if first else "The file holds no rows.")


def quoted(text: str) -> str:
    """A user's text, short and printable enough for a message."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:120])
    return f"“{shown}…”" if len(text) > 120 else f"“{shown}”"


def heading(cell: str) -> str:
    """A column's name without its case, spaces or punctuation: "File name" and "file_name" are the same."""
    return "".join(filter(str.isalnum, cell[:200].casefold())) or cell.strip()


@dataclass(frozen=True)
class Records:
    """JSON objects, each with its line, or its place in an array."""

    items: list[tuple[int, dict[str, Any]]]


Content = str | Records | CalamineWorkbook


def load(data: bytes) -> Content:
    """A file's form is told from its content, whatever its suffix."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and most commands read no table.

    limits.check_file_size(len(data))
    if data.startswith(WORKBOOK_SIGNATURES):
        return _workbook(data)
    text = (UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup if data else None) or ""
    return _records(text) if JSON_START.match(text) else text


def table_of(content: Content, is_header: IsHeader) -> Table:
    """The table that starts at the first row that `is_header` accepts."""
    if isinstance(content, Records):
        return _record_table(content, is_header)
    if isinstance(content, str):
        return _delimited_table(content, is_header)
    return _sheet_table(content, is_header)


def _find_header(lines: Iterable[Line], is_header: IsHeader) -> Line | None:
    return next((line for line in islice(lines, HEADER_WITHIN) if is_header(line[1])), None)


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    for number, cells in lines:
        if number > limits.MAX_ROWS:
            raise InputError(f"The table has more than {limits.MAX_ROWS:,} rows, which is the limit. Split it.")
        if len(cells) > limits.MAX_COLUMNS:
            raise InputError(f"Row {number} has more than {limits.MAX_COLUMNS:,} columns, which is the limit.")
        if any(cell.strip() for cell in cells):
            yield number, cells


def _table(header: Line, lines: Iterable[Line]) -> Table:
    start, names = header
    columns = [unescape(name.strip()) for name in names]
    while not columns[-1]:
        columns.pop()
    width = len(columns)

    def rows() -> Iterator[Row]:
        for number, cells in lines:
            # Files that were joined end to end repeat their header.
            if number <= start or cells == names:
                continue
            spilt = len(cells) > width and any(cell.strip() for cell in cells[width:])
            problem = f"It has more cells than the header's {width}. Give it one class, in quotes if it holds a comma."
            yield Row(number, [*map(unescape, cells[:width]), *[""] * (width - len(cells))], problem if spilt else "")

    return Table(columns, rows(), start)


def _delimited_table(text: str, is_header: IsHeader) -> Table:
    lines = StringIO(text, newline="").readlines()
    found = []
    for delimiter in DELIMITERS:
        top = enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1)
        if header := _find_header(_filled(top), is_header):
            found.append((header[0], -len(header[1]), delimiter))
    if not found:
        raise NoHeaderError(next(_filled((number, [line]) for number, line in enumerate(lines, 1)), None))
    start, _, delimiter = min(found)
    # Spaces are part of a cell, unless the header shows that this file puts one after each delimiter.
    spaced = all(part.startswith(" ") for part in lines[start - 1].rstrip(f"{delimiter}\r\n").split(delimiter)[1:])
    parsed = _filled(_split(lines, delimiter, spaced))
    if not (header := _find_header(parsed, is_header)):
        raise InputError(f"Row {start} looks like the header, but its quotes are out of place.")
    return _table(header, parsed)


def _split(lines: list[str], delimiter: str, spaced: bool) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number = 0
    while (first := reader.line_num) < len(lines):
        number += 1
        try:
            yield number, next(reader)
        except csv.Error:
            # A slip within one line is harmless, but an open quote would swallow the rows after it.
            if reader.line_num > first + 1 or lines[first].count('"') % 2:
                raise InputError(f"Row {number} opens a quote that is never closed. Close or remove it.") from None
            yield number, next(csv.reader([lines[first]], delimiter=delimiter, skipinitialspace=spaced))


def _workbook(data: bytes) -> CalamineWorkbook:
    try:
        if data.startswith(b"PK"):
            members = zipfile.ZipFile(BytesIO(data)).infolist()
            if sum(member.file_size for member in members) > limits.MAX_FILE_BYTES:
                raise InputError(f"The workbook unpacks to over the limit of {limits.MAX_FILE_BYTES:,} bytes.")
        return CalamineWorkbook.from_filelike(BytesIO(data))
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError) as error:
        raise InputError(f"The file can't be read as a workbook: {error}.") from error


def _sheet_table(workbook: CalamineWorkbook, is_header: IsHeader) -> Table:
    tables: dict[str, Table] = {}
    first = None
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            continue
        try:
            lines = list(_filled(_sheet_lines(workbook, sheet.name)))
        except CalamineError as error:
            raise InputError(f"The sheet {quoted(sheet.name)} can't be read: {error}.") from error
        first = first or next(iter(lines), None)
        if header := _find_header(lines, is_header):
            tables[sheet.name] = _table(header, lines)
    if len(tables) > 1:
        raise InputError(f"The sheets {' and '.join(map(quoted, tables))} each hold such a table. Keep one in a file.")
    if not tables:
        raise NoHeaderError(first)
    return tables.popitem()[1]


def _sheet_lines(workbook: CalamineWorkbook, name: str) -> Iterator[Line]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merges = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merges:
        # A cell merged down several rows speaks for each of them.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return ((number, [_cell_text(cell) for cell in row]) for number, row in enumerate(rows, 1))


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}" if abs(value) < 1e15 else f"{value:.0f}"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, CellError):
        return value.value
    return str(value)


def _records(text: str) -> Records:
    """JSON Lines, or an array. Numbers keep their spelling."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
    items: list[tuple[int, Any]] = []
    line, counted, position = 1, 0, 0
    while (position := JSON_GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"Line {error.lineno} is not valid JSON, at column {error.colno}: {error.msg}.") from None
        except RecursionError:
            raise InputError(f"Line {line} is nested too deeply.") from None
        items.extend(enumerate(value, len(items) + 1) if isinstance(value, list) else [(line, value)])
        if len(items) > limits.MAX_ROWS:
            raise InputError(f"The file has more than {limits.MAX_ROWS:,} records, which is the limit. Split it.")
    for number, item in items:
        if not isinstance(item, dict):
            raise InputError(f'Row {number} is not a JSON object, such as {{"key": "a.png", "label": "cat"}}.')
    return Records(items)


def _record_table(records: Records, is_header: IsHeader) -> Table:
    columns = list(dict.fromkeys(name for _, item in records.items for name in item))
    if len(columns) > limits.MAX_COLUMNS:
        raise InputError(f"The records have more than {limits.MAX_COLUMNS:,} fields, which is the limit.")
    if not is_header(columns):
        raise NoHeaderError((records.items[0][0], columns) if columns else None)
    return Table(columns, (Row(n, [json_text(item.get(name)) for name in columns]) for n, item in records.items))


def json_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
