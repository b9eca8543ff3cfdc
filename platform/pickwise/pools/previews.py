"""Samples as a browser can show them."""

import shutil
import uuid
from pathlib import Path

from al_engine.io.images import for_browser
from pickwise.pools.models import Pool, Sample
from pickwise.pools.samples import read_file

# The longest side, in pixels.
SIZES = {"thumbnail": 256, "screen": 1600, "zoom": 6000}
# Smaller images take less time to convert again than a cache would save.
LEAST_CACHED_SIDE = 600


def preview(pool: Pool, sample: Sample, size: str) -> tuple[bytes, str]:
    """The image and its content type."""
    if max(sample.width, sample.height) < LEAST_CACHED_SIDE:
        return for_browser(read_file(sample.file), fit=SIZES[size])
    folder = _folder(pool, sample)
    for cached in folder.glob(f"{size}.*"):
        return cached.read_bytes(), f"image/{cached.suffix[1:]}"
    data, content_type = for_browser(read_file(sample.file), fit=SIZES[size])
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / uuid.uuid4().hex
    partial.write_bytes(data)
    partial.replace(folder / f"{size}.{content_type.removeprefix('image/')}")
    return data, content_type


def forget(pool: Pool, sample: Sample) -> None:
    shutil.rmtree(_folder(pool, sample), ignore_errors=True)


def _folder(pool: Pool, sample: Sample) -> Path:
    return pool.cache / "previews" / str(sample.pk // 1000) / str(sample.pk)
