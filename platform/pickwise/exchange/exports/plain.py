"""CSV, TSV and JSON Lines, with a row for each sample."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from typing import Any

from al_engine.io.cells import escape, escape_value
from al_engine.io.json_records import json_text
from al_engine.io.labels.rows import EXPORT_COLUMNS
from al_engine.io.metadata import CLASH_PREFIX
from al_engine.io.tables import heading
from pickwise.exchange.exports.rows import Contents, ExportRow, batches
from pickwise.exchange.models import Import

BOM = "\ufeff".encode()


def csv_lines(rows: Iterable[Sequence[object]], delimiter: str = ",") -> bytes:
    text = StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


class Layout:
    """The columns of a table: the usual ones, any that a format adds, and then the pool's metadata."""

    def __init__(self, contents: Contents, columns: Sequence[str] = EXPORT_COLUMNS) -> None:
        self.names = list(dict.fromkeys(name for values in contents.metadata() for name in values))
        self.header = [*columns, *metadata_header(self.names, columns)]

    def cells(self, row: ExportRow, *added: str) -> list[object]:
        usual = (escape(row.key), escape(row.label), row.source, escape(row.prediction), row.confidence)
        return [*usual, *map(escape, added), *self.values(row.metadata)]

    def values(self, metadata: dict[str, Any]) -> list[str]:
        return [escape_value(json_text(metadata.get(name))) for name in self.names]


def metadata_header(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    taken = set(map(heading, columns))
    return [
        CLASH_PREFIX + name if heading(name) in taken or name.startswith(CLASH_PREFIX) else escape(name)
        for name in names
    ]


def write_csv(contents: Contents, *, delimiter: str = ",", bom: bool = False) -> Iterator[bytes]:
    layout = Layout(contents)
    yield BOM * bom + csv_lines([layout.header], delimiter)
    for batch in contents.batches():
        yield csv_lines(map(layout.cells, batch), delimiter)


def write_notes(report: Import) -> Iterator[bytes]:
    columns = ["outcome", "place", "key", "text"]
    yield BOM + csv_lines([columns])
    for batch in batches(report.notes.all(), "pk", *columns):
        yield csv_lines([escape(cell) for cell in note[1:]] for note in batch)


def write_jsonl(contents: Contents) -> Iterator[bytes]:
    for batch in contents.batches():
        yield "".join(json.dumps(_record(row)) + "\n" for row in batch).encode()


def _record(row: ExportRow) -> dict[str, Any]:
    return {
        "key": row.key,
        "label": row.label or None,
        "source": row.source or None,
        "prediction": row.prediction or None,
        "confidence": row.confidence,
        "status": row.status,
        "metadata": row.metadata,
    }
