"""Tasks for a Label Studio project whose image is called "image" and whose choices are called "choice"."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from al_engine.io.matching import STUDIO_LOCAL
from pickwise.exchange.exports.rows import MODEL, Contents, ExportRow


def write(contents: Contents) -> Iterator[bytes]:
    yield b"["
    for number, batch in enumerate(contents.batches()):
        yield (",\n" * bool(number) + ",\n".join(json.dumps(_task(contents.pool.slug, row)) for row in batch)).encode()
    yield b"]\n"


def _task(folder: str, row: ExportRow) -> dict[str, Any]:
    task: dict[str, Any] = {
        "data": {"image": STUDIO_LOCAL + quote(f"{folder}/{row.key}"), "key": row.key},
        "meta": {"source": row.source, "metadata": row.metadata},
    }
    if row.source == MODEL:
        task["predictions"] = [{"result": _result(row.label), "model_version": "Pickwise model label"}]
    elif row.label:
        task["annotations"] = [{"result": _result(row.label)}]
    elif row.prediction:
        guess = {"result": _result(row.prediction), "score": row.confidence, "model_version": "Pickwise prediction"}
        task["predictions"] = [guess]
    return task


def _result(name: str) -> list[dict[str, Any]]:
    return [{"from_name": "choice", "to_name": "image", "type": "choices", "value": {"choices": [name]}}]
