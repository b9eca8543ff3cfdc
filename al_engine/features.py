"""What a process without torch can do with a pool's cache."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from al_engine.cache import Cache
from al_engine.data import NO_IDS, Ids
from al_engine.errors import CacheError

# Small enough to stay in the processor's cache.
CHUNK = 256
_remembered = lru_cache(maxsize=8)(Cache)


def forget(folder: Path, ids: Ids) -> None:
    """Erase those samples' cached inputs and features."""
    for shards in Cache(folder).all_shards():
        shards.erase(np.asarray(ids, np.int64))


def nearest(folder: Path, version: str, sample_id: int, count: int) -> Ids:
    """The other samples that are most like this one, nearest first. Empty if it isn't scored."""
    cache = _remembered(folder)
    try:
        model = cache.load(version)
        shards = cache.features(model.encoder)
        query = shards.take(np.array([sample_id]))["features"][0].astype(np.float32)
        weights = model.space.scale**2
        id_parts, distance_parts = [], []
        for rows in shards:
            id_parts.append(np.array(rows["id"]))
            for start in range(0, len(rows), CHUNK):
                gaps = rows["features"][start : start + CHUNK].astype(np.float32)
                gaps -= query
                distance_parts.append(np.square(gaps, out=gaps) @ weights)
    except CacheError:
        return NO_IDS
    ids, first = np.unique(np.concatenate(id_parts), return_index=True)
    ranked = ids[np.argsort(np.concatenate(distance_parts)[first], kind="stable")]
    return np.array(ranked[ranked != sample_id][:count])
