"""The last layer: logistic regression on cached features, refitted at every refresh."""

from dataclasses import dataclass

import torch
from torch import Tensor

PENALTY = 0.03
ITERATIONS = 40
# The bias is the weight of one more feature, of this constant value, and so is penalised like the rest.
CONSTANT = 0.3


@dataclass(frozen=True)
class Head:
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """Probabilities, a row for each sample and a column for each class."""
        return torch.addmm(self.bias, features, self.weight).softmax(1)


def fit_head(features: Tensor, targets: Tensor, mean: Tensor, scale: Tensor) -> Head:
    """Fit on `(features - mean) * scale`, and fold that into the head, which then reads features as they are stored.

    `targets` number the classes from 0, and leave none out.
    """
    points = torch.cat([(features - mean) * scale, torch.full((len(features), 1), CONSTANT)], dim=1)
    truth = torch.nn.functional.one_hot(targets).float()
    weight = torch.zeros(points.shape[1], truth.shape[1])
    optimiser = torch.optim.LBFGS([weight], max_iter=ITERATIONS, history_size=8, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        logs = (points @ weight).log_softmax(1)
        weight.grad = torch.addmm(weight, points.T, logs.exp() - truth, beta=PENALTY)
        return PENALTY / 2 * weight.square().sum() - (logs * truth).sum()

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    folded = weight[:-1] * scale[:, None]
    return Head(folded, CONSTANT * weight[-1] - mean @ folded)
