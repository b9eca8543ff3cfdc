"""The record of a training run, and what it tells. Imports no torch."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Run:
    """As plain JSON values, once it hasn't diverged."""

    step_size: float
    # How far one step at the peak moved a typical layer's weights, as a share of their length.
    stride: float = 0
    # On labelled samples, at even intervals.
    losses: list[float] = field(default_factory=list)
    labels: int = 0
    classes: int = 0
    # The shares of the labels that are of the commonest class, and that the network got right in the end.
    commonest: float = 0
    fit: float = 0
    # How many labels were only watched, the share of them wrong at each check, and whose weights were kept.
    validation: int = 0
    validation_errors: list[float] = field(default_factory=list)
    kept: int = -1
    # The step sizes that were tried first, and diverged.
    diverged_at: list[float] = field(default_factory=list)

    @property
    def diverged(self) -> bool:
        return not self.losses or not all(map(math.isfinite, [self.stride, *self.losses]))
