"""A refresh: refit the heads on cached features, score the pool a chunk at a time, and choose the queue."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from al_engine import selection
from al_engine.cache import Space, Version
from al_engine.config import Config
from al_engine.data import NO_IDS, Ids, Labels, Predictions, Ranking
from al_engine.errors import CacheError
from al_engine.models.cnn import MEMBER_DROPOUT, draw_mask
from al_engine.models.head import Head, fit_head
from al_engine.selection.base import Beliefs, Offer
from al_engine.selection.uncertainty import equal
from al_engine.shards import Rows, Shards

CHUNK = 2048
# A head gains next to nothing from more labels than this, and its time and memory would go on growing.
HEAD_LABELS = 30_000


def column(rows: Rows, name: str) -> Tensor:
    return torch.from_numpy(rows[name]).float()


@dataclass(frozen=True)
class Classifier:
    """The head, and the heads of a committee's members."""

    classes: Ids
    head: Head
    member_heads: list[Head]
    # Which features each member keeps, where the encoder stored no features of their own for them.
    member_columns: list[Tensor]

    @classmethod
    def fit(cls, rows: Rows, classes: Ids, space: Space, *, members: int = 0) -> Self:
        known, numbers = np.unique(classes, return_inverse=True)
        features, targets = column(rows, "features"), torch.from_numpy(numbers)
        mean, scale = torch.from_numpy(space.mean), torch.from_numpy(space.scale)
        heads, columns = [], []
        if members and rows["members"].shape[1]:
            for own in column(rows, "members").unbind(1):
                spread = own.var(0, correction=0).sum().sqrt().clamp_min(1e-3)
                heads.append(fit_head(own, targets, own.mean(0), spread.reciprocal().expand(own.shape[1])))
        else:
            for _ in range(members):
                mask = draw_mask(len(scale), MEMBER_DROPOUT, scale.device)
                columns.append(kept := mask.nonzero()[:, 0])
                heads.append(fit_head(features[:, kept], targets, mean[kept], (scale * mask.sqrt())[kept]))
        return cls(known, fit_head(features, targets, mean, scale), heads, columns)

    def beliefs(self, rows: Rows) -> Beliefs:
        features = column(rows, "features")
        probabilities = self.head(features)
        if not self.member_heads:
            return Beliefs(probabilities, probabilities.expand(0, -1, -1))
        own = [features[:, kept] for kept in self.member_columns] or column(rows, "members").unbind(1)
        return Beliefs(probabilities, torch.stack([head(x) for head, x in zip(self.member_heads, own, strict=True)]))


def rank(
    shards: Shards, version: Version, config: Config, labels: Labels, *, askable: Ids, pending: Ids, count: int
) -> Ranking:
    space, scored = version.space, np.unique(shards.ids())
    if not len(scored):
        raise CacheError(f"{shards.folder} holds no features.")
    name = selection.resolve(config.strategy)
    labelled, labels = labels.ids, labels.among(scored).thinned(HEAD_LABELS)
    classes = len(np.unique(labels.classes))
    strategy = selection.strategy_for(name, labels=len(labels.ids), classes=classes)
    covered = np.concatenate([labels.ids, np.setdiff1d(np.intersect1d(pending, scored), labelled)])
    known = shards.take(covered)

    classifier, predictions, scores = None, None, torch.ones(len(scored))
    if classes > 1:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(config.seed)
            members = config.committee_size if strategy.committee else 0
            classifier = Classifier.fit(known[: len(labels.ids)], labels.classes, space, members=members)
        predictions, scores = score(shards, classifier, version.sharpness, strategy.score)
        scored = predictions.ids

    offered = np.isin(scored, askable)
    ids = scored[offered]
    mean, scale = torch.from_numpy(space.mean), torch.from_numpy(space.scale)

    def describe(positions: Tensor) -> tuple[Tensor, Tensor]:
        features = column(shards.take(ids[positions.numpy()]), "features")
        return (features - mean) * scale, classifier.head(features) if classifier else torch.ones(len(features), 1)

    chosen = NO_IDS
    if count := min(count, len(ids)):
        seed = np.random.SeedSequence([config.seed, len(labelled)]).generate_state(1)[0]
        generator = torch.Generator().manual_seed(int(seed))
        offer = Offer(
            scores[torch.from_numpy(offered)], describe, (column(known, "features") - mean) * scale, generator
        )
        chosen = ids[strategy.choose(offer, count).numpy()]
    return Ranking(chosen, [strategy.reason] * len(chosen), name, len(scored), predictions)


def score(
    shards: Shards, classifier: Classifier, sharpness: float, worth: Callable[[Beliefs], Tensor] = equal
) -> tuple[Predictions, Tensor]:
    """Every stored sample's predictions and score, in ascending order of id."""
    parts = []
    for rows in _chunks(shards):
        beliefs = classifier.beliefs(rows)
        top, columns = beliefs.likeliest
        if sharpness != 1:
            top = (beliefs.probabilities.log() * sharpness).softmax(1).gather(1, columns)
        parts.append((torch.tensor(rows["id"]), top, columns, worth(beliefs)))
    all_ids, probabilities, numbers, scores = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
    ids, first = np.unique(all_ids, return_index=True)
    predictions = Predictions(ids, classifier.classes[numbers[first]], probabilities[first])
    return predictions, torch.from_numpy(scores[first])


def _chunks(shards: Shards) -> Iterator[Rows]:
    for rows in shards:
        for start in range(0, len(rows), CHUNK):
            yield rows[start : start + CHUNK]
