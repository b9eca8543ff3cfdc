"""A retrain: choose a network, train it if that pays, and encode enough of the pool to rank."""

import copy
import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from al_engine import held_out
from al_engine.cache import Space, Version
from al_engine.config import Config
from al_engine.data import Ids, Labels
from al_engine.encoding import Encoding, Job
from al_engine.errors import CacheError
from al_engine.inputs import has_colour
from al_engine.models.encoder import Design, Encoder, Network
from al_engine.models.head import Head
from al_engine.models.pretrained import Backbone, WeightsUnavailableError
from al_engine.models.space import BESIDE_BACKBONE, SKETCH_ALONE, Spread, after_training
from al_engine.ranking import HEAD_LABELS, Classifier, column
from al_engine.selection import REGISTRY, resolve
from al_engine.training import plan
from al_engine.training.runs import train
from al_engine.training.schedule import Schedule, TrainingSet

# How many labels are enough to choose the weights of the kinds of feature.
TRIAL_LABELS = 500


@dataclass
class Retraining:
    job: Job
    config: Config
    labels: Labels
    # Encoders by key, kept from call to call.
    loaded: dict[str, Encoder]
    notices: list[str] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    recipe: Schedule | None = None

    def run(self) -> tuple[Version, Design]:
        base = encoding = self._untrained()
        base.retry_unreadable()
        base.extend(self.labels)
        given, self.labels = self.labels, self.labels.among(base.features.ids())
        if unread := len(given.ids) - len(self.labels.ids):
            self.notices.append(f"Labelled samples that could not be read, and so were not learnt from: {unread:,}.")
        spread, pretrained = base.spread(), base.encoder.network is not None
        weights, sharpness = BESIDE_BACKBONE if pretrained else SKETCH_ALONE, 1.0
        if len(np.unique(self.labels.classes)) > 1:
            ids, targets = self._shuffled_labels()
            trial = column(base.features.take(ids[:TRIAL_LABELS]), "features")
            weights = spread.best_weights(weights, trial, targets[:TRIAL_LABELS])
            if trained := self._fine_tune(base, spread) if pretrained else self.train_cnn(base):
                encoding = self._adopt(trained)
                weights = after_training(weights, pretrained=pretrained)
            else:
                # A trained network has seen every label, which leaves it none to be calibrated on.
                sharpness = self._calibrate(base, spread.space(weights))
        design, space = encoding.encoder.design, encoding.spread().space(weights)
        return Version(encoding.key, design.side, base.key, vars(self.job.survey), space, sharpness), design

    def _adopt(self, encoder: Encoder) -> Encoding:
        key = uuid.uuid4().hex[:16]
        encoder.save(self.job.cache.network_path(key))
        self.loaded[key] = encoder
        encoding = Encoding(self.job, key, encoder)
        encoding.extend(self.labels)
        return encoding

    def _calibrate(self, frozen: Encoding, space: Space) -> float:
        labels = self.labels.thinned(held_out.FITTED)
        rows = frozen.features.take(labels.ids)
        return held_out.sharpness(held_out.log_probabilities(labels, 5, lambda seen: (rows, space)), labels.classes)

    def _untrained(self) -> Encoding:
        """The pretrained backbone, or the sketch that comes before a CNN."""
        facts = (self.config, self.job.survey, self.job.hardware)
        if (model := plan.choose_model(*facts)) != "cnn":
            try:
                return self._frozen(plan.design_backbone(model, *facts))
            except WeightsUnavailableError:
                self.notices.append(
                    f"The weights of {model} could not be downloaded, so a small CNN is trained instead. "
                    "Check the name and the network, or name a folder that holds them."
                )
        return self._frozen(plan.design_cnn(*facts))

    def _frozen(self, design: Design) -> Encoding:
        """Its key follows from its design, so that its features are computed once."""
        key = hashlib.sha256(repr(design).encode()).hexdigest()[:16]
        path = self.job.cache.network_path(key)
        if key not in self.loaded or not path.exists():
            self.job.progress("Loading the model", 0)
            try:
                self.loaded[key] = Encoder.load(path, self.job.hardware)
            except CacheError:
                with self.job.hardware.seeded(0):
                    self.loaded[key] = Encoder.of(design, design.build(pretrained=True), self.job.hardware)
                self.loaded[key].save(path)
        return Encoding(self.job, key, self.loaded[key])

    def train_cnn(self, base: Encoding) -> Encoder | None:
        job, design = self.job, base.encoder.design
        recipe = plan.cnn_schedule(design, self.config, job.survey, job.hardware, len(self.labels.ids))
        data = self._training_set(base, recipe)
        design = plan.grow_cnn(design, self.config, job.hardware, coloured=has_colour(data.inputs.numpy()))

        def start() -> tuple[Network, nn.Module]:
            network = design.build(pretrained=False)
            assert network
            return network, nn.Linear(network.width, len(np.unique(self.labels.classes)))

        return self._train(design, start, data, recipe)

    def _fine_tune(self, base: Encoding, spread: Spread) -> Encoder | None:
        frozen = base.encoder.network
        assert isinstance(frozen, Backbone)
        recipe = plan.fine_tuning_schedule(
            self.config,
            self.job.hardware,
            labels=len(self.labels.ids),
            pool=len(self.job.samples.ids),
            operations=base.encoder.operations,
            rate=frozen.fine_tuning_rate(),
        )
        if recipe is None:
            return None
        # A random head's first gradients would wreck the pretrained features.
        alone = spread.space(dict.fromkeys(spread.blocks, 0.0) | {"network": 1})
        labels = self.labels.thinned(HEAD_LABELS)
        head = Classifier.fit(base.features.take(labels.ids), labels.classes, alone).head
        data = self._training_set(base, recipe)
        return self._train(
            base.encoder.design, lambda: (copy.deepcopy(frozen), _FittedHead(head, frozen.width)), data, recipe
        )

    def _training_set(self, base: Encoding, recipe: Schedule) -> TrainingSet:
        ids, targets = self._shuffled_labels()
        room = plan.images_that_fit(base.encoder.design, self.job.hardware) - recipe.unlabelled_wanted
        # Where the labels don't all fit, it is the common classes that give way.
        chosen = ids[np.isin(ids, self.labels.thinned(room).ids)][:room]
        pool = self.job.samples.ids
        unlabelled = pool[~np.isin(pool, ids)][: recipe.unlabelled_wanted]
        rows = base.inputs.load(np.concatenate([chosen, unlabelled]), keep=True)
        return TrainingSet(torch.from_numpy(rows["pixels"]), targets[torch.from_numpy(np.isin(ids, rows["id"]))])

    def _train(
        self, design: Design, start: Callable[[], tuple[Network, nn.Module]], data: TrainingSet, recipe: Schedule
    ) -> Encoder | None:
        """None if training diverged."""
        hardware, seed = self.job.hardware, self.config.seed
        trained = train(
            start, data, recipe, hardware, seed=seed, report=lambda done: self.job.progress("Training", done)
        )
        if trained.network is None:
            self.notices.append("Training diverged, so the untrained features are used instead.")
            return None
        self.recipe, self.losses = trained.schedule, trained.losses
        members = self.config.committee_size if REGISTRY[resolve(self.config.strategy)].committee else 0
        with hardware.seeded(seed):
            return Encoder.of(design, trained.network, hardware, members=members)

    def _shuffled_labels(self) -> tuple[Ids, Tensor]:
        """In the pool's random order, with classes numbered from 0."""
        pool = self.job.samples.ids
        ids = pool[np.isin(pool, self.labels.ids)]
        numbers = np.unique(self.labels.classes, return_inverse=True)[1]
        return ids, torch.from_numpy(numbers[np.searchsorted(self.labels.ids, ids)])


class _FittedHead(nn.Linear):
    """A head that was fitted on cached features, as a layer to follow the network."""

    def __init__(self, head: Head, width: int) -> None:
        super().__init__(width, len(head.bias))
        self.load_state_dict({"weight": head.weight[:width].T, "bias": head.bias})

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(F.normalize(features))
