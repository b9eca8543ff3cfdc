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
    # How many samples have its features, and the pool's fingerprint when all of them last did.
    scored = models.BigIntegerField(default=0)
    covers = models.CharField(max_length=64, blank=True)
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
