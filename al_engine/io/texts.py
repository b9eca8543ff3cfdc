"""Files as text."""

import re
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from al_engine.errors import InputError
from al_engine.io import limits

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
TELLING_LINES = 200
# A lone "é" or "µ" fits many encodings equally, and is then Western European.
LEAST_CONFIDENCE = 0.1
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
        encoding = self.encoding
        with TextIOWrapper(opened(self._source), encoding, "replace", newline="") as file:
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
        import chardet  # Slow to import, and most commands read no text.

        with opened(self._source) as file:
            telling = b"".join(islice((line for line in file if not line.isascii()), TELLING_LINES))
        found = chardet.detect(telling, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        if not found["encoding"]:
            raise InputError("The file isn't text in a known encoding. Save it as UTF-8, or as a workbook.")
        return found["encoding"] if found["confidence"] >= LEAST_CONFIDENCE else "cp1252"
