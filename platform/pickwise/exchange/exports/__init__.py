"""Each export is a function that yields a file piece by piece, so that memory doesn't grow with the pool."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from pickwise.exchange.exports import class_folders, ecotaxa, history, label_studio, plain
from pickwise.exchange.exports.rows import Contents


@dataclass(frozen=True)
class Format:
    title: str
    description: str
    # What follows the pool's slug in the name of a download.
    ending: str
    content_type: str
    write: Callable[[Contents], Iterator[bytes]]


CSV = "text/csv; charset=utf-8"
FORMATS = {
    "csv": Format(
        "CSV", "A row for each sample, with its label, prediction and metadata.", ".csv", CSV, plain.write_csv
    ),
    "excel-csv": Format(
        "CSV for Excel",
        "The same, with the mark that Excel needs to show accents.",
        "-excel.csv",
        CSV,
        partial(plain.write_csv, bom=True),
    ),
    "tsv": Format(
        "TSV",
        "The same, separated by tabs.",
        ".tsv",
        "text/tab-separated-values; charset=utf-8",
        partial(plain.write_csv, delimiter="\t"),
    ),
    "jsonl": Format("JSON Lines", "An object for each sample.", ".jsonl", "application/x-ndjson", plain.write_jsonl),
    "history": Format("Label history", "Every event: who, when and how.", "-history.csv", CSV, history.write),
    "folders": Format(
        "Class folders",
        "The labelled images in a zip, for ImageFolder.",
        ".zip",
        "application/zip",
        class_folders.write,
    ),
    "label-studio": Format(
        "Label Studio", "Tasks with their annotations, as JSON.", ".json", "application/json", label_studio.write
    ),
    "ecotaxa": Format(
        "EcoTaxa", "The images and their table in a zip.", "-ecotaxa.zip", "application/zip", ecotaxa.write
    ),
}
