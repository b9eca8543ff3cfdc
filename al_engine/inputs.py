"""From a sample's file to the square of pixels that every network reads. Imports no torch."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from al_engine.data import Ids, Samples
from al_engine.errors import InputError
from al_engine.io.images import decode, extent_of
from al_engine.io.ranges import OWN_RANGE, Display, ranges_of
from al_engine.reading import SHARD_BYTES
from al_engine.shards import Rows, as_rows

SURVEYED = 48
MAX_MEASURED = 2000
# Channels that differ by less than this are compression noise on a grey image.
COLOUR_LEVELS = 12
Preprocessed = tuple[NDArray[np.uint8], tuple[int, int]]


@dataclass(frozen=True)
class Survey:
    """What a random few of a pool's images are like."""

    pool: int
    # Three in four images have no side longer than this.
    side: int
    coloured: int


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


def measure_display(samples: Samples) -> Display:
    """From a random part of the pool, for a caller who has no ranges of its own."""
    extents = []
    for number, content in enumerate(samples.contents(samples.ids[:MAX_MEASURED]), 1):
        if extent := extent_of(content):
            extents.append(extent)
        if number == SURVEYED and not extents:
            break
    return Display(ranges_of(extents))


def has_colour(pixels: NDArray[np.uint8]) -> bool:
    """Whether any of these pixels, whose last axis is RGB, is not grey."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(spread.max() > COLOUR_LEVELS)


def preprocess(data: bytes, side: int, display: Display = OWN_RANGE) -> Preprocessed:
    """RGB pixels, scaled to fit the square and padded with their background colour, and the image's own size."""
    image = decode(data, fit=side, display=display)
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


@dataclass(frozen=True)
class Pixels:
    """Reads images as rows of `id`, `size` and `pixels`."""

    side: int
    display: Display = OWN_RANGE

    @property
    def key(self) -> str:
        return f"{self.side}{self.display.key}"

    @property
    def per_shard(self) -> int:
        return SHARD_BYTES // (3 * self.side**2)

    def parse(self, content: bytes) -> Preprocessed:
        return preprocess(content, self.side, self.display)

    def rows(self, ids: Ids, parsed: list[Preprocessed], report: Callable[[float], None]) -> Rows:
        blank = np.broadcast_to(np.uint8(0), (len(ids), self.side, self.side, 3))
        rows = as_rows(ids, size=np.array([size for _, size in parsed], np.int32).reshape(-1, 2), pixels=blank)
        for square, (pixels, _) in zip(rows["pixels"], parsed, strict=True):
            square[:] = pixels
        return rows
