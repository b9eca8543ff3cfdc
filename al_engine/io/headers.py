"""Finding the sheet and the header of a table of samples, whose columns may be called anything."""

from collections import Counter

import numpy as np

from al_engine.errors import InputError
from al_engine.io.columns import ID_HEADINGS, TEXT_HEADINGS, Columns, is_id
from al_engine.io.labels.rows import positions
from al_engine.io.numbers import parse_numbers
from al_engine.io.tables import DELIMITERS, HEADER_WITHIN, IsHeader, Line, Row, Sheets, heading, quoted, top_rows
from al_engine.io.texts import TextFile

# What SurveyMonkey writes below a question.
ANSWER_HEADINGS = {"Response", "Open-Ended Response"}


def choose_sheet(sheets: Sheets, named: Columns) -> str:
    """Unless one is named: the longest of those that have the named columns."""
    called = [name for name in sheets if name.strip() == (named.sheet or "").strip()]
    if named.sheet and not called:
        raise InputError(f"There is no sheet {quoted(named.sheet)}. The sheets are {', '.join(map(quoted, sheets))}.")

    def fit(name: str) -> tuple[bool, int]:
        top = [cells for _, cells in sheets[name][:HEADER_WITHIN]]
        return any(all(positions(cells, [wanted]) for wanted in _names(named)) for cells in top), len(sheets[name])

    return max(called or sheets, key=fit)


def find_header(content: TextFile | list[Line], named: Columns) -> list[str]:
    """Empty if there are no rows."""
    lines = [line.strip().strip('"') for line in content.head[:5]] if isinstance(content, TextFile) else []
    # Below one such name, the commas are all in the texts.
    for number, line in enumerate(lines):
        if line.casefold() == (named.text or "text").casefold() or (not number and line.casefold() in TEXT_HEADINGS):
            return [line]
    telling = {*map(heading, _names(named)), *TEXT_HEADINGS, *ID_HEADINGS, "label"}
    header = _likely_header(content, lambda cells: not telling.isdisjoint(map(heading, cells)))
    numbers = parse_numbers(header, ".")
    numbers = numbers[~np.isnan(numbers)]
    # Years and column numbers make headings too, but those rise.
    if 2 * len(numbers) > len(header) and not (np.diff(numbers) > 0).all():
        shown = quoted(", ".join(header))
        raise InputError(f"The first row, {shown}, is mostly numbers. Add a header that names the columns.")
    return header


def subheadings(header: list[str], top: list[Row]) -> int:
    """How many rows below the header go on with it, as in the exports of Qualtrics and SurveyMonkey."""
    if len(top) < 2:
        return 0
    if top[1].cells[0].startswith('{"ImportId":'):
        return 2
    ids = [(name, cell) for name, cell in zip(header, top[0].cells, strict=True) if is_id(name)]
    answers = not ANSWER_HEADINGS.isdisjoint(top[0].cells)
    return int(any(heading(cell) == heading(name) or (answers and not cell) for name, cell in ids))


def _names(named: Columns) -> list[str]:
    return [name for name in (named.id, named.text, named.label) if name]


def _likely_header(content: TextFile | list[Line], sounds_like_one: IsHeader) -> list[str]:
    if not isinstance(content, TextFile):
        return _by_shape(content[:HEADER_WITHIN], sounds_like_one) if content else []
    tops = [top for delimiter in DELIMITERS if (top := top_rows(content, delimiter))]
    # Texts hold commas too, but not the same number in most rows.
    shapes = [Counter(len(cells) for _, cells in top).most_common(1)[0] for top in tops]
    regular = [
        (rows / len(top), width, -place)
        for place, (top, (width, rows)) in enumerate(zip(tops, shapes, strict=True))
        if width > 1 and (rows > 0.6 * len(top) or len(top[0][1]) >= width)
    ]
    if regular:
        return _by_shape(tops[-max(regular)[2]], sounds_like_one)
    return max((top[0][1] for top in tops), key=len, default=[])


def _by_shape(top: list[Line], sounds_like_one: IsHeader) -> list[str]:
    """The first row that is as wide as most, which passes over titles, or an earlier one with telling names."""
    filled = [[place for place, cell in enumerate(cells, 1) if cell.strip()] for _, cells in top]
    usual = Counter(places[-1] for places in filled).most_common(1)[0][0]
    least = max(usual, min(2, max(map(len, filled))))
    wide = (row for row, places in enumerate(filled) if places[-1] >= least and 2 * len(places) >= places[-1])
    first = next(wide, 0)
    return next(
        (cells for row, (_, cells) in enumerate(top[:first]) if len(filled[row]) > 1 and sounds_like_one(cells)),
        top[first][1],
    )
