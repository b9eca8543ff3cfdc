"""Adding the labels in a file to a pool."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from django.db import transaction

from al_engine.data import Progress
from al_engine.errors import InputError
from al_engine.io.labels import read_labels
from al_engine.io.labels.rows import Columns, LabelRow
from al_engine.io.matching import SEPARATORS, ClassMatcher, listed_names
from al_engine.io.tables import quoted
from pickwise import bulk
from pickwise.exchange.lookup import SampleFinder
from pickwise.exchange.models import Import
from pickwise.exchange.reports import UNSTORABLE, Tally, storable, tallying
from pickwise.labeling import submitting
from pickwise.labeling.models import Via
from pickwise.pools.classes import LONGEST_NAME, Classes, add_classes, tidy
from pickwise.pools.models import Sample

# Small enough that annotators hardly wait for the pool's lock.
ROWS_AT_ONCE = 5000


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
        columns = Columns(key_column, label_column)
        rows = list(read_labels(source, columns=columns, classes=Classes(report.pool).every_name(), within=within))
        ingest_rows(tally, rows, create_classes=create_classes, credit=credit)


def ingest_rows(
    tally: Tally, rows: Sequence[LabelRow], *, create_classes: bool, credit: str = "", folders: Collection[str] = ()
) -> None:
    """Where the rows are only a part of their source, `folders` names all of its folders."""
    pool = tally.report.pool
    via = Via.FOLDERS if rows and rows[0].by_folder else Via.FILE
    known = Classes(pool).every_name()
    labelled = [row for row in rows if row.label.strip() and not row.doubt]
    names = _names(known, {row.label for row in labelled}, via, create_classes, folders)
    # A file in a class folder is told from its namesakes by its content.
    finder = SampleFinder(pool, (row.key for row in labelled), among=(row.key for row in rows if not row.digest))

    claims: dict[int, list[Claim]] = defaultdict(list)
    for row in rows:
        if row.problem:
            _refuse(tally, row, row.problem)
        elif not row.label.strip():
            tally.count("blank")
        elif row.doubt == "model":
            tally.count("model")
        elif row.doubt:
            tally.note(row.doubt, f"{quoted(row.label)} is not marked as validated.", place=row.place, key=row.key)
        else:
            try:
                key, sample_id = finder.find(row.key, row.other_key, row.digest)
            except InputError as error:
                _refuse(tally, row, str(error))
                continue
            if isinstance(name := names[row.label], InputError):
                _refuse(tally, row, str(name))
            else:
                claims[sample_id].append(Claim(row, key, sample_id, name))

    agreed = list(_agreed(tally, claims.values()))
    new = sorted({claim.name for claim in agreed} - known.keys())
    for name in new:
        tally.note("new_classes", quoted(name))
    for number, chunk in enumerate(bulk.chunks(agreed, ROWS_AT_ONCE)):
        tally.progress("Adding labels", number * ROWS_AT_ONCE / len(agreed))
        with transaction.atomic():
            add_classes(pool=pool, names=new)
            _submit(tally, chunk, via, credit)
            transaction.set_rollback(tally.report.dry_run)
        tally.flush()


def _refuse(tally: Tally, row: LabelRow, reason: str) -> None:
    tally.note("refused", reason, place=row.place, key=row.key)


def _names(
    known: dict[str, str], labels: set[str], via: Via, create: bool, folders: Collection[str]
) -> dict[str, str | InputError]:
    """The name of the class, known or new, that each label means, or the reason why it means none."""
    matcher = ClassMatcher(known)
    # With these, "fox;owl" is seen to be two classes even while both are new.
    lists = ClassMatcher({label: label for label in labels if not SEPARATORS.search(label)} | known)
    names: dict[str, str | InputError] = {}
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


def _submit(tally: Tally, claims: list[Claim], via: Via, credit: str) -> None:
    report = tally.report
    labelled = Sample.objects.filter(pk__in=[claim.sample_id for claim in claims])
    before = dict(labelled.values_list("pk", "label__name"))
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
