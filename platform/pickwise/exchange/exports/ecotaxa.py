"""A zip as EcoTaxa imports it: the images, and a table whose second row holds each column's type."""

import re
from collections.abc import Iterator

from al_engine.io.cells import escape
from al_engine.io.json_records import json_text
from al_engine.io.labels.ecotaxa import ANNOTATION, CATEGORY, FILE, KEY, OBJECT, STATUS
from pickwise.exchange.exports.archives import Names, list_of_left_out, with_files, zipped
from pickwise.exchange.exports.plain import BOM, csv_lines
from pickwise.exchange.exports.rows import MODEL, Contents

COLUMNS = [FILE, OBJECT, CATEGORY, STATUS, KEY]
OWN_FIELD = re.compile(r"(object|sample|acq|process)_\w+")
TEXT_FIELD = re.compile(r".*_(id|date|time)")
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def write(contents: Contents) -> Iterator[bytes]:
    return zipped(_files(contents))


def _files(contents: Contents) -> Iterator[tuple[str, bytes]]:
    numeric: dict[str, bool] = {}
    for values in contents.metadata():
        for name, value in values.items():
            if name != OBJECT:
                numeric[name] = numeric.get(name, True) and bool(NUMBER.fullmatch(json_text(value)))
    columns = Names(*COLUMNS)
    header = [*COLUMNS, *(columns.unique(_column(name)) for name in numeric)]
    types = ["[t]"] * len(COLUMNS)
    types += ["[f]" if number and not TEXT_FIELD.fullmatch(name) else "[t]" for name, number in numeric.items()]
    # Without the mark, EcoTaxa reads Latin-1.
    table = bytearray(BOM + csv_lines([header, types], "\t"))

    for row, path, data in with_files(contents, contents.rows(), ("PNG", "JPEG")):
        status = "predicted" if row.source == MODEL else "validated" if row.label else ""
        cells = map(escape, (path, json_text(row.metadata.get(OBJECT)) or path, row.label, status, row.key))
        table += csv_lines([[*cells, *(escape(json_text(row.metadata.get(name))) for name in numeric)]], "\t")
        yield path, data
    yield "ecotaxa_pickwise.tsv", bytes(table)
    yield from list_of_left_out(contents)


def _column(name: str) -> str:
    """EcoTaxa takes only columns with its own prefixes, and gives some names, such as object_date, a fixed form."""
    if OWN_FIELD.fullmatch(name) and not name.startswith(ANNOTATION):
        return name
    return "object_meta_" + re.sub(r"\W", "_", name)
