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

from al_engine.cache import Version
from al_engine.config import Config
from al_engine.data import Ids, Labels
from al_engine.encoding import Encoding, Job
from al_engine.errors import CacheError
from al_engine.inputs import has_colour
from al_engine.models.encoder import Design, Encoder, Network
from al_engine.models.head import Head
from al_engine.models.pretrained import Backbone, WeightsUnavailableError
from al_engine.models.space import BESIDE_BACKBONE, BESIDE_CNN, SKETCH_ALONE, Spread
from al_engine.ranking import Classifier, column
from al_engine.selection import REGISTRY, resolve
from al_engine.training import plan
from al_engine.training.devices import halving_on_overflow
from al_engine.training.loop import Recipe, Trainer, TrainingSet

SPACE_SAMPLES = 2000


@dataclass
class Retraining:
    job: Job
    config: Config
    labels: Labels
    # Encoders by key, kept from call to call.
    loaded: dict[str, Encoder]
    notices: list[str] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    recipe: Recipe | None = None

    def run(self) -> tuple[Version, Design]:
        base = encoding = self._untrained()
        base.extend(self.labels)
        self.labels = self.labels.among(base.features.ids())
        spread = _spread(base)
        weights = BESIDE_BACKBONE if base.encoder.network else SKETCH_ALONE
        if len(np.unique(self.labels.classes)) > 1:
            ids, targets = self._shuffled_labels()
            weights = spread.best_weights(weights, column(base.features.take(ids), "features"), targets)
            encoding = (self._fine_tune(base, spread) if base.encoder.network else self._train_cnn(base)) or base
        if encoding is not base:
            encoding.extend(self.labels)
            spread = _spread(encoding)
            # What helped a frozen backbone may help it still, but no longer outweighs it.
            kept = {kind: min(weight, 1) for kind, weight in weights.items()}
            weights = kept if base.encoder.network else BESIDE_CNN
        space = spread.space(weights)
        design = encoding.encoder.design
        return Version(encoding.key, design.side, base.key, vars(self.job.survey), space), design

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

    def _train_cnn(self, base: Encoding) -> Encoding | None:
        job, design = self.job, base.encoder.design
        recipe = plan.cnn_recipe(design, self.config, job.survey, job.hardware, len(self.labels.ids))
        data = self._training_set(base, recipe)
        design = plan.grow_cnn(design, self.config, job.hardware, coloured=has_colour(data.pixels.numpy()))

        def start() -> tuple[Network, nn.Module]:
            network = design.build(pretrained=False)
            assert network
            return network, nn.Linear(network.width, len(np.unique(self.labels.classes)))

        return self._train(design, start, data, recipe)

    def _fine_tune(self, base: Encoding, spread: Spread) -> Encoding | None:
        frozen = base.encoder.network
        assert isinstance(frozen, Backbone)
        recipe = plan.fine_tuning_recipe(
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
        head = Classifier.fit(base.features.take(self.labels.ids), self.labels.classes, alone).head
        data = self._training_set(base, recipe)
        return self._train(
            base.encoder.design, lambda: (copy.deepcopy(frozen), _FittedHead(head, frozen.width)), data, recipe
        )

    def _training_set(self, base: Encoding, recipe: Recipe) -> TrainingSet:
        ids, targets = self._shuffled_labels()
        room = plan.images_that_fit(base.encoder.design, self.job.hardware) - recipe.unlabelled
        pool = self.job.samples.ids
        unlabelled = pool[~np.isin(pool, ids)][: recipe.unlabelled]
        rows = base.inputs.load(np.concatenate([ids[:room], unlabelled]), keep=True)
        return TrainingSet(
            torch.from_numpy(rows["pixels"]), targets[:room][torch.from_numpy(np.isin(ids[:room], rows["id"]))]
        )

    def _train(
        self, design: Design, start: Callable[[], tuple[Network, nn.Module]], data: TrainingSet, recipe: Recipe
    ) -> Encoding | None:
        """None if training diverged."""
        hardware = self.job.hardware
        members = self.config.committee_size if REGISTRY[resolve(self.config.strategy)].committee else 0

        def attempt(batch: int) -> Encoder:
            self.recipe = recipe.with_batch(batch)
            with hardware.seeded(self.config.seed):
                network, head = start()
                trainer = Trainer(network, head, data, self.recipe, hardware)
                self.losses = trainer.run(lambda done: self.job.progress("Training", done))
                return Encoder.of(design, network, hardware, members=members)

        encoder = halving_on_overflow(attempt, recipe.batch)
        if not np.isfinite(self.losses).all():
            self.notices.append("Training diverged, so the untrained features are used instead.")
            self.losses, self.recipe = [], None
            return None
        key = uuid.uuid4().hex[:16]
        encoder.save(self.job.cache.network_path(key))
        self.loaded[key] = encoder
        return Encoding(self.job, key, encoder)

    def _shuffled_labels(self) -> tuple[Ids, Tensor]:
        """In the pool's random order, with classes numbered from 0."""
        pool = self.job.samples.ids
        ids = pool[np.isin(pool, self.labels.ids)]
        numbers = np.unique(self.labels.classes, return_inverse=True)[1]
        return ids, torch.from_numpy(numbers[np.searchsorted(self.labels.ids, ids)])


def _spread(encoding: Encoding) -> Spread:
    rows = encoding.features.take(encoding.first_part()[:SPACE_SAMPLES])
    return Spread(column(rows, "features"), encoding.encoder.blocks)


class _FittedHead(nn.Linear):
    """A head that was fitted on cached features, as a layer to follow the network."""

    def __init__(self, head: Head, width: int) -> None:
        super().__init__(width, len(head.bias))
        self.load_state_dict({"weight": head.weight[:width].T, "bias": head.bias})

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(F.normalize(features))
