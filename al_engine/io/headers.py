"""Finding the sheet and the header of a table of samples, whose columns may be called anything."""

from collections import Counter

import numpy as np

from al_engine.errors import InputError
from al_engine.io import known
from al_engine.io.columns import ID_HEADINGS, TEXT_HEADINGS, Columns
from al_engine.io.delimited import DELIMITERS, NO_DELIMITER, Line
from al_engine.io.labels.rows import positions
from al_engine.io.numbers import is_missing, parse_numbers
from al_engine.io.tables import HEADER_WITHIN, IsHeader, Sheets, heading, quoted, top_rows
from al_engine.io.texts import TextFile

MAX_NOTE_ROWS = 20


def choose_sheet(sheets: Sheets, named: Columns) -> str:
    """Unless one is named: the longest of those that have the named columns."""
    called = [name for name in sheets if name.strip() == (named.sheet or "").strip()]
    if named.sheet and not called:
        raise InputError(f"There is no sheet {quoted(named.sheet)}. The sheets are {', '.join(map(quoted, sheets))}.")

    def fit(name: str) -> tuple[bool, int]:
        return any(_has_named(cells, named) for _, cells in sheets[name][:HEADER_WITHIN]), len(sheets[name])

    return max(called or sheets, key=fit)


def find_header(content: TextFile | list[Line], named: Columns) -> Line | None:
    """Its first row. None if there are no rows."""
    telling = {*map(heading, _names(named)), *TEXT_HEADINGS, *ID_HEADINGS, "label"}

    def sounds_like_one(cells: list[str]) -> bool:
        return not telling.isdisjoint(map(heading, cells))

    if isinstance(content, TextFile):
        top = _split_top(content, named, sounds_like_one)
    else:
        top = [line for line in content if line[0] >= (named.header_row or 0)][:HEADER_WITHIN]
    if named.header_row or not top:
        return top[0] if top else None
    place = _by_shape(top, sounds_like_one)
    for start in range(place + 1):
        if known.headings_of([cells for _, cells in top[start : start + 3]]).export:
            return top[start]
    if not _has_named(top[place][1], named):
        place = next((row for row in range(place, len(top[:MAX_NOTE_ROWS])) if _has_named(top[row][1], named)), place)
    _check_not_numbers(top[place][1])
    return top[place]


def _names(named: Columns) -> list[str]:
    return [name for name in (named.id, named.text, named.label) if name]


def _has_named(cells: list[str], named: Columns) -> bool:
    return all(positions(cells, [wanted]) for wanted in _names(named))


def _check_not_numbers(header: list[str]) -> None:
    numbers = parse_numbers(header, ".")
    numbers = numbers[~np.isnan(numbers)]
    # Years and column numbers make headings too, but those rise.
    if 2 * len(numbers) > len(header) and not (np.diff(numbers) > 0).all():
        raise InputError(
            f"The first row, {quoted(', '.join(header))}, is mostly numbers. Add a header that names the columns, "
            "or give its row with --header-row."
        )


def _split_top(text: TextFile, named: Columns, sounds_like_one: IsHeader) -> list[Line]:
    """The first rows, split at the likeliest delimiter, or not at all."""
    whole = top_rows(text, NO_DELIMITER, named.header_row)
    # Below one such name, the commas are all in the texts.
    for place, (_, cells) in enumerate(whole[: 1 if named.header_row else 5]):
        name = cells[0].strip().casefold()
        if name == (named.text or "text").casefold() or (not place and name in TEXT_HEADINGS):
            return whole[place:]
    choices = []
    for delimiter in DELIMITERS:
        if not (top := top_rows(text, delimiter, named.header_row)):
            continue
        # Texts hold commas too, but not the same number in most rows.
        width, rows = Counter(len(cells) for _, cells in top).most_common(1)[0]
        first = len(top[0][1])
        regular = width > 1 and (first >= width or (rows > 0.6 * len(top) and not (named.header_row and first == 1)))
        if (regular or first > 1) and not _is_punctuation(delimiter, whole, top, sounds_like_one):
            choices.append(((rows / len(top), width) if regular else (0, first), top))
    return max(choices, key=lambda choice: choice[0])[1] if choices else whole


def _is_punctuation(delimiter: str, whole: list[Line], top: list[Line], sounds_like_one: IsHeader) -> bool:
    """Whether the commas of a file are those of its sentences: with a space after them, and making no table."""
    text = "\n".join(cells[0] for _, cells in whole)
    if text.count(delimiter + " ") <= 0.8 * text.count(delimiter) or delimiter not in ",;":
        return False
    rows = [cells for _, cells in top if len(cells) > 1]
    if not rows or sounds_like_one(rows[0]):
        return False
    even = all(len(cells) == len(rows[0]) for _, cells in top[1:])
    return not ((even and len(top[0][1]) > 1) or _heads_numbers(rows[0], rows[1:]))


def _by_shape(top: list[Line], sounds_like_one: IsHeader) -> int:
    """The first row that is as wide as most, which passes over titles, or an earlier one with telling names."""
    filled = [[place for place, cell in enumerate(cells, 1) if cell.strip()] for _, cells in top]
    usual = Counter(places[-1] for places in filled).most_common(1)[0][0]
    least = max(usual, min(2, max(map(len, filled))))
    wide = [row for row, places in enumerate(filled) if places[-1] >= least and 2 * len(places) >= places[-1]] or [0]
    telling = (row for row in range(wide[0]) if len(filled[row]) > 1 and sounds_like_one(top[row][1]))
    first = next(telling, wide[0])
    # Notes can be as wide as the table. An empty row then sets them apart from it.
    apart = (row for row in wide if first < row < MAX_NOTE_ROWS and top[row][0] > top[row - 1][0] + 1)
    return next((row for row in apart if _follows_notes(top, first, row, sounds_like_one)), first)


def _follows_notes(top: list[Line], first: int, row: int, sounds_like_one: IsHeader) -> bool:
    notes, cells = [cells for _, cells in top[first:row]], top[row][1]
    below = [cells for _, cells in top[row + 1 :]]
    names = [cell for cell in cells if cell.strip()]
    if len(set(names)) < max(len(names), 2) or any(map(_is_number, names)) or len(below) < len(notes):
        return False
    if sounds_like_one(notes[0]) and (first == 0 or not sounds_like_one(cells)):
        return False
    # A value such as "review" may sound like a heading, but comes again further down.
    later = {pair for others in below[2:] if others != cells for pair in enumerate(others)}
    if sounds_like_one([cell for place, cell in enumerate(cells) if (place, cell) not in later]):
        return True
    # A row of data may have a word among its numbers, but has numbers above it too.
    return _heads_numbers(cells, below) and not (len(notes) > 2 and _heads_numbers(cells, notes[1:] + below))


def _heads_numbers(header: list[str], rows: list[list[str]]) -> bool:
    """Whether one of its cells is a name above a column of numbers."""
    for place, name in enumerate(header):
        column = [cells[place] for cells in rows if place < len(cells) and not is_missing(cells[place])]
        if column and not (is_missing(name) or _is_number(name)) and all(map(_is_number, column)):
            return True
    return False


def _is_number(cell: str) -> bool:
    return not np.isnan(parse_numbers([cell[:100]], ".")[0])
