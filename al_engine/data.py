"""What goes into the learner and what comes out. Samples and classes are named by the caller's own integer ids."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
# Called often during long work with a stage and its share done. It may raise to stop the work.
Progress = Callable[[str, float], None]

NO_IDS: Ids = np.empty(0, np.int64)


def unreported(stage: str, share: float) -> None:
    """The `Progress` of a caller who shows none."""


@dataclass(frozen=True)
class Samples:
    """A pool. `ids` are in a random order, so that any prefix is a random part of it.

    `read` gives a sample's file. If it raises InputError, or the file is no image, the sample is left unscored.
    """

    ids: Ids
    read: Callable[[int], bytes]


@dataclass(frozen=True)
class Labels:
    """`classes[i]` is the class of the sample `ids[i]`."""

    ids: Ids
    classes: Ids

    @classmethod
    def of(cls, classes: Mapping[int, int]) -> Self:
        """From a mapping of sample id to class id."""
        return cls(np.fromiter(classes, np.int64), np.fromiter(classes.values(), np.int64))

    def among(self, ids: Ids) -> Self:
        """The labels of those samples, in ascending order of id."""
        order = np.argsort(self.ids)
        order = order[np.isin(self.ids[order], ids)]
        return type(self)(self.ids[order], self.classes[order])

    def fingerprint(self) -> str:
        pairs = np.stack([self.ids, self.classes], axis=1).astype(np.int64)
        return hashlib.sha256(pairs[np.argsort(self.ids)].tobytes()).hexdigest()[:16]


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
    labels_fingerprint: str
    config_fingerprint: str


@dataclass(frozen=True)
class Predictions:
    """For each scored sample, in ascending order of id, its few likeliest classes, best first."""

    ids: Ids
    classes: Ids
    probabilities: NDArray[np.float32]


@dataclass(frozen=True)
class Ranking:
    """The samples to label next, best first, each with a short sentence that tells an annotator why."""

    ids: Ids
    reasons: list[str]
    strategy: str
    scored: int
    predictions: Predictions | None
