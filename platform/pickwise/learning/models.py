from pathlib import Path

from django.db import models
from django.utils import timezone

from al_engine.data import ModelInfo
from pickwise.pools.models import Pool


class ModelVersion(models.Model):
    """One trained network. Its files are a cache, and only the newest versions keep theirs."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="versions")
    # The engine's `ModelInfo`.
    details = models.JSONField()
    # The settings that it was trained under. A change to them makes a retrain due.
    settings = models.JSONField()
    # The pool's `samples_version` when every sample last had features.
    covers = models.BigIntegerField(null=True)
    # Whether rankings may use it. It waits until it has scored about as much as the one that it replaces.
    serving = models.BooleanField(default=False)
    # Set when its files are found damaged, or a manager asks for a new one.
    stale = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.info.version

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(**self.details)


def engine_folder(pool: Pool) -> Path:
    return pool.cache / "engine"


def serving_version(pool: Pool) -> ModelVersion | None:
    return ModelVersion.objects.filter(pool=pool, serving=True).order_by("pk").last()
