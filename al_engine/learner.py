"""The engine's front door."""

import time
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from al_engine import exporting, inputs, ranking
from al_engine.cache import Cache, Version
from al_engine.config import Config
from al_engine.data import NO_IDS, Ids, Labels, ModelInfo, Predictions, Progress, Ranking, Samples, Suspects, unreported
from al_engine.encoding import Encoding, Job
from al_engine.errors import CacheError, InputError
from al_engine.exported import Model
from al_engine.mistakes import find_mistakes
from al_engine.models.encoder import Design, Encoder
from al_engine.models.head import Head
from al_engine.retraining import Retraining
from al_engine.training import plan
from al_engine.training.devices import Hardware, find_hardware
from al_engine.training.schedule import Schedule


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
        version = self._cache.load(model.version)
        remaining = self._encoding(version, version.encoder, samples, self._cache, progress).widen(labels)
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
        return ranking.rank(features, version, self.config, labels, askable=askable, pending=pending, count=count)

    def predict(
        self, model: ModelInfo, labels: Labels, samples: Samples, folder: Path, *, progress: Progress = unreported
    ) -> Predictions:
        """Classify samples from outside the pool, which nothing learns from. `folder` is a cache for them alone."""
        version, classifier = self._fit(model, labels)
        outside = Cache(folder)
        outside.keep_only([version])
        encoding = self._encoding(version, version.encoder, samples, outside, progress)
        while encoding.widen(Labels(NO_IDS, NO_IDS)):
            pass
        if not len(encoding.first_part()):
            raise InputError("None of the files to classify is a readable image.")
        return ranking.score(encoding.features, classifier, version.sharpness)[0]

    def export(
        self,
        model: ModelInfo,
        labels: Labels,
        folder: Path,
        *,
        class_names: Mapping[int, str],
        about: Mapping[str, str],
        onnx: bool = False,
    ) -> Predictions:
        """Write the model with the head that a refresh fits, and return its predictions for the scored samples.

        `about` has lines for the model card.
        """
        version, classifier = self._fit(model, labels)
        head = Head(classifier.head.weight * version.sharpness, classifier.head.bias * version.sharpness)
        names = [class_names[number] for number in classifier.classes.tolist()]
        facts = {**about, **model.choices, "Labels": f"{len(labels.ids):,}"}
        exporting.write(Model(names, self._encoder(version.encoder), head), folder, facts, onnx=onnx)
        return ranking.score(self._cache.features(version.encoder), classifier, version.sharpness)[0]

    def suspects(
        self, model: ModelInfo, samples: Samples, labels: Labels, *, progress: Progress = unreported
    ) -> Suspects:
        """Rank the labels by their chance of being wrong. For a CNN pool, this trains three more."""
        version = self._cache.load(model.version)
        base = self._encoding(version, version.base, samples, self._cache, progress)
        return find_mistakes(base, self.config, labels)

    def prune(self, keep: Collection[str]) -> None:
        """Delete all versions but those."""
        self._cache.prune(keep)

    def _fit(self, model: ModelInfo, labels: Labels) -> tuple[Version, ranking.Classifier]:
        version = self._cache.load(model.version)
        features = self._cache.features(version.encoder)
        labels = labels.among(features.ids()).thinned(ranking.HEAD_LABELS)
        if not len(labels.ids):
            raise InputError("There is no model yet, because no scored sample has a label.")
        return version, ranking.Classifier.fit(features.take(labels.ids), labels.classes, version.space)

    def _encoder(self, key: str) -> Encoder:
        if key not in self._loaded:
            self._loaded = {key: Encoder.load(self._cache.network_path(key), find_hardware(self.config.device))}
        return self._loaded[key]

    def _encoding(self, version: Version, key: str, samples: Samples, cache: Cache, progress: Progress) -> Encoding:
        encoder = self._encoder(key)
        return Encoding(Job(cache, samples, inputs.Survey(**version.survey), encoder.hardware, progress), key, encoder)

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


def _describe(design: Design, recipe: Schedule | None, hardware: Hardware) -> dict[str, str]:
    if design.model != "cnn":
        model = f"{design.model}, pretrained, {'fine-tuned' if recipe else 'frozen'}"
    else:
        model = "A small CNN" if recipe else "Edges and colours, until two classes have labels to train a small CNN on"
    training = recipe.describe() if recipe else "The last layer only"
    return {
        "Model": model,
        "Input size": f"{design.input_size} pixels",
        "Augmentation": recipe.augmentation.describe() if recipe else "None",
        "Training": training,
        "Device": hardware.describe(),
    }
