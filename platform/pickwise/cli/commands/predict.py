import csv
import os
import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from itertools import tee
from pathlib import Path
from typing import Any

from tqdm import tqdm

from al_engine.errors import InputError
from al_engine.io.cells import escape
from al_engine.io.sources import walk
from pickwise.cli import base


class Command(base.Command):
    help = "Label new files with an exported model, as CSV: key, prediction, confidence."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", metavar="DIR", type=Path, help="a folder that export-model wrote")
        parser.add_argument("source", metavar="SOURCE", type=Path, help="an image, or a folder, zip or tar of them")
        parser.add_argument("--output", metavar="FILE", type=Path, help="write to this file, and not to the screen")

    def handle(self, *, folder: Path, source: Path, output: Path | None, **options: Any) -> None:
        if output and not output.parent.is_dir():
            raise InputError(f"The output can't be saved, because {output.parent} is not a folder.")
        named, read = tee(walk(source))
        from al_engine.exported import load

        model = load(folder, os.environ.get("PICKWISE_DEVICE") or "auto")
        guesses = zip(named, model.stream(entry.read for entry in read), strict=True)
        rows = []
        for entry, guess in tqdm(guesses, unit=" files", leave=False, disable=None):
            if guess.label is None:
                tqdm.write(f"Skipped {entry.key!r}: {guess.problem}", sys.stderr)
            else:
                rows.append([escape(entry.key), escape(guess.label), f"{guess.confidence:.4f}"])
        if not rows:
            raise InputError(f"{source} has no readable image.")
        with output.open("w", encoding="utf-8", newline="") if output else nullcontext(sys.stdout) as file:
            csv.writer(file).writerows([["key", "prediction", "confidence"], *rows])
