"""CSV, TSV and JSON Lines, with a row for each sample."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from io import StringIO
from typing import Any

from al_engine.io.cells import escape, escape_value
from al_engine.io.columns import FEATURES_FOLLOW, METADATA_PREFIX, VALUES_PREFIX
from al_engine.io.json_records import json_text
from al_engine.io.labels.rows import EXPORT_COLUMNS
from al_engine.io.tables import heading
from pickwise.exchange.exports.rows import Contents, ExportRow, batches
from pickwise.exchange.models import Import
from pickwise.pools.columns import metadata_order

BOM = "\ufeff".encode()


def csv_lines(rows: Iterable[Sequence[object]], delimiter: str = ",") -> bytes:
    text = StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


class Layout:
    """The columns of a table: the usual ones, any that a format adds, and then the content and the metadata."""

    def __init__(self, contents: Contents, columns: Sequence[str] = EXPORT_COLUMNS, *, content: bool = False) -> None:
        pool = contents.pool
        present = dict.fromkeys(name for values in contents.metadata() for name in values)
        self.names = list(dict.fromkeys([*filter(present.__contains__, metadata_order(pool)), *present]))
        own = contents.kind.columns(pool) if content else []
        self._content: Callable[[str], list[str]] = partial(contents.kind.cells, pool) if own else lambda text: []
        before = _apart(own, VALUES_PREFIX, columns)
        after = _apart(self.names, METADATA_PREFIX, [*columns, *own, *["text"] * bool(own)])
        # Features come last, behind a mark, so that metadata isn't taken for more of them when the file is added again.
        self._marked = bool(after) and contents.kind.has_cells and content
        self.header = [*columns, *([*after, FEATURES_FOLLOW, *before] if self._marked else [*before, *after])]

    def cells(self, row: ExportRow, *added: str) -> list[object]:
        usual = (escape(row.key), escape(row.label), row.source, escape(row.prediction), row.confidence)
        content, values = map(escape_value, self._content(row.text)), self.values(row.metadata)
        return [*usual, *map(escape, added), *([*values, "", *content] if self._marked else [*content, *values])]

    def values(self, metadata: dict[str, Any]) -> list[str]:
        return [escape_value(json_text(metadata.get(name))) for name in self.names]


def _apart(names: Sequence[str], prefix: str, columns: Sequence[str]) -> list[str]:
    """With the prefix before each name that could be taken for another column's."""
    taken, marks = set(map(heading, columns)), (METADATA_PREFIX, VALUES_PREFIX, FEATURES_FOLLOW)
    return [prefix + name if heading(name) in taken or name.startswith(marks) else escape(name) for name in names]


def write_csv(contents: Contents, *, delimiter: str = ",", bom: bool = False) -> Iterator[bytes]:
    layout = Layout(contents, content=True)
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
        yield "".join(json.dumps(_record(contents, row)) + "\n" for row in batch).encode()


def _record(contents: Contents, row: ExportRow) -> dict[str, Any]:
    return {
        "key": row.key,
        "label": row.label or None,
        "source": row.source or None,
        "prediction": row.prediction or None,
        "confidence": row.confidence,
        "status": row.status,
        **contents.kind.fields(contents.pool, row.text),
        "metadata": row.metadata,
    }
