"""The engine's folder for a pool. Training jobs write it, one at a time, and all others read it."""

from pathlib import Path

from pickwise.pools.models import Pool
from pickwise.storage import storage

# What only training reads.
FOR_TRAINING = ("inputs",)


def name(pool: Pool) -> str:
    return f"{pool.storage_prefix}/cache/engine"


def folder(pool: Pool) -> Path:
    return storage.local(name(pool))


def fetch(pool: Pool, *, for_training: bool = False) -> Path:
    """Call it after reading the rows that name the files."""
    return storage.fetch(name(pool), without=() if for_training else FOR_TRAINING)


def publish(pool: Pool) -> None:
    """Call it before committing a row that names new files, and only after `fetch(for_training=True)`."""
    storage.publish(name(pool))


def discard_copy(pool: Pool) -> None:
    storage.discard_copy(name(pool))
