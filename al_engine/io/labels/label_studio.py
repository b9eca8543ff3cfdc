"""Label Studio's exports: JSON, which holds whole tasks, and JSON-MIN, CSV and TSV, with a row an annotation."""

from collections.abc import Iterator
from typing import Any

from al_engine.io.json_records import Records, json_text
from al_engine.io.labels.rows import LABEL_HEADINGS, Columns, LabelRow, cell, key_positions, only_position, positions
from al_engine.io.tables import Table, heading

OWN_COLUMNS = {"annotationid", "annotator", "createdat", "updatedat", "id", "leadtime", "agreement"}


def is_header(cells: list[str], columns: Columns) -> bool:
    return {"annotationid", "annotator", "leadtime"} <= set(map(heading, cells))


def rows(table: Table, columns: Columns) -> Iterator[LabelRow]:
    # Its own "id" is a task's number. The label's column is named after a control that the user named.
    header = ["" if heading(name) in OWN_COLUMNS else name for name in table.columns]
    key = only_position(table.columns, key_positions(table.columns if columns.key else header, columns.key), "key")
    others = [index for index, name in enumerate(header) if name and index != key and name != "image"]
    # A column called "label" may be a task's data, such as a model's guess, so it isn't preferred here.
    usual = [index for index in others if heading(header[index]) in LABEL_HEADINGS]
    found = positions(header, [columns.label]) if columns.label else usual or others
    label = only_position(table.columns, found, "label")
    annotator = positions(table.columns, ["annotator"])
    for number, cells, problem in table.rows:
        yield LabelRow(f"row {number}", cells[key], cells[label], "", _credit(cell(cells, annotator)), "", problem)


def holds_tasks(records: Records) -> bool:
    return records.all_have("data")


def task_rows(records: Records, columns: Columns) -> Iterator[LabelRow]:
    for number, task in records.items():
        place = f"task {json_text(task.get('id')) or number}"
        try:
            yield from list(_task(place, task, columns))
        except (AttributeError, KeyError, TypeError):
            yield LabelRow(place, "", "", problem="It doesn't have the shape of a Label Studio task.")


def _task(place: str, task: dict[str, Any], columns: Columns) -> Iterator[LabelRow]:
    fields = list(task["data"])
    if not (found := key_positions(fields, columns.key)):
        yield LabelRow(place, "", "", problem="None of its data fields is a key. Name the key column.")
        return
    key = json_text(task["data"][fields[found[0]]])
    # A skip can carry the choice that was selected at the time.
    answers = [answer for answer in task.get("annotations") or () if not answer.get("was_cancelled")]
    answers = [answer for answer in answers if _choices(answer, columns)]
    for answer in [answer for answer in answers if answer.get("ground_truth")] or answers:
        choices, person = _choices(answer, columns), answer.get("completed_by")
        credit = _credit(json_text(person.get("email") or person.get("id") if isinstance(person, dict) else person))
        yield LabelRow(place, key, json_text(choices[0] if len(choices) == 1 else choices), annotator=credit)
    if not answers:
        predictions = [item for item in task.get("predictions") or () if isinstance(item, dict)]
        guesses = [choice for item in predictions for choice in _choices(item, columns)]
        yield LabelRow(place, key, json_text(guesses[0]) if guesses else "", "model")


def _choices(answer: dict[str, Any], columns: Columns) -> list[Any]:
    results = [result for result in answer.get("result") or () if columns.label in ("", result.get("from_name"))]
    values = [result.get("value") or {} for result in results]
    leaves = [path[-1] for value in values for path in value.get("taxonomy", ()) if path]
    return [choice for value in values for choice in value.get("choices", ())] + leaves


def _credit(person: str) -> str:
    return f"Label Studio user {person}" if person.isdigit() else person
