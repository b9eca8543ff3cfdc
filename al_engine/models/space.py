"""How much each kind of feature counts: the network's, and the sketch's edges, colours and size."""

from dataclasses import dataclass

import torch
from torch import Tensor

from al_engine.cache import Space

Weights = dict[str, float]
SKETCH_ALONE: Weights = {"network": 0, "edges": 1, "colours": 0.5, "size": 0.3}
BESIDE_BACKBONE: Weights = {"network": 1, "edges": 0.15, "colours": 0.15, "size": 0.25}
# Self-training folds a class that has no label yet into one that has. The edges keep it apart, so that it is found.
BESIDE_CNN: Weights = BESIDE_BACKBONE | {"edges": 0.5}
# A kind that varies less than this is the same for all, and is not to be magnified into noise.
LEAST_SPREAD = 0.05
# The share of the error that other weights must remove before they replace the usual ones.
CLEAR_GAIN = 0.1
# And the share that they must remove of the error of always guessing. Actively chosen labels can be so hard that
# guessing beats the usual weights, and then so would any weights that drown the network.
REAL_SKILL = 0.3


@dataclass(frozen=True)
class Spread:
    """The features of a random part of the pool, and the width of each kind among them."""

    pool: Tensor
    blocks: dict[str, int]

    def space(self, weights: Weights) -> Space:
        """Each kind spreads as far as its weight, and all together as far as 1."""
        total = sum(weight**2 for weight in weights.values()) ** 0.5
        variances = torch.split(self.pool.var(0, correction=0), list(self.blocks.values()))
        scales = [
            (weights[kind] / total / part.sum().sqrt().clamp_min(LEAST_SPREAD)).expand(len(part))
            for kind, part in zip(self.blocks, variances, strict=True)
        ]
        return Space(self.pool.mean(0).numpy(), torch.cat(scales).numpy())

    def best_weights(self, usual: Weights, features: Tensor, targets: Tensor) -> Weights:
        """Chosen by leave-one-out error on labelled features, which the network must not have been trained on."""

        def error(weights: Weights) -> float:
            space = self.space(weights)
            points = (features - torch.from_numpy(space.mean)) * torch.from_numpy(space.scale)
            return _held_out_error(points, targets)

        rivals = [usual | {kind: weight} for kind in ("edges", "colours", "size") for weight in (1.0, 4.0)]
        rival = min(rivals, key=error)
        guessing = len(targets) - float(torch.bincount(targets).square().sum()) / len(targets)
        return rival if error(rival) < min(error(usual) * (1 - CLEAR_GAIN), guessing * (1 - REAL_SKILL)) else usual


def after_training(chosen: Weights, *, pretrained: bool) -> Weights:
    """What helped before the network was trained may help it still, but no longer outweighs it."""
    if pretrained:
        return {kind: min(weight, 1) for kind, weight in chosen.items()}
    return BESIDE_CNN | {kind: 1 for kind in ("colours", "size") if chosen[kind] > SKETCH_ALONE[kind]}


def _held_out_error(points: Tensor, targets: Tensor) -> float:
    """For ridge regression it has a closed form. The two constants are a bias and the penalty."""
    inverse = torch.linalg.inv(points @ points.T + 0.1 + 0.3 * torch.eye(len(points)))
    residuals = inverse @ torch.nn.functional.one_hot(targets).float() / inverse.diagonal()[:, None]
    return float(residuals.square().sum())
