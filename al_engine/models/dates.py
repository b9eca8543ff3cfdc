"""Dates and times in a table's cells, as numbers of days."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from al_engine.io.numbers import Cell

# The orders of a date's year, month and day. A column has the one that reads most of its cells.
ORDERS = ("ymd", "dmy", "mdy")
_MOMENT = re.compile(
    r"(?:(\d{1,4})[-./] ?(\d\d?)[-./] ?(\d{1,4})(?![\d./]))?[T ,]*(?:(\d\d?):(\d\d)(?::(\d\d))?\S*? ?([ap]m)?)?",
    re.IGNORECASE,
)


def parse_days(cells: Iterable[Cell], order: str) -> NDArray[np.float64]:
    """NaN for a cell that is neither a date nor a time. Time zones are ignored."""
    return np.fromiter((_days(str(cell).strip()[:40], order) for cell in cells), np.float64)


def _days(text: str, order: str) -> float:
    match = _MOMENT.fullmatch(text)
    if not match or not (match[1] or match[4]):
        return np.nan
    hours, minutes, seconds = (int(part or 0) for part in match.group(4, 5, 6))
    if match[7]:
        hours = hours % 12 + 12 * (match[7].lower() == "pm")
    time = timedelta(hours=hours, minutes=minutes, seconds=seconds) / timedelta(days=1)
    if not match[1]:
        return time
    written = dict(zip(order, match.group(1, 2, 3), strict=True))
    if len(written["y"]) != 4 and (order == "ymd" or len(written["y"]) != 2):
        return np.nan
    year = int(written["y"])
    try:
        day = datetime(
            year if year > 99 else year + (2000 if year < 50 else 1900), int(written["m"]), int(written["d"])
        )
    except ValueError:
        return np.nan
    return day.toordinal() + time
