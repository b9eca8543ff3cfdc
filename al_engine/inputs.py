"""From a sample's file to the square of pixels that every network reads. Imports no torch."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from al_engine.data import Ids, Progress, Samples
from al_engine.errors import InputError
from al_engine.io.images import decode
from al_engine.shards import Rows, Shards, as_rows

SURVEYED = 48
SHARD_BYTES = 64 * 2**20
LARGE_FILE = 50_000
DECODERS = min(4, os.cpu_count() or 1)
# Channels that differ by less than this are compression noise on a grey image.
COLOUR_LEVELS = 12


@dataclass(frozen=True)
class Survey:
    """What a random few of a pool's images are like."""

    pool: int
    # Three in four images have no side longer than this.
    side: int
    coloured: int

    def outgrown(self, samples: Samples) -> bool:
        """A survey is kept until the pool has doubled, because a change of model or size discards all features."""
        return len(samples.ids) > (2 * self.pool if self.pool >= SURVEYED else self.pool)


def survey(samples: Samples) -> Survey:
    sides, coloured = [], 0
    for sample_id in samples.ids:
        with suppress(InputError):
            pixels, size = preprocess(samples.read(int(sample_id)), 32)
            sides.append(max(size))
            coloured += has_colour(pixels)
        if len(sides) == SURVEYED:
            break
    if not sides:
        raise InputError("The pool has no readable image to learn from.")
    return Survey(len(samples.ids), int(np.quantile(sides, 0.75, method="higher")), coloured)


def has_colour(pixels: NDArray[np.uint8]) -> bool:
    """Whether any of these pixels, whose last axis is RGB, is not grey."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(spread.max() > COLOUR_LEVELS)


def preprocess(data: bytes, side: int) -> tuple[NDArray[np.uint8], tuple[int, int]]:
    """RGB pixels, scaled to fit the square and padded with their background colour, and the image's own size."""
    image = decode(data, fit=side)
    size = image.info["original_size"]
    width, height = (max(1, round(length * side / max(size))) for length in size)
    if image.size != (width, height):
        image = image.resize((width, height), Image.Resampling.BICUBIC)
    pixels = np.asarray(image.convert("RGB"))
    if width == height:
        return pixels, size
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    square = np.empty((side, side, 3), np.uint8)
    square[:] = np.tile(np.sort(border, axis=0)[len(border) // 2], (side, 1))
    top, left = (side - height) // 2, (side - width) // 2
    square[top : top + height, left : left + width] = pixels
    return square, size


def images_per_shard(side: int) -> int:
    return SHARD_BYTES // (3 * side * side)


class Inputs:
    """A pool's preprocessed images, as rows of `id`, `pixels` and `size`."""

    def __init__(self, samples: Samples, side: int, store: Shards, progress: Progress) -> None:
        self.samples, self.side, self.store, self.progress = samples, side, store, progress

    def load(self, ids: Ids, *, keep: bool) -> Rows:
        """The readable ones, in the same order. `keep` caches them, for networks that will read them again."""
        missing = ids[~np.isin(ids, self.store.ids())]
        if len(missing) and not keep:
            return self._decode(ids)
        step = images_per_shard(self.side)
        for start in range(0, len(missing), step):
            self.store.append(self._decode(missing[start : start + step]))
        readable = ids[np.isin(ids, self.store.ids())]
        return self.store.take(readable) if len(readable) else self._decode(readable)

    def _decode(self, ids: Ids) -> Rows:
        pixels = np.zeros((len(ids), self.side, self.side, 3), np.uint8)
        sizes = np.zeros((len(ids), 2), np.int32)

        def fill(row: int, data: bytes) -> None:
            with suppress(InputError):
                pixels[row], sizes[row] = preprocess(data, self.side)

        # Files are read here, as `read` may need its caller's thread. Threads pay only for decoding large ones.
        with ThreadPoolExecutor(DECODERS) as decoders:
            decoding: deque[Future[None]] = deque()
            for row, sample_id in enumerate(ids.tolist()):
                if row % 64 == 0:
                    self.progress("Reading images", row / len(ids))
                try:
                    data = self.samples.read(sample_id)
                except InputError:
                    continue
                if len(data) < LARGE_FILE:
                    fill(row, data)
                    continue
                if len(decoding) == DECODERS:
                    decoding.popleft().result()
                decoding.append(decoders.submit(fill, row, data))
            for decoded in decoding:
                decoded.result()
        rows = as_rows(ids, size=sizes, pixels=pixels)
        return rows if sizes.all() else rows[sizes[:, 0] > 0]
