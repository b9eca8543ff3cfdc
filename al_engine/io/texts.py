"""Bytes as text: in UTF-8, in what a byte-order mark says, or else in Windows-1252."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from al_engine.errors import InputError
from al_engine.io import limits

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
HIGH_BYTES = re.compile(rb"[\x80-\xff]+")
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
        with opened(self._source) as file:
            start = file.read(4)
            if marked := [name for mark, name in MARKS.items() if start.startswith(mark)]:
                return marked[0]
            file.seek(0)
            good = bad = high = in_runs = 0
            while block := file.read(BLOCK) + file.readline(BLOCK):
                if not block.isascii():
                    text = block.decode(errors="replace")
                    bad += (spoilt := text.count("\ufffd") - block.count("\ufffd".encode()))
                    good += len(text) - len(text.encode("ascii", "ignore")) - spoilt
                    runs = [len(run) for run in HIGH_BYTES.findall(block)] if spoilt else []
                    high, in_runs = high + sum(runs), in_runs + sum(run for run in runs if run > 2)
        # One stray byte mustn't garble the rest.
        if good >= bad:
            return "utf-8"
        # Western words have an accent here and there. Whole words of such bytes are in one of many old encodings.
        if 2 * in_runs > high:
            raise InputError("The file isn't text in a known encoding. Save it as UTF-8, or as a workbook.")
        return "cp1252"
