"""Finding wrong labels. A network that was trained on a label would vouch for it, so none is asked."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from al_engine import held_out
from al_engine.cache import Space
from al_engine.classifier import penalty_for
from al_engine.data import Labels, Suspects
from al_engine.encoding import Encoding, spread_of
from al_engine.errors import InputError
from al_engine.retraining import Retraining
from al_engine.shards import Rows
from al_engine.training.recipe import Depth

FROZEN_FOLDS = 10
NETWORK_FOLDS = 3


def find_mistakes(base: Encoding, labels: Labels) -> Suspects:
    """`base` has the pool's frozen features."""
    base.extend(labels)
    labels = labels.among(np.intersect1d(base.features.ids(), base.job.samples.ids))
    if labels.count_classes() < 2:
        raise InputError("Finding mistakes needs labels of at least two classes.")
    return held_out.suspects(labels, _held_out_logs(base, labels))


def _held_out_logs(base: Encoding, labels: Labels) -> Tensor:
    kind, pool, penalty = base.job.kind, base.job.samples, penalty_for(base.job.config)
    spread, weights = base.spread(), kind.weights(base.encoder)
    frozen = base.features.take(labels.ids), spread.space(weights)
    logs = held_out.log_probabilities(labels, FROZEN_FOLDS, lambda seen: frozen, penalty)
    lesson = kind.lesson(base, labels, spread)
    if not lesson or lesson.depth < Depth.FROM_SCRATCH:
        return logs

    def with_new_network(seen: Labels) -> tuple[Rows, Space]:
        # A pool with nothing unlabelled, because self-training would spread a wrong label over its neighbours.
        job = replace(base.job, samples=replace(pool, ids=pool.ids[np.isin(pool.ids, seen.ids)]))
        encoder = Retraining(job, seen).teach(base, spread) or base.encoder
        rows = base.through(encoder, labels.ids)
        return rows, spread_of(rows, encoder).space(kind.weights_after_training(base.encoder, weights))

    # The network is the more accurate, and the frozen features the steadier while labels are few.
    return (logs + held_out.log_probabilities(labels, NETWORK_FOLDS, with_new_network, penalty)) / 2
