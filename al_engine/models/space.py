"""How much each kind of feature counts: the network's, and the sketch's edges, colours and size."""

import torch
from torch import Tensor

from al_engine.cache import Space

SKETCH_ALONE = {"network": 0, "edges": 1, "colours": 0.5, "size": 0.3}
BESIDE_NETWORK = {"network": 1, "edges": 0.15, "colours": 0.15, "size": 0.25}
# A kind that varies less than this is the same for all, and is not to be magnified into noise.
LEAST_SPREAD = 0.05
TRIAL_LABELS = 500
# The share of the error that other weights must remove before they replace the usual ones.
CLEAR_GAIN = 0.1


def fit_space(pool: Tensor, blocks: dict[str, int], *, trial: tuple[Tensor, Tensor] | None = None) -> Space:
    """From the features of a random part of the pool.

    `trial` has labelled features and their class numbers, to choose the weights by. The network must not have been
    trained on them.
    """
    mean = pool.mean(0)
    variances = pool.var(0, correction=0).split(list(blocks.values()))
    unit = torch.cat([part.sum().sqrt().clamp_min(LEAST_SPREAD).reciprocal().expand(len(part)) for part in variances])

    def scale(weights: dict[str, float]) -> Tensor:
        weighted = torch.cat([torch.full((width,), float(weights[kind])) for kind, width in blocks.items()])
        return unit * weighted / sum(weight**2 for weight in weights.values()) ** 0.5

    usual = BESIDE_NETWORK if blocks["network"] else SKETCH_ALONE
    best = scale(usual)
    if trial is not None:
        features, targets = (part[:TRIAL_LABELS] for part in trial)
        rivals = [scale(usual | {kind: weight}) for kind in ("edges", "colours", "size") for weight in (1, 4)]
        errors = torch.stack([_held_out_error((features - mean) * rival, targets) for rival in (best, *rivals)])
        if errors[1:].min() < errors[0] * (1 - CLEAR_GAIN):
            best = rivals[int(errors[1:].argmin())]
    return Space(mean.numpy(), best.numpy(), best.numpy())


def _held_out_error(points: Tensor, targets: Tensor) -> Tensor:
    """Ridge regression's leave-one-out error, which has a closed form."""
    inverse = torch.linalg.inv(points @ points.T + 0.1 + 0.3 * torch.eye(len(points)))
    residuals: Tensor = inverse @ torch.nn.functional.one_hot(targets).float() / inverse.diagonal()[:, None]
    return residuals.square().sum()
