"""What goes into the learner and what comes out. Samples and classes are named by the caller's own integer ids."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Ids = NDArray[np.int64]
# Called often during long work with a stage and its share done. It may raise to stop the work.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Samples:
    """A pool. `ids` are in a random order, so that any prefix is a random part of it."""

    ids: Ids
    read: Callable[[int], bytes]


@dataclass(frozen=True)
class Labels:
    """`classes[i]` is the class of the sample `ids[i]`."""

    ids: Ids
    classes: Ids


@dataclass(frozen=True)
class ModelInfo:
    """One version of the network, as plain JSON values."""

    version: str
    model: str
    labels: int
    choices: dict[str, str]
    notices: list[str]
    losses: list[float]
    seconds: float


@dataclass(frozen=True)
class Predictions:
    """For each scored sample, in ascending order of id, its few likeliest classes, best first."""

    ids: Ids
    classes: NDArray[np.int32]
    probabilities: NDArray[np.float32]

    def save(self, path: Path) -> None:
        save_file({"ids": self.ids, "classes": self.classes, "probabilities": self.probabilities}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))


@dataclass(frozen=True)
class Ranking:
    """The samples to label next, best first, each with a short sentence that tells an annotator why."""

    ids: Ids
    reasons: list[str]
    strategy: str
    scored: int
    predictions: Predictions | None
