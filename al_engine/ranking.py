"""A refresh: refit the heads on cached features, score the pool a chunk at a time, and choose the queue."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from al_engine import selection
from al_engine.assurance.estimates import Mask
from al_engine.cache import Version
from al_engine.classifier import HEAD_LABELS, REHEARSED, Classifier, affordable_iterations, committee_for, penalty_for
from al_engine.config import Config
from al_engine.data import NO_IDS, Ids, Labels, Predictions, Ranking
from al_engine.errors import CacheError
from al_engine.models.head import ITERATIONS, column
from al_engine.selection.base import Beliefs, Offer
from al_engine.selection.uncertainty import equal
from al_engine.shards import Rows, Shards
from al_engine.terms import WORD_COLUMNS
from al_engine.words import Words

CHUNK = 2048
# With more labels than this, the queue is kept away from the newest and from a random part of the rest.
MOST_COVERED = 6_000
# How many words' weights are kept, for all classes together and for each at most.
WORDS_KEPT = 8_000
WORDS_A_CLASS = 600

_last_refit: dict[tuple[Path, str, int], Classifier] = {}


@dataclass(frozen=True)
class Heads:
    """Fits heads on one version's features. Where that is slow, a retrain saves them at `path` to be updated."""

    features: Shards
    version: Version
    config: Config
    path: Path

    def save_if_slow(self, labels: Labels) -> bool:
        labels, members = labels.among(self.features.ids()), committee_for(self.config)
        if labels.count_classes() < 2:
            return False
        # A member costs about half as much as the model.
        example, cost = self.features.take(labels.ids[:1]), min(len(labels.ids), HEAD_LABELS) * (2 + members) // 2
        if slow := affordable_iterations(example, cost, labels.count_classes()) < ITERATIONS:
            self.fit(labels, members=members)[0].save(self.path, labels)
        return slow

    def fit(self, labels: Labels, *, members: int = 0) -> tuple[Classifier, Ids]:
        """The labelled samples must have features. Also gives the ids of those labels that no saved head had learnt."""
        if self.version.has_heads:
            saved, learnt = Classifier.load(self.path)
            same = _among(labels, learnt)
            kept = Labels(labels.ids[same], labels.classes[same])
            if members in (0, len(saved.member_heads)) and 2 * len(kept.ids) > len(learnt.ids):
                # An update can't unlearn. A label that has since gone or changed would keep its pull.
                if len(kept.ids) < len(learnt.ids):
                    saved = self._refitted(kept, members)
                return self._update(saved, labels, same, members)
        labels = labels.thinned(HEAD_LABELS)
        return self._from_scratch(labels, members), labels.ids

    def _from_scratch(self, labels: Labels, members: int) -> Classifier:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.config.seed)
            rows, penalty = self.features.take(labels.ids), penalty_for(self.config)
            return Classifier.fit(rows, labels.classes, self.version.space, members=members, penalty=penalty)

    def _refitted(self, labels: Labels, members: int) -> Classifier:
        """Remembered, so that only the first refresh after a correction is slow."""
        key = (self.path, labels.fingerprint(), members)
        if (found := _last_refit.get(key)) is None:
            _last_refit.clear()
            found = _last_refit[key] = self._from_scratch(labels.thinned(HEAD_LABELS), members)
        return found

    def _update(self, saved: Classifier, labels: Labels, same: Mask, members: int) -> tuple[Classifier, Ids]:
        new, old = Labels(labels.ids[~same], labels.classes[~same]).thinned(HEAD_LABELS), labels.ids[same]
        rows = self.features.take(np.concatenate([new.ids, _some(old, max(REHEARSED, len(new.ids) // 2))]))
        if not members:
            saved = Classifier(saved.classes, saved.head, [], [])
        classes, penalty = np.unique(labels.classes), penalty_for(self.config)
        return saved.updated(rows, new.classes, classes, self.version.space, old=len(old), penalty=penalty), new.ids


def rank(heads: Heads, labels: Labels, *, askable: Ids, pending: Ids, count: int) -> Ranking:
    shards, config, space = heads.features, heads.config, heads.version.space
    scored = np.unique(shards.ids())
    if not len(scored):
        raise CacheError(f"{shards.folder} holds no features.")
    name = selection.resolve(config.strategy)
    labelled, labels = labels.ids, labels.among(scored)
    strategy = selection.strategy_for(name, labels=len(labels.ids), classes=labels.count_classes())
    pending = np.setdiff1d(np.intersect1d(pending, scored), labelled)

    classifier, predictions, scores, newest = None, None, torch.ones(len(scored)), labels.ids
    if labels.count_classes() > 1:
        classifier, newest = heads.fit(labels, members=config.committee_size if strategy.committee else 0)
        predictions, scores = score(shards, classifier, heads.version.sharpness, strategy.score)
        scored = predictions.ids

    offered = np.isin(scored, askable)
    ids = scored[offered]
    mean, scale = torch.from_numpy(space.mean), torch.from_numpy(space.scale)

    def believed(rows: Rows) -> Tensor:
        return classifier.head.classify(rows) if classifier else torch.ones(len(rows), 1)

    def describe(positions: Tensor) -> tuple[Tensor, Tensor]:
        rows = shards.take(ids[positions.numpy()])
        return (column(rows, "features") - mean) * scale, believed(rows)

    chosen = NO_IDS
    if count := min(count, len(ids)):
        seed = np.random.SeedSequence([config.seed, len(labelled)]).generate_state(1)[0]
        generator = torch.Generator().manual_seed(int(seed))
        earlier = _some(np.setdiff1d(labels.ids, newest), max(REHEARSED, MOST_COVERED - len(newest)))
        covered = np.concatenate([np.sort(np.concatenate([_some(newest, HEAD_LABELS), earlier])), pending])
        known = shards.take(covered)
        offer = Offer(
            scores[torch.from_numpy(offered)],
            describe,
            (column(known, "features") - mean) * scale,
            generator,
            covered_probabilities=lambda: believed(known),
            penalty=penalty_for(config),
        )
        chosen = ids[strategy.choose(offer, count).numpy()]
    words = _words(classifier) if classifier else None
    return Ranking(chosen, [strategy.reason] * len(chosen), name, len(scored), predictions, words)


def score(
    shards: Iterable[Rows], classifier: Classifier, sharpness: float, worth: Callable[[Beliefs], Tensor] = equal
) -> tuple[Predictions, Tensor]:
    """Every stored sample's predictions and score, in ascending order of id."""
    parts = []
    for rows in _chunks(shards):
        beliefs = classifier.beliefs(rows)
        top, columns = beliefs.likeliest
        if sharpness != 1:
            top = (beliefs.probabilities.log() * sharpness).softmax(1).gather(1, columns)
        parts.append((torch.tensor(rows["id"]), top, columns, worth(beliefs)))
    if not parts:
        raise CacheError("The features were deleted while they were being read.")
    all_ids, probabilities, numbers, scores = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
    ids, first = np.unique(all_ids, return_index=True)
    predictions = Predictions(ids, classifier.classes[numbers[first]], probabilities[first])
    return predictions, torch.from_numpy(scores[first])


def _among(labels: Labels, learnt: Labels) -> Mask:
    """Which of the labels were learnt just as they are now."""
    places = np.searchsorted(learnt.ids, labels.ids).clip(max=len(learnt.ids) - 1)
    same: Mask = (learnt.ids[places] == labels.ids) & (learnt.classes[places] == labels.classes)
    return same


def _chunks(shards: Iterable[Rows]) -> Iterator[Rows]:
    for rows in shards:
        for start in range(0, len(rows), CHUNK):
            yield rows[start : start + CHUNK]


def _some(ids: Ids, count: int) -> Ids:
    return ids if len(ids) <= count else np.random.default_rng(len(ids)).choice(ids, count, replace=False)


def _words(classifier: Classifier) -> Words | None:
    if classifier.head.terms is None:
        return None
    count = min(WORDS_A_CLASS, max(30, WORDS_KEPT // len(classifier.classes)))
    used = classifier.head.terms[:WORD_COLUMNS, 0].nonzero()[:, 0]
    weights, places = classifier.head.terms[used].T.topk(min(count, len(used)))
    strongest = zip(classifier.classes.tolist(), used[places].tolist(), weights.tolist(), strict=True)
    return Words(
        {
            class_id: {term: round(weight, 3) for term, weight in zip(*own, strict=True) if weight >= 0.001}
            for class_id, *own in strongest
        }
    )
