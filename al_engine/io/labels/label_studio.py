"""Label Studio's exports: JSON, which holds whole tasks, and JSON-MIN, CSV and TSV, with a row an annotation."""

from collections.abc import Iterator
from typing import Any

from al_engine.io.json_records import Item, Records, json_text, nested
from al_engine.io.labels.rows import LABEL_HEADINGS, Columns, LabelRow, cell, only_position, positions
from al_engine.io.tables import Table, heading

OWN_COLUMNS = {"annotationid", "annotator", "createdat", "updatedat", "id", "leadtime", "agreement"}


def is_header(cells: list[str], columns: Columns) -> bool:
    return {"annotationid", "annotator", "leadtime"} <= set(map(heading, cells))


def rows(table: Table, columns: Columns) -> Iterator[LabelRow]:
    # Its own "id" is a task's number. The label's column is named after a control that the user named.
    header = ["" if heading(name) in OWN_COLUMNS else name for name in table.columns]
    text, key = columns.texts_in(header), columns.keys_in(table.columns if columns.key else header)
    if not text:
        only_position(table.columns, key, "key")
    data = {"image", *columns.features}
    others = [index for index, name in enumerate(header) if name and index not in (*key, *text) and name not in data]
    # A column called "label" may be a task's data, such as a model's guess, so it isn't preferred here.
    usual = [index for index in others if heading(header[index]) in LABEL_HEADINGS]
    found = positions(header, [columns.label]) if columns.label else usual or others
    label = only_position(table.columns, found, "label")
    annotator = positions(table.columns, ["annotator"])
    for number, cells, problem in table.rows:
        credit, said = _credit(cell(cells, annotator)), cells[text[0]] if text else None
        yield LabelRow(f"row {number}", cells[key[0]] if key else "", cells[label], "", credit, "", problem, text=said)


def task_rows(records: Records, columns: Columns) -> Iterator[LabelRow]:
    for number, task in records.items():
        yield from _rows(f"task {json_text(task.get('id')) or number}", task, columns)


def flattened(task: Item) -> Item:
    """A task as a row of a table of samples. It has a label only if its annotators agree."""
    data, rows = nested(task, "data"), _rows("", task | {"data": {"key": ""}}, Columns())
    labels = {row.label for row in rows if not row.doubt}
    flat = data | {"label": labels.pop() if len(labels) == 1 else ""}
    return flat | {"metadata": nested(nested(task, "meta"), "metadata")}


def _rows(place: str, task: Item, columns: Columns) -> list[LabelRow]:
    try:
        return list(_task(place, task, columns))
    except (AttributeError, KeyError, TypeError):
        return [LabelRow(place, "", "", problem="It doesn't have the shape of a Label Studio task.")]


def _task(place: str, task: Item, columns: Columns) -> Iterator[LabelRow]:
    fields = list(task["data"])
    keys, texts = (
        [json_text(task["data"][fields[p]]) for p in find(fields)] for find in (columns.keys_in, columns.texts_in)
    )
    if not (keys or texts):
        yield LabelRow(place, "", "", problem="None of its data fields is a key. Name the key column.")
        return
    row = LabelRow(place, keys[0] if keys else "", "", text=texts[0] if texts else None)
    # A skip can carry the choice that was selected at the time.
    answers = [answer for answer in task.get("annotations") or () if not answer.get("was_cancelled")]
    answers = [answer for answer in answers if _choices(answer, columns)]
    for answer in [answer for answer in answers if answer.get("ground_truth")] or answers:
        choices, person = _choices(answer, columns), answer.get("completed_by")
        credit = _credit(json_text(person.get("email") or person.get("id") if isinstance(person, dict) else person))
        yield row._replace(label=json_text(choices[0] if len(choices) == 1 else choices), annotator=credit)
    if not answers:
        predictions = [item for item in task.get("predictions") or () if isinstance(item, dict)]
        guesses = [choice for item in predictions for choice in _choices(item, columns)]
        yield row._replace(label=json_text(guesses[0]) if guesses else "", doubt="model")


def _choices(answer: Item, columns: Columns) -> list[Any]:
    results = [result for result in answer.get("result") or () if columns.label in ("", result.get("from_name"))]
    values = [result.get("value") or {} for result in results]
    leaves = [path[-1] for value in values for path in value.get("taxonomy", ()) if path]
    return [choice for value in values for choice in value.get("choices", ())] + leaves


def _credit(person: str) -> str:
    return f"Label Studio user {person}" if person.isdigit() else person
