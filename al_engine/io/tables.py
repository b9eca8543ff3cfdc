"""CSV, TSV, workbooks and JSON records as one kind of table, whose cells are all text."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, time
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetVisibleEnum

from al_engine.errors import InputError
from al_engine.io import limits, sources
from al_engine.io.cells import unescape
from al_engine.io.json_records import Records, json_text, starts_json
from al_engine.io.texts import TextFile, opened

csv.field_size_limit(limits.MAX_FILE_BYTES)

DELIMITERS = ",;\t|"
# In a table of one column, commas are part of the text.
NO_DELIMITER = "\uffff"
# Excel's hint of the delimiter, and the fences around a table that was pasted from Markdown.
WRAPPING = re.compile(r"sep=.?|```\w*")
HEADER_WITHIN = 100
# A workbook is a zip too.
WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
SPILT = "It has more cells than the header's {}. Put a cell in quotes if it holds a comma, and give one class at most."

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


# A workbook's visible sheets, by name.
Sheets = dict[str, list[Line]]
Content = TextFile | Records | Sheets


def is_table(path: Path) -> bool:
    """Whether it is one file to read rows from, and not a folder or an archive of files."""
    if not path.is_file():
        return False
    return not sources.is_archive(path) or any(
        entry.key in WORKBOOK_PARTS for entry in islice(sources.walk(path), 1000)
    )


def load(source: Path | bytes) -> Content:
    """A file's form is told from its content, whatever its suffix. Text isn't held in memory."""
    with opened(source) as file:
        if file.read(4) in WORKBOOK_SIGNATURES:
            return _sheets(_workbook(source))
    text = TextFile(source)
    return Records(text) if starts_json(text) else text


def table_of(content: Content, is_header: IsHeader) -> Table:
    """The table that starts at the first row that `is_header` accepts. Each call reads it from the start."""
    if isinstance(content, Records):
        return _record_table(content, is_header)
    if isinstance(content, TextFile):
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
        if any(map(str.strip, cells)) and not (len(cells) < 3 and WRAPPING.fullmatch("".join(cells).strip())):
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
            if number <= start or (cells == names and width > 1):
                continue
            if len(cells) == width and "'" not in "".join(cells):
                yield Row(number, cells)
                continue
            spilt = len(cells) > width and any(cell.strip() for cell in cells[width:])
            padded = [*map(unescape, cells[:width]), *[""] * (width - len(cells))]
            yield Row(number, padded, SPILT.format(width) if spilt else "")

    return Table(columns, rows(), start)


def top_rows(text: TextFile, delimiter: str) -> list[Line]:
    rows = enumerate(csv.reader(text.head, delimiter=delimiter, skipinitialspace=True), 1)
    return list(islice(_filled(rows), HEADER_WITHIN))


def _delimited_table(text: TextFile, is_header: IsHeader) -> Table:
    found = []
    for place, delimiter in enumerate(DELIMITERS):
        if header := _find_header(top_rows(text, delimiter), is_header):
            found.append((header[0], -len(header[1]), place))
    if not found:
        raise NoHeaderError(next(_filled((number, [line]) for number, line in enumerate(text.head, 1)), None))
    start, minus_width, place = min(found)
    delimiter = DELIMITERS[place] if minus_width < -1 else NO_DELIMITER
    # Spaces are part of a cell, unless the header shows that this file puts one after each delimiter.
    parts = text.head[start - 1].rstrip(f"{delimiter}\r\n").split(delimiter)[1:]
    lines = _without_open_quotes(text.lines(), -minus_width - 1) if delimiter == "\t" else text.lines()
    parsed = _filled(_split(lines, delimiter, bool(parts) and all(part.startswith(" ") for part in parts)))
    if not (header := _find_header(parsed, is_header)):
        raise InputError(f"Row {start} looks like the header, but its quotes are out of place.")
    return _table(header, parsed)


def _without_open_quotes(lines: Iterator[str], tabs: int) -> Iterator[str]:
    """Many TSV files quote nothing. A quote that a whole row leaves open, before another whole row, is just text."""
    inside = False
    for line, following in pairwise(chain(lines, [""])):
        if line.count('"') % 2 and (inside or line.startswith('"') or '\t"' in line):
            if not inside and line.count("\t") == tabs and (following.count("\t") == tabs or not following):
                line = '"' + line.rstrip("\r\n").replace('"', '""').replace("\t", '"\t"') + '"\n'
            else:
                inside = not inside
        yield line


def _split(lines: Iterator[str], delimiter: str, spaced: bool) -> Iterator[Line]:
    last = ""
    reader = csv.reader(((last := line) for line in lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    for number in count(1):
        first = reader.line_num
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            # A slip within one line is harmless, but an open quote would swallow the rows after it.
            if reader.line_num > first + 1 or last.count('"') % 2:
                raise InputError(f"Row {number} opens a quote that is never closed. Close or remove it.") from None
            cells, as_typed = (
                next(csv.reader([last], delimiter=delimiter, skipinitialspace=spaced)),
                last.rstrip("\r\n").split(delimiter),
            )
            if len(cells) == len(as_typed):
                # In `"Great" he said`, the quotes are the writer's.
                cells = [
                    cell if typed.strip().endswith('"') else typed.lstrip(" " * spaced)
                    for cell, typed in zip(cells, as_typed, strict=True)
                ]
            yield number, cells


def _workbook(source: Path | bytes) -> CalamineWorkbook:
    try:
        with opened(source) as file:
            members = zipfile.ZipFile(file).infolist() if file.read(2) == b"PK" else []
            if sum(member.file_size for member in members) > limits.MAX_FILE_BYTES:
                raise InputError(f"The workbook unpacks to over the limit of {limits.MAX_FILE_BYTES:,} bytes.")
            file.seek(0)
            return CalamineWorkbook.from_filelike(file)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError) as error:
        raise InputError(f"The file can't be read as a workbook: {error}.") from error


def _sheets(workbook: CalamineWorkbook) -> Sheets:
    sheets = {}
    for sheet in workbook.sheets_metadata:
        try:
            if sheet.visible == SheetVisibleEnum.Visible:
                sheets[sheet.name] = list(_filled(_sheet_lines(workbook, sheet.name)))
        except CalamineError as error:
            raise InputError(f"The sheet {quoted(sheet.name)} can't be read: {error}.") from error
    return sheets


def _sheet_table(sheets: Sheets, is_header: IsHeader) -> Table:
    tables = {name: _table(top, lines) for name, lines in sheets.items() if (top := _find_header(lines, is_header))}
    if len(tables) > 1:
        raise InputError(f"The sheets {' and '.join(map(quoted, tables))} each hold such a table. Keep one in a file.")
    if not tables:
        raise NoHeaderError(next((lines[0] for lines in sheets.values() if lines), None))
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


def _record_table(records: Records, is_header: IsHeader) -> Table:
    columns = records.fields
    if not is_header(columns):
        raise NoHeaderError((next(records.items())[0], columns) if columns else None)
    return Table(columns, (Row(n, [json_text(item.get(name)) for name in columns]) for n, item in records.items()))
