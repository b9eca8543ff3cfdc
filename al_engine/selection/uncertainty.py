"""Scores from the model's own probabilities."""

import torch
from torch import Tensor

from al_engine.selection.base import Beliefs


def equal(beliefs: Beliefs) -> Tensor:
    return torch.ones(len(beliefs.probabilities))


def least_confident(beliefs: Beliefs) -> Tensor:
    return 1 - beliefs.likeliest[0][:, 0]


def margin(beliefs: Beliefs) -> Tensor:
    return closeness(beliefs.likeliest[0])


def entropy(beliefs: Beliefs) -> Tensor:
    return entropy_of(beliefs.probabilities)


def closeness(ranked: Tensor) -> Tensor:
    """1 where the two likeliest classes are level, and 0 where one is certain."""
    return 1 - (ranked[:, 0] - ranked[:, 1])


def entropy_of(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp_min(1e-12).log()).sum(-1)
