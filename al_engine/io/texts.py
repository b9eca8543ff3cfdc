"""Bytes as text: in UTF-8, in what a byte-order mark says, or else in Windows-1252."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from al_engine.errors import InputError
from al_engine.io import limits

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
ENCODINGS = ["utf-8", "cp1252"]
BLOCK = 2**20


def storable(text: str) -> str:
    """With a replacement character for each that a database can't hold, such as NUL."""
    return UNSTORABLE.sub("\ufffd", text)


def opened(source: Path | bytes) -> BinaryIO:
    try:
        limits.check_file_size(len(source) if isinstance(source, bytes) else source.stat().st_size)
        return BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise InputError(f"The file can't be read: {error.strerror}.") from error


class TextFile:
    """Can be read again and again, and is never held whole."""

    def __init__(self, source: Path | bytes) -> None:
        self._source = source

    def lines(self) -> Iterator[str]:
        with self._open(self.encoding) as file:
            if first := file.readline().removeprefix("\ufeff"):
                yield first
            yield from file

    def read(self) -> str:
        return "".join(self.lines())

    @cached_property
    def head(self) -> list[str]:
        """Enough lines to find a header in."""
        lines, size = [], 0
        for line in self.lines():
            lines.append(line)
            if (size := size + len(line)) > BLOCK and len(lines) > 2:
                break
        return lines

    @cached_property
    def encoding(self) -> str:
        from bs4.dammit import EncodingDetector  # Slow to import, and most commands read no table.

        with opened(self._source) as file:
            start = file.read(BLOCK)
        for encoding in EncodingDetector(start, user_encodings=ENCODINGS).encodings:
            with suppress(UnicodeError, LookupError), self._open(encoding) as text:
                while text.read(BLOCK):
                    pass
                return encoding
        raise InputError("The file isn't text in a known encoding. Save it as UTF-8.")

    def _open(self, encoding: str) -> TextIOWrapper:
        return TextIOWrapper(opened(self._source), encoding, newline="")
