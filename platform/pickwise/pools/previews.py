"""Samples as a browser can show them."""

from contextlib import suppress

from al_engine.io.images import for_browser
from pickwise.pools.models import Pool, Sample
from pickwise.storage import storage

# The longest side, in pixels.
SIZES = {"thumbnail": 256, "screen": 1600, "zoom": 6000}
# Smaller images take less time to convert again than a cache would save.
LEAST_CACHED_SIDE = 600


def preview(pool: Pool, sample: Sample, size: str) -> tuple[bytes, str]:
    """The image and its content type, which is also the first line of a cached one."""
    if max(sample.width, sample.height) < LEAST_CACHED_SIDE:
        return for_browser(storage.read(sample.file), fit=SIZES[size])
    name = f"{_folder(pool, sample)}/{size}"
    with suppress(FileNotFoundError):
        first_line, _, data = storage.read(name).partition(b"\n")
        if first_line.startswith(b"image/") and data:
            return data, first_line.decode()
    data, content_type = for_browser(storage.read(sample.file), fit=SIZES[size])
    # People can label on while the storage is full.
    with suppress(OSError):
        storage.write(name, f"{content_type}\n".encode() + data)
    return data, content_type


def forget(pool: Pool, sample: Sample) -> None:
    storage.remove(_folder(pool, sample))


def _folder(pool: Pool, sample: Sample) -> str:
    return f"{pool.storage_prefix}/cache/previews/{sample.pk // 1000}/{sample.pk}"
