"""Keeping text as text in a spreadsheet, in a way that can be undone."""

import re

# Apostrophes in front are matched too, so that escaping never makes one text look like another's escape.
FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if FORMULA.match(text) else text


def escape_value(text: str) -> str:
    """The same for a measurement, where a negative number should stay a number."""
    return text if NEGATIVE_NUMBER.fullmatch(text) else escape(text)


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
