"""A retrain: choose a network, train it if that pays, and encode enough of the pool to rank."""

import uuid
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from al_engine import held_out
from al_engine.cache import Space, Version
from al_engine.classifier import HEAD_LABELS, Classifier, committee_for, penalty_for
from al_engine.data import NO_IDS, NO_LABELS, NO_PREDICTIONS, Ids, Labels, Predictions
from al_engine.devices.fallback import move_to_cpu
from al_engine.devices.hardware import cpu
from al_engine.encoding import SPREAD_SAMPLES, Encoder, Encoding, Job, spread_of
from al_engine.errors import DeviceError
from al_engine.kinds.base import Lesson
from al_engine.models.head import column
from al_engine.models.space import Spread, Weights
from al_engine.ranking import score
from al_engine.training.recipe import Depth
from al_engine.training.runs import Trained, train
from al_engine.training.schedule import TrainingSet

# How many labels are enough to choose the weights of the kinds of feature.
TRIAL_LABELS = 500


@dataclass
class Retraining:
    job: Job
    labels: Labels
    # Labels that training only watches.
    validation: Labels = NO_LABELS
    # Samples that training is never shown, even without their labels.
    unseen: Ids = field(default_factory=lambda: NO_IDS)
    trained: Trained[nn.Module] | None = None

    def run(self, kept: str | None) -> tuple[Version, Encoder]:
        """`kept` is the key of the last frozen encoder, if its survey still holds."""
        job = self.job
        base = encoding = job.kind.frozen(job, self.labels, kept)
        base.retry_unreadable()
        taught, weights = self._learn(base)
        if taught:
            encoding = job.encoding(uuid.uuid4().hex[:16], lambda: taught)
            encoding.extend(self.labels)
        encoder, space = encoding.encoder, encoding.spread().space(weights)
        # A trained network has seen every label, which leaves it none to be calibrated on.
        sharpness = self._calibrate(base, space) if not taught and self.labels.count_classes() > 1 else 1.0
        return Version(encoding.key, encoder.reader.key, base.key, job.survey, space, sharpness), encoder

    def trial(self, kept: str | None) -> Predictions:
        """For the `unseen` samples, from a model that is then thrown away. There are none if training diverged."""
        base = self.job.kind.frozen(self.job, self.labels, kept)
        taught, weights = self._learn(base)
        if not len(self.labels.ids) or (self.trained and not taught):
            return NO_PREDICTIONS
        labels = self.labels.thinned(HEAD_LABELS)
        base.extend(Labels(self.unseen, self.unseen))
        parts = labels.ids, np.intersect1d(self.unseen, base.features.ids()), base.first_part()[:SPREAD_SAMPLES]
        if not len(parts[1]):
            return NO_PREDICTIONS
        known, unseen, some = (base.through(taught, ids) if taught else base.features.take(ids) for ids in parts)
        space = spread_of(some, taught or base.encoder).space(weights)
        classes = labels.among(known["id"]).classes
        return score([unseen], Classifier.fit(known, classes, space, penalty=penalty_for(self.job.config)), 1)[0]

    def _learn(self, base: Encoding) -> tuple[Encoder | None, Weights]:
        """The trained encoder, if there is one, and how to weigh the features."""
        job, kind = self.job, self.job.kind
        base.extend(self.labels)
        given, self.labels = self.labels, self.labels.among(base.features.ids())
        if unread := len(given.ids) - len(self.labels.ids):
            job.notices.append(f"Labelled samples that could not be read, and so were not learnt from: {unread:,}.")
        spread, weights = base.spread(), kind.weights(base.encoder)
        if self.labels.count_classes() < 2:
            return None, weights
        ids, targets = self._shuffled(self.labels)
        trial = column(base.features.take(ids[:TRIAL_LABELS]), "features")
        weights = spread.best_weights(weights, trial, targets[:TRIAL_LABELS])
        taught = self.teach(base, spread)
        return taught, kind.weights_after_training(base.encoder, weights) if taught else weights

    def teach(self, base: Encoding, spread: Spread) -> Encoder | None:
        """None if no network is worth training, or if training diverged."""
        job, lesson = self.job, self.job.kind.lesson(base, self.labels, spread)
        try:
            taught = self._train(base, lesson) if lesson else None
        except DeviceError as error:
            # It is planned anew, since a GPU's schedule could take the CPU hours.
            on_cpu = replace(base.job, hardware=move_to_cpu(base.job.hardware, "Training", error))
            return self.teach(Encoding(on_cpu, base.key, base.encoder), spread)
        job.notices.extend(job.config.recipe.notices(lesson.depth if lesson else Depth.LAST_LAYER))
        return taught

    def _train(self, base: Encoding, lesson: Lesson) -> Encoder | None:
        job, data = base.job, self._training_set(base, lesson)
        self.trained = trained = train(
            lambda: lesson.start(data.inputs),
            data,
            lesson.schedule,
            job.hardware,
            seed=job.config.seed,
            report=lambda done: job.progress("Training", done),
        )
        if trained.network is None:
            return None
        with cpu().seeded(job.config.seed):
            return lesson.finish(trained.network, committee_for(job.config))

    def _calibrate(self, frozen: Encoding, space: Space) -> float:
        labels = self.labels.thinned(held_out.FITTED)
        rows = frozen.features.take(labels.ids)
        logs = held_out.log_probabilities(labels, 5, lambda seen: (rows, space), penalty_for(self.job.config))
        return held_out.sharpness(logs, labels.classes)

    def _training_set(self, base: Encoding, lesson: Lesson) -> TrainingSet:
        validation, pool = self.validation, self.job.samples.ids
        wanted = min(lesson.schedule.unlabelled_wanted, lesson.room // 2)
        watched = np.isin(validation.classes, self.labels.classes) & ~np.isin(validation.ids, self.labels.ids)
        watched_ids, watched_targets = self._shuffled(validation.among(validation.ids[watched]))
        most_watched = lesson.room // 8
        watched_ids, watched_targets = watched_ids[:most_watched], watched_targets[:most_watched]
        ids, targets = self._shuffled(self.labels)
        room = lesson.room - wanted - len(watched_ids)
        # Where the labels don't all fit, it is the common classes that give way.
        chosen = ids[np.isin(ids, self.labels.thinned(room).ids)][:room]
        unlabelled = pool[~np.isin(pool, np.concatenate([ids, validation.ids, self.unseen]))][:wanted]
        rows = base.inputs.load(np.concatenate([chosen, watched_ids, unlabelled]), keep=True)
        read = np.isin(np.concatenate([ids, watched_ids]), rows["id"])
        targets = torch.cat([targets, watched_targets])[torch.from_numpy(read)]
        return TrainingSet(lesson.inputs(rows), targets, int(read[len(ids) :].sum()))

    def _shuffled(self, labels: Labels) -> tuple[Ids, Tensor]:
        """In the pool's random order, with the classes that are learnt numbered from 0."""
        pool = self.job.samples.ids
        ids = pool[np.isin(pool, labels.ids)]
        numbers = np.searchsorted(np.unique(self.labels.classes), labels.classes)
        return ids, torch.from_numpy(numbers[np.searchsorted(labels.ids, ids)])
