"""Adding a table whose rows are samples, with its labels."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path

from al_engine.errors import InputError
from al_engine.io.columns import Columns, Layout
from al_engine.io.labels.rows import LabelRow
from al_engine.io.records import Record, SampleTable, digest_of
from al_engine.io.tables import quoted
from pickwise.exchange import labels, records
from pickwise.exchange.models import Import
from pickwise.exchange.reports import Tally, part_of, tallying
from pickwise.labeling.models import Via
from pickwise.pools import columns
from pickwise.pools.classes import MOST_CLASSES, Classes
from pickwise.pools.locking import locked
from pickwise.pools.models import Pool

ROWS_COMPARED = 500
NAMES_LISTED = 20


def add_table(tally: Tally, source: Path, chosen: Columns, prefix: str) -> None:
    """The whole table is read first, so that one that can't be read changes nothing."""
    report, pool = tally.report, tally.report.pool
    tally.progress("Reading the table", 0)
    table = SampleTable(source, chosen)
    total, given, fingerprint = _survey(table, table.layout(pool.kind, chosen, columns.usual(pool)), prefix)
    known = Classes(pool).every_name()
    blanks = set(table.no_labels).difference(known)
    names = labels.class_names(known, given - blanks - {""}, Via.FILE, create=True)
    with locked(pool):
        # Again, since another import may just have given the pool its features.
        layout = table.layout(pool.kind, chosen, columns.usual(pool))
        columns.remember(pool, layout)
        if layout.id is None:
            report.fingerprint, report.keyed_as = fingerprint, _key_name(report, table, layout, prefix, fingerprint)
        report.remark = _remark(pool, table, layout, prefix + report.keyed_as)
        report.save(update_fields=["fingerprint", "keyed_as", "remark"])

    with ExitStack() as stack:
        part = None if layout.label is None else part_of(report, Import.Kind.LABELS)
        labelling = part and stack.enter_context(tallying(part, None))
        for batch in records.add_records(tally, _prefixed(table, layout, report.keyed_as, prefix), total):
            if labelling:
                rows = [_label_row(record, blanks) for record, present in batch if present]
                labels.ingest_rows(labelling, rows, create_classes=True, names=names)


def _prefixed(table: SampleTable, layout: Layout, name: str, prefix: str) -> Iterator[Record]:
    found = table.records(layout, name)
    return (record._replace(key=prefix + record.key) for record in found) if prefix else found


def _label_row(record: Record, blanks: set[str]) -> LabelRow:
    return LabelRow(
        record.place, record.key, "" if record.label in blanks else record.label, "model" if record.by_model else ""
    )


def _survey(table: SampleTable, layout: Layout, prefix: str) -> tuple[int, set[str], str]:
    """The number of rows, their labels, and a fingerprint that is the same however the file is saved or labelled."""
    total, names, fingerprint = 0, set(), hashlib.sha256(prefix.encode(errors="replace"))
    for _, cells, _ in table.rows():
        total += 1
        if layout.label is not None:
            names.add(cells[layout.label].strip())
            cells = cells[: layout.label] + cells[layout.label + 1 :]
            if len(names) > MOST_CLASSES:
                raise InputError(
                    f"The column {quoted(layout.name(layout.label))} holds more than {MOST_CLASSES:,} different "
                    "labels, which is the limit. Is it the label column?"
                )
        if layout.id is None:
            fingerprint.update(("\x1f".join(cells) + "\x1e").encode(errors="replace"))
    return total, names, fingerprint.hexdigest()


def _key_name(report: Import, table: SampleTable, layout: Layout, prefix: str, fingerprint: str) -> str:
    """Rows without ids are numbered under their file's name, unless a different file has that name already."""
    earlier = report.pool.imports.exclude(keyed_as="")
    if same := earlier.filter(fingerprint=fingerprint).order_by("pk").first():
        return same.keyed_as
    names = (report.name if number == 1 else f"{report.name} ({number})" for number in count(1))
    return next(
        name
        for name in names
        if _may_be(report.pool, list(islice(_prefixed(table, layout, name, prefix), ROWS_COMPARED)))
    )


def _may_be(pool: Pool, top: list[Record]) -> bool:
    """Whether these rows' keys are free, or belong to an earlier version of the same file."""
    held = dict(pool.samples.filter(key__in=[record.key for record in top]).values_list("key", "digest"))
    # By content, so that two surveys don't look alike for their many a "yes".
    in_place: dict[bytes, bool] = {}
    for record in top:
        if record.key in held:
            same = held[record.key] == digest_of(record.content)
            in_place[record.content] = same and in_place.get(record.content, True)
    return not held or 2 * sum(in_place.values()) > len(in_place)


def _remark(pool: Pool, table: SampleTable, layout: Layout, keyed_as: str) -> str:
    def listed(names: Sequence[str]) -> str:
        more = f" and {len(names) - NAMES_LISTED:,} more" * (len(names) > NAMES_LISTED)
        return ", ".join(map(quoted, names[:NAMES_LISTED])) + more

    lacking = [name for name in columns.usual(pool).features or () if name not in layout.features]
    said = {
        "Sheet": quoted(table.sheet) * (len(table.sheets) > 1),
        "Other sheets, not read": listed([name for name in table.sheets if name != table.sheet]),
        "Text": listed([layout.name(layout.text)]) if layout.text is not None else "",
        "Features": listed(list(layout.features)),
        "Features that it lacks, left empty": listed(lacking),
        "Keys": f"row numbers, as in {quoted(keyed_as + ':1')}"
        if layout.id is None
        else quoted(layout.name(layout.id)),
        "Labels": "none" if layout.label is None else quoted(layout.name(layout.label)),
        "Kept for the export only": listed(list(layout.metadata)),
    }
    return " ".join(f"{title}: {text}." for title, text in said.items() if text)
