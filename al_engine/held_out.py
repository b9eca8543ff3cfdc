"""Predictions for labelled samples from models that never saw their labels, and two things that they tell."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from al_engine.cache import Space
from al_engine.classifier import HEAD_LABELS, Classifier
from al_engine.data import Ids, Labels, Suspects
from al_engine.models.head import PENALTY
from al_engine.ranking import CHUNK
from al_engine.shards import Rows

SHARPNESSES = torch.logspace(-1.5, 2.5, 33, base=2)
# The shares of labels that may be wrong. Nobody is taken to be perfect, or no label could be doubted.
ERROR_RATES = torch.tensor([0.02, 0.05, 0.1, 0.2, 0.3])
# How many samples are enough to fit those two numbers.
FITTED = 5000
# With fewer labels, a model that is denied one of them hardly knows their class.
LEAST_CLASS = 3
IMPOSSIBLE = -1e4


def log_probabilities(
    labels: Labels, folds: int, encode: Callable[[Labels], tuple[Rows, Space]], penalty: float = PENALTY
) -> Tensor:
    """A row for each label and a column for each class, each row from a head that was fitted on the other folds.

    `encode` gives the features of all `labels`, from a network that has seen no labels but those that it is handed.
    """
    classes = np.unique(labels.classes)
    # Dealing each class out in turn puts it in as many folds as it can be.
    fold_of = np.argsort(np.lexsort((np.random.default_rng(0).random(len(labels.ids)), labels.classes))) % folds
    logs = torch.full((len(labels.ids), len(classes)), IMPOSSIBLE)
    for fold in np.unique(fold_of):
        seen = Labels(labels.ids[fold_of != fold], labels.classes[fold_of != fold]).thinned(HEAD_LABELS)
        rows, space = encode(seen)
        classifier = Classifier.fit(rows[np.searchsorted(labels.ids, seen.ids)], seen.classes, space, penalty=penalty)
        columns = torch.from_numpy(np.searchsorted(classes, classifier.classes))
        for held in torch.split(torch.from_numpy(np.flatnonzero(fold_of == fold)), CHUNK):
            logs[held[:, None], columns] = classifier.head.classify(rows[held.numpy()]).clamp_min(1e-30).log()
    return logs


def sharpness(logs: Tensor, classes: Ids) -> float:
    """The power to raise probabilities to, so that a guess that reads 80% is right about 80% of the time."""
    right = logs.argmax(1) == _numbers(classes)

    def fit(power: Tensor) -> Tensor:
        confidences = (logs * power).softmax(1).amax(1).clamp(1e-4, 1 - 1e-4)
        # The last term pulls towards no change, which matters while there are few labels.
        return torch.where(right, confidences, 1 - confidences).log().sum() - power.log() ** 2

    return float(max(SHARPNESSES, key=fit))


def suspects(labels: Labels, logs: Tensor) -> Suspects:
    """Each label's chance of being wrong, if a wrong label is as likely to be of one class as of another."""
    given = _numbers(labels.classes)[:, None]
    judged = torch.bincount(given[:, 0])[given[:, 0]] >= LEAST_CLASS

    def explanations(rows: Tensor, power: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
        """The chances of each label being given rightly, and by mistake."""
        belief = (logs[rows] * power).double().softmax(1).gather(1, given[rows])
        return (1 - rate) * belief, rate * (1 - belief) / (logs.shape[1] - 1)

    some = judged.nonzero()[:: len(given) // FITTED + 1, 0]
    fits = torch.stack([torch.add(*explanations(some, power, ERROR_RATES)).log().sum(0) for power in SHARPNESSES])
    power, rate = divmod(int(fits.argmax()), len(ERROR_RATES))
    chunks = torch.split(torch.arange(len(given)), CHUNK)
    chances = (explanations(rows, SHARPNESSES[power], ERROR_RATES[rate]) for rows in chunks)
    scores = (torch.cat([mistake / (rightly + mistake) for rightly, mistake in chances])[:, 0] * judged).numpy()
    instead = np.unique(labels.classes)[logs.scatter(1, given, -torch.inf).argmax(1).numpy()]
    order = np.argsort(-scores, kind="stable")
    return Suspects(labels.ids[order], scores[order].astype(np.float32), instead[order])


def _numbers(classes: Ids) -> Tensor:
    return torch.from_numpy(np.unique(classes, return_inverse=True)[1])
