"""Finding wrong labels. A network that was trained on a label would vouch for it, so none is asked."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from al_engine import held_out
from al_engine.cache import Space
from al_engine.config import Config
from al_engine.data import Labels, Suspects
from al_engine.encoding import SPREAD_SAMPLES, Encoding
from al_engine.errors import InputError
from al_engine.inputs import images_per_shard
from al_engine.models.space import BESIDE_BACKBONE, BESIDE_CNN, SKETCH_ALONE, Spread
from al_engine.ranking import column
from al_engine.retraining import Retraining
from al_engine.shards import Rows

FROZEN_FOLDS = 10
CNN_FOLDS = 3


def find_mistakes(base: Encoding, config: Config, labels: Labels) -> Suspects:
    """`base` is the pool's frozen backbone, or the sketch if it has a CNN."""
    base.extend(labels)
    labels = labels.among(np.intersect1d(base.features.ids(), base.job.samples.ids))
    if len(np.unique(labels.classes)) < 2:
        raise InputError("Finding mistakes needs labels of at least two classes.")
    return held_out.suspects(labels, _held_out_logs(base, config, labels))


def _held_out_logs(base: Encoding, config: Config, labels: Labels) -> Tensor:
    pretrained = base.encoder.network is not None
    frozen = base.features.take(labels.ids), base.spread().space(BESIDE_BACKBONE if pretrained else SKETCH_ALONE)
    logs = held_out.log_probabilities(labels, FROZEN_FOLDS, lambda seen: frozen)
    if pretrained:
        return logs

    def with_new_cnn(seen: Labels) -> tuple[Rows, Space]:
        # A pool with nothing unlabelled, because self-training would spread a wrong label over its neighbours.
        pool = base.job.samples
        job = replace(base.job, samples=replace(pool, ids=pool.ids[np.isin(pool.ids, seen.ids)]))
        encoder = Retraining(job, config, seen, {}).train_cnn(base) or base.encoder
        parts = np.array_split(labels.ids, len(labels.ids) // images_per_shard(encoder.design.side) + 1)
        rows = np.concatenate([encoder.encode(base.inputs.load(ids, keep=False), lambda done: None) for ids in parts])
        return rows, Spread(column(rows[:SPREAD_SAMPLES], "features"), encoder.blocks).space(BESIDE_CNN)

    # The CNN is the more accurate, and the sketch the steadier while labels are few.
    return (logs + held_out.log_probabilities(labels, CNN_FOLDS, with_new_cnn)) / 2
