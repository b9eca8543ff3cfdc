"""The engine's jobs. They import torch only once they run, as the web process reads this file too."""

from pickwise.jobs.registry import job
from pickwise.jobs.running import Attempt


@job("refresh", queue="rank", title="Ranking")
def refresh(attempt: Attempt) -> None:
    from pickwise.learning import refreshing

    refreshing.refresh(attempt)


@job("train", queue="train", title="Training")
def train(attempt: Attempt) -> None:
    from pickwise.learning import training

    training.train(attempt)
