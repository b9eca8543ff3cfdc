"""The engine's front door."""

import time
import uuid
from collections.abc import Collection
from pathlib import Path

import numpy as np

from al_engine import inputs, ranking
from al_engine.cache import Cache
from al_engine.config import Config
from al_engine.data import NO_IDS, Ids, Labels, ModelInfo, Predictions, Progress, Ranking, Samples, unreported
from al_engine.encoding import Encoding, Job
from al_engine.errors import CacheError, InputError
from al_engine.models.encoder import Design, Encoder
from al_engine.retraining import Retraining
from al_engine.selection import uncertainty
from al_engine.training import plan
from al_engine.training.devices import Hardware, find_hardware
from al_engine.training.loop import Recipe


class Learner:
    """Learns one pool, whose derived files it keeps in `folder`.

    One process at a time may retrain, widen and prune. Any number may refresh meanwhile.
    """

    def __init__(self, folder: Path | str, config: Config | None = None) -> None:
        self.config = config or Config()
        self._cache = Cache(Path(folder))
        self._loaded: dict[str, Encoder] = {}

    def retrain(
        self, samples: Samples, labels: Labels, *, previous: ModelInfo | None = None, progress: Progress = unreported
    ) -> ModelInfo:
        """Make a new version, with features for the labelled samples and a first part of the pool."""
        started = time.perf_counter()
        hardware = find_hardware(self.config.device)
        self._tidy(samples)
        job = Job(self._cache, samples, self._survey(samples, previous), hardware, progress)
        retraining = Retraining(job, self.config, labels.among(samples.ids), self._loaded)
        version, design = retraining.run()
        self._loaded = {key: self._loaded[key] for key in (version.base, version.encoder)}
        name = uuid.uuid4().hex[:16]
        self._cache.save(name, version)
        return ModelInfo(
            version=name,
            model=design.model,
            labels=len(labels.ids),
            choices=_describe(design, retraining.recipe, hardware),
            notices=retraining.notices,
            losses=retraining.losses,
            seconds=time.perf_counter() - started,
            labels_fingerprint=labels.fingerprint(),
            config_fingerprint=self.config.fingerprint(),
        )

    def widen(self, model: ModelInfo, samples: Samples, labels: Labels, *, progress: Progress = unreported) -> int:
        """Encode a few seconds' worth of samples, labelled ones first, and return how many remain."""
        remaining = self._encoding(model, samples, self._cache, progress).widen(labels)
        if not remaining:
            self._tidy(samples)
        return remaining

    def retrain_due(self, model: ModelInfo, labels: Labels, *, paused: bool) -> bool:
        """After a change of settings, after enough new labels, or after any change once labelling has paused."""
        if model.config_fingerprint != self.config.fingerprint():
            return True
        if model.labels_fingerprint == labels.fingerprint():
            return False
        return paused or abs(len(labels.ids) - model.labels) >= plan.labels_between_retrainings(model.labels)

    def refresh(self, model: ModelInfo, labels: Labels, *, askable: Ids, pending: Ids = NO_IDS, count: int) -> Ranking:
        """Refit the heads, and rank up to `count` of the `askable` samples that have features.

        `pending` samples are being labelled now, so their like is not asked about.
        """
        version = self._cache.load(model.version)
        features = self._cache.features(version.encoder)
        return ranking.rank(features, version.space, self.config, labels, askable=askable, pending=pending, count=count)

    def predict(
        self, model: ModelInfo, labels: Labels, samples: Samples, folder: Path, *, progress: Progress = unreported
    ) -> Predictions:
        """Classify samples from outside the pool, which nothing learns from. `folder` is a cache for them alone."""
        version = self._cache.load(model.version)
        features = self._cache.features(version.encoder)
        labels = labels.among(features.ids())
        if not len(labels.ids):
            raise InputError("Label some samples before asking for predictions.")
        classifier = ranking.Classifier.fit(features.take(labels.ids), labels.classes, version.space)
        outside = Cache(folder)
        outside.keep_only([version])
        encoding = self._encoding(model, samples, outside, progress)
        while encoding.widen(Labels(NO_IDS, NO_IDS)):
            pass
        if not len(encoding.first_part()):
            raise InputError("None of the files to classify is a readable image.")
        return ranking.score(encoding.features, classifier, uncertainty.equal)[0]

    def prune(self, keep: Collection[str]) -> None:
        """Delete all versions but those."""
        self._cache.prune(keep)

    def _encoding(self, model: ModelInfo, samples: Samples, cache: Cache, progress: Progress) -> Encoding:
        version, hardware = self._cache.load(model.version), find_hardware(self.config.device)
        key = version.encoder
        if key not in self._loaded:
            self._loaded = {key: Encoder.load(self._cache.network_path(key), hardware)}
        job = Job(cache, samples, inputs.Survey(**version.survey), hardware, progress)
        return Encoding(job, key, self._loaded[key])

    def _survey(self, samples: Samples, previous: ModelInfo | None) -> inputs.Survey:
        try:
            kept = inputs.Survey(**self._cache.load(previous.version).survey) if previous else None
        except CacheError:
            kept = None
        return kept if kept and not kept.outgrown(samples) else inputs.survey(samples)

    def _tidy(self, samples: Samples) -> None:
        """Drop damaged files, and the rows of removed samples: one may have been encoded as it was being forgotten."""
        for shards in self._cache.all_shards():
            held = shards.ids()
            if len(removed := held[~np.isin(held, samples.ids)]):
                shards.erase(removed)


def _describe(design: Design, recipe: Recipe | None, hardware: Hardware) -> dict[str, str]:
    if design.model != "cnn":
        model = f"{design.model}, pretrained, {'fine-tuned' if recipe else 'frozen'}"
    else:
        model = "A small CNN" if recipe else "Edges and colours, until two classes have labels to train a small CNN on"
    training = "The last layer only"
    if recipe:
        training = f"{recipe.steps:,} steps of {recipe.batch} labelled samples"
        training += f", self-training on {recipe.unlabelled_batch} unlabelled" if recipe.unlabelled_batch else ""
    return {
        "Model": model,
        "Input size": f"{design.input_size} pixels",
        "Augmentation": recipe.augmentation.describe() if recipe else "None",
        "Training": training,
        "Device": hardware.describe(),
    }
