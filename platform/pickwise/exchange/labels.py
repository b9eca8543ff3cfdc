"""Adding the labels in a file to a pool."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from al_engine.data import Progress
from al_engine.errors import InputError
from al_engine.io.labels import read_labels
from al_engine.io.labels.rows import LabelRow
from al_engine.io.matching import SEPARATORS, ClassMatcher, listed_names
from al_engine.io.tables import quoted
from al_engine.io.texts import UNSTORABLE
from pickwise import bulk
from pickwise.exchange.lookup import SampleFinder
from pickwise.exchange.models import Import
from pickwise.exchange.reports import Tally, storable, tallying
from pickwise.labeling import submitting
from pickwise.labeling.models import Via
from pickwise.pools import kinds
from pickwise.pools.classes import LONGEST_NAME, MOST_CLASSES, Classes, add_classes, tidy
from pickwise.pools.models import Sample
from pickwise.prepared import prepared

# As for samples: each commit rewrites pages all over an index, and annotators wait for one at most.
ROWS_AT_ONCE = 25_000

Names = dict[str, str | InputError]


class Claim(NamedTuple):
    """A row whose sample and class have been found."""

    row: LabelRow
    key: str
    sample_id: int
    name: str


def ingest_file(
    *,
    report: Import,
    source: Path,
    create_classes: bool = False,
    key_column: str = "",
    label_column: str = "",
    credit: str = "",
    within: Path | None = None,
    progress: Progress | None = None,
) -> None:
    """The whole file is read first, so one that can't be read changes nothing. Nor does a report's dry run."""
    with tallying(report, progress) as tally:
        tally.progress("Reading labels", 0)
        columns = kinds.of(report.pool).label_columns(report.pool, key_column, label_column)
        rows = read_labels(source, columns=columns, classes=Classes(report.pool).every_name(), within=within)
        ingest_rows(tally, rows, create_classes=create_classes, credit=credit)


def ingest_rows(
    tally: Tally,
    rows: Iterable[LabelRow],
    *,
    create_classes: bool,
    credit: str = "",
    folders: Collection[str] = (),
    names: Names | None = None,
) -> None:
    """`rows` is gone through twice, and not kept.

    Where it is only a part of its source, `folders` has all the source's folders, or `names` all its `class_names`.
    """
    pool = tally.report.pool
    # A file in a class folder is told from its namesakes by its content.
    finder = SampleFinder(pool, among=_Spellings(rows))
    found = _Survey(finder, rows)
    known = Classes(pool).every_name()
    names = names or class_names(known, found.labels, found.via, create_classes, folders)

    announced = set(known)
    for number, chunk in enumerate(bulk.chunks(_settled(tally, finder, rows, found, names), ROWS_AT_ONCE)):
        tally.progress("Adding labels", number * ROWS_AT_ONCE / len(found.ids))
        new = sorted({claim.name for claim in chunk} - known.keys())
        for name in new:
            if name not in announced:
                tally.note("new_classes", quoted(name))
        announced.update(new)
        with transaction.atomic():
            add_classes(pool=pool, names=new)
            for claims in bulk.chunks(chunk, submitting.MOST_ROWS):
                _submit(tally, claims, found.via, credit)
            transaction.set_rollback(tally.report.dry_run)
        tally.flush()


@dataclass(frozen=True)
class _Spellings:
    rows: Iterable[LabelRow]

    def __iter__(self) -> Iterator[str]:
        return (row.key for row in self.rows if row.key and not row.digest)


class _Survey:
    """A first reading: the labels, and for each row the id of the sample that it has the very key of, or 0."""

    def __init__(self, finder: SampleFinder, rows: Iterable[LabelRow]) -> None:
        self.labels: set[str] = set()
        self.ids, self.via = array("q"), Via.FILE
        loose = array("q")
        for chunk in bulk.chunks(rows):
            self.via = Via.FOLDERS if chunk[0].by_folder else Via.FILE
            claiming = list(filter(_claims, chunk))
            self.labels.update(row.label for row in claiming)
            if len(self.labels) > 10 * MOST_CLASSES:
                raise InputError(f"It has over {10 * MOST_CLASSES:,} different labels. Is that the label column?")
            _expect(finder, claiming)
            for row in chunk:
                key, sample_id = "", 0
                if _claims(row):
                    with suppress(InputError):
                        key, sample_id = finder.find(row.key, row.other_key, row.digest, row.text)
                self.ids.append(sample_id if key == row.key else 0)
                if key != row.key:
                    loose.append(sample_id)
        claimed = np.concatenate([self.ids, loose])
        claimed.sort()
        self.repeated = set(claimed[1:][(claimed[1:] == claimed[:-1]) & (claimed[1:] > 0)].tolist())


def _claims(row: LabelRow) -> bool:
    return bool(row.label.strip()) and not (row.doubt or row.problem)


def _expect(finder: SampleFinder, rows: list[LabelRow]) -> None:
    finder.expect(row.key for row in rows)
    finder.expect_texts((row.key, row.text) for row in rows if row.text is not None)


def _settled(
    tally: Tally, finder: SampleFinder, rows: Iterable[LabelRow], found: _Survey, names: Names
) -> Iterator[Claim]:
    """A claim for each sample. Only those about a sample that has several wait for the end of the file."""
    waiting: dict[int, list[Claim]] = defaultdict(list)
    for chunk in bulk.chunks(zip(rows, found.ids, strict=False)):
        _expect(finder, [row for row, exact in chunk if not exact and _claims(row)])
        for row, exact in chunk:
            if not (exact or _claims(row)):
                _pass_over(tally, row)
                continue
            try:
                key, sample_id = (
                    (row.key, exact) if exact else finder.find(row.key, row.other_key, row.digest, row.text)
                )
            except InputError as error:
                _refuse(tally, row, str(error))
                continue
            if isinstance(name := names[row.label], InputError):
                _refuse(tally, row, str(name))
            elif sample_id in found.repeated:
                waiting[sample_id].append(Claim(row, key, sample_id, name))
            else:
                yield Claim(row, key, sample_id, name)
        tally.flush()
    yield from _agreed(tally, waiting.values())


def _pass_over(tally: Tally, row: LabelRow) -> None:
    if row.problem:
        _refuse(tally, row, row.problem)
    elif not row.label.strip():
        tally.count("blank")
    elif row.doubt == "model":
        tally.count("model")
    else:
        tally.note(row.doubt, f"{quoted(row.label)} is not marked as validated.", place=row.place, key=row.key)


def _refuse(tally: Tally, row: LabelRow, reason: str) -> None:
    tally.note("refused", reason, place=row.place, key=row.key)


def class_names(
    known: dict[str, str], labels: set[str], via: Via, create: bool, folders: Collection[str] = ()
) -> Names:
    """The name of the class, known or new, that each label means, or the reason why it means none."""
    matcher = ClassMatcher(known)
    # With these, "fox;owl" is seen to be two classes even while both are new.
    lists = ClassMatcher({label: label for label in labels if not SEPARATORS.search(label)} | known)
    names: Names = {}
    for label in labels:
        try:
            if via == Via.FOLDERS:
                name = matcher.match_one(label)
                # Folders called "A" and "a" are two classes, even if the pool has only one of them so far.
                taken = tidy(label) not in known and (name in labels or name in folders)
                names[label] = name if name and not taken else _new_name(label, create)
            elif name := matcher.match(label):
                names[label] = name
            else:
                lists.match(label)
                listed = listed_names(label)
                names[label] = _new_name(label if listed is None else "".join(listed), create)
        except InputError as error:
            names[label] = error
    if len({name for name in names.values() if isinstance(name, str)} | set(known.values())) > MOST_CLASSES:
        raise InputError(f"A pool can have at most {MOST_CLASSES:,} classes.")
    return names


def _new_name(label: str, create: bool) -> str:
    if not tidy(label):
        raise InputError("It gives no class.")
    if not create:
        raise InputError(f"The pool has no class {quoted(label)}. Add it, or ask for new classes to be created.")
    if len(name := tidy(label)) > LONGEST_NAME or UNSTORABLE.search(name):
        raise InputError(f"{quoted(label)} can't name a class, which takes up to {LONGEST_NAME} ordinary characters.")
    return name


def _agreed(tally: Tally, by_sample: Iterable[list[Claim]]) -> Iterable[Claim]:
    """One claim for each sample. Where rows disagree, none is taken."""
    classes = Classes(tally.report.pool)

    def merged(name: str) -> str:
        return classes.current(found.pk).name if (found := classes.named(name)) else name

    for first, *rest in by_sample:
        other = next((claim for claim in rest if merged(claim.name) != merged(first.name)), None)
        if other is None:
            tally.count("unchanged", len(rest))
            yield first
            continue
        said = [f"{quoted(claim.name)} ({claim.row.annotator or claim.row.place})" for claim in (first, other)]
        for claim in (first, *rest):
            _refuse(tally, claim.row, f"{quoted(claim.key)} is given both {said[0]} and {said[1]}. Keep one.")


@prepared
def _labels_of(ids: Sequence[int]) -> QuerySet[Sample, tuple[int, str | None]]:
    return Sample.objects.filter(pk__in=ids).values_list("pk", "label__name")


def _submit(tally: Tally, claims: list[Claim], via: Via, credit: str) -> None:
    report = tally.report
    before = dict(_labels_of([claim.sample_id for claim in claims]))
    rows = [
        submitting.Row(sample=claim.sample_id, label=claim.name, credit=storable(claim.row.annotator or credit, 200))
        for claim in claims
    ]
    outcome = submitting.submit(pool=report.pool, user=report.user, rows=rows, via=via, dry_run=report.dry_run)

    tally.count("unchanged", len(outcome.unchanged))
    for index, reason in outcome.rejected.items():
        _refuse(tally, claims[index].row, reason)
    for row, key, sample_id, name in (claims[index] for index in outcome.changed):
        tally.note("changed", f"{quoted(before[sample_id] or '')} becomes {quoted(name)}.", place=row.place, key=key)
    if report.dry_run:
        for row, key, _, name in (claims[index] for index in outcome.added):
            tally.note("added", f"It gets {quoted(name)}.", place=row.place, key=key)
    else:
        tally.count("added", len(outcome.added))
        end = report.pool.sequence + 1
        tally.allow_undo(range(end - len(outcome.added) - len(outcome.changed), end))
