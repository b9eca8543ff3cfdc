"""Active learning: samples and labels in, rankings out."""

from typing import TYPE_CHECKING

from al_engine.config import Config
from al_engine.data import Labels, ModelInfo, Predictions, Ranking, Samples

if TYPE_CHECKING:
    from al_engine.learner import Learner

__all__ = ["Config", "Labels", "Learner", "ModelInfo", "Predictions", "Ranking", "Samples"]


def __getattr__(name: str) -> object:
    """Import the learner, and so torch, only for those who ask for it."""
    if name != "Learner":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from al_engine.learner import Learner

    return Learner
