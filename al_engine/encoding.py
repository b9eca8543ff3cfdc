"""Features for a pool, made a part at a time so that the first part is of use at once."""

from dataclasses import dataclass

import numpy as np

from al_engine.cache import Cache
from al_engine.data import Ids, Labels, Progress, Samples
from al_engine.inputs import Inputs, Survey
from al_engine.models.encoder import Encoder
from al_engine.models.space import Spread
from al_engine.ranking import column
from al_engine.shards import as_rows
from al_engine.training import plan
from al_engine.training.devices import Hardware

# How many samples are enough to centre and scale the features.
SPREAD_SAMPLES = 2000


@dataclass(frozen=True)
class Job:
    """What a retrain or a widening works with."""

    cache: Cache
    samples: Samples
    survey: Survey
    hardware: Hardware
    progress: Progress


class Encoding:
    """One encoder's features for one pool."""

    def __init__(self, job: Job, key: str, encoder: Encoder) -> None:
        self.job, self.key, self.encoder = job, key, encoder
        self.features, self._unreadable = job.cache.features(key), job.cache.unreadable(key)
        side = encoder.design.side
        self.inputs = Inputs(job.samples, side, job.cache.inputs(side), job.progress)
        self._part = plan.part_size(encoder.design, job.survey, job.hardware, encoder.operations)

    def first_part(self) -> Ids:
        """The samples that have features, up to one part of them: the same however far the pool has been widened."""
        pool = self.job.samples.ids
        return pool[np.isin(pool, self.features.ids())][: self._part]

    def spread(self) -> Spread:
        return Spread(column(self.features.take(self.first_part()[:SPREAD_SAMPLES]), "features"), self.encoder.blocks)

    def extend(self, labels: Labels) -> None:
        """See that all labelled samples have features, and a first part of the others."""
        pool = self.job.samples.ids
        labelled = np.isin(pool, labels.ids)
        missing = self._missing(np.concatenate([pool[labelled], pool[~labelled][: self._part]]))
        for start in range(0, len(missing), self._part):
            self._encode(missing[start : start + self._part])
        # None of those may have been readable.
        while not len(self.first_part()) and self.widen(labels):
            pass

    def retry_unreadable(self) -> None:
        """A file may have been out of reach for only a moment."""
        self._unreadable.erase(self._unreadable.ids())

    def widen(self, labels: Labels) -> int:
        """Encode one more part, and return how many samples remain."""
        missing = self._missing(self.job.samples.ids)
        missing = missing[np.argsort(~np.isin(missing, labels.ids), kind="stable")]
        if len(missing):
            self._encode(missing[: self._part])
        return max(0, len(missing) - self._part)

    def _missing(self, ids: Ids) -> Ids:
        return ids[~np.isin(ids, np.concatenate([self.features.ids(), self._unreadable.ids()]))]

    def _encode(self, ids: Ids) -> None:
        keep = plan.worth_caching(self.encoder.design, len(self.job.samples.ids), self.job.hardware)
        rows = self.inputs.load(ids, keep=keep)
        if len(rows):
            self.features.append(self.encoder.encode(rows, lambda done: self.job.progress("Scoring the pool", done)))
        self._unreadable.append(as_rows(np.setdiff1d(ids, rows["id"])))
