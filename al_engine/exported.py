"""A model in a folder of its own, which classifies new files with no pool, database or network."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from al_engine.cache import load_arrays
from al_engine.errors import CacheError, InputError
from al_engine.inputs import preprocess
from al_engine.io.sources import read_file
from al_engine.models.encoder import Encoder, batch_size
from al_engine.models.head import Head
from al_engine.models.pretrained import TIMM_CONFIG
from al_engine.ranking import column
from al_engine.shards import as_rows
from al_engine.training.devices import find_hardware

FORMAT = 1
MANIFEST, NETWORK, HEAD = "pickwise-model.json", "network.safetensors", "head.safetensors"
# A path, a file's content, or a function that gives its content.
File = str | Path | bytes | Callable[[], bytes]


@dataclass(frozen=True)
class Guess:
    """For a file that can't be read, there is no label, and `problem` says why."""

    label: str | None
    confidence: float = 0
    problem: str = ""


@dataclass(frozen=True)
class Model:
    classes: list[str]
    encoder: Encoder
    head: Head

    def predict(self, files: Iterable[File]) -> list[Guess]:
        """A guess for each file, in order."""
        if isinstance(files, str | Path | bytes):
            raise InputError("Give predict a list of files, even for one.")
        return list(self.stream(files))

    def stream(self, files: Iterable[File]) -> Iterator[Guess]:
        """The same, holding only a batch at a time."""
        files, count = iter(files), min(256, batch_size(self.encoder.design.input_size, self.encoder.hardware))
        while batch := list(islice(files, count)):
            yield from self._classify(batch)

    def _classify(self, files: list[File]) -> list[Guess]:
        guesses, images = {}, {}
        for number, file in enumerate(files):
            try:
                content = file() if callable(file) else file if isinstance(file, bytes) else read_file(file)
                images[number] = preprocess(content, self.encoder.design.side)
            except InputError as error:
                guesses[number] = Guess(None, problem=str(error))
        if images:
            pixels, sizes = map(np.array, zip(*images.values(), strict=True))
            rows = self.encoder.encode(as_rows(np.array(list(images)), size=sizes, pixels=pixels), lambda done: None)
            for number, confidence, best in zip(images, *self.head(column(rows, "features")).max(1), strict=True):
                guesses[number] = Guess(self.classes[best], float(confidence))
        return [guesses[number] for number in range(len(files))]


def load(folder: Path | str, device: str = "auto") -> Model:
    """Read a folder that `Learner.export` or `pickwise export-model` wrote."""
    folder, hardware = Path(folder), find_hardware(device)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not an exported model: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError("another version of Pickwise wrote it")
        own_layout = f"timm:{folder.resolve()}" if (folder / TIMM_CONFIG).is_file() else None
        head = Head(**{name: torch.from_numpy(array) for name, array in load_arrays(folder / HEAD)[0].items()})
        if len(manifest["classes"]) != len(head.bias):
            raise ValueError(f"it has {len(head.bias)} classes, and {MANIFEST} names {len(manifest['classes'])}")
        return Model(manifest["classes"], Encoder.load(folder / NETWORK, hardware, model=own_layout), head)
    except (CacheError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} can't be read: {error}") from error
