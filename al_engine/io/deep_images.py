"""PNGs and TIFFs with more than 8 bits a channel, which Pillow would clip, darken or refuse."""

import struct
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from al_engine.errors import InputError
from al_engine.io import limits

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A name in `Image.info` that no PNG's own text can have.
ORIENTATION = "\0orientation"
ROWS_AT_ONCE = 256
HOT_PIXEL_RARITY = 1000

# Values, and the levels from 0 to 255 that they become.
Curve = tuple[list[float], list[float]]


def is_deep(data: bytes) -> bool:
    if data.startswith(TIFF_SIGNATURES):
        import tifffile

        with tifffile.TiffFile(BytesIO(data)) as tiff:
            return tiff.pages.first.dtype is not None and tiff.pages.first.dtype.itemsize > 1
    return data.startswith(PNG_SIGNATURE) and data[24:25] == b"\x10"


def read(data: bytes) -> Image.Image:
    """The first page, in 8 bits."""
    return _png(data) if data.startswith(PNG_SIGNATURE) else _tiff(data)


def _png(data: bytes) -> Image.Image:
    import imagecodecs

    limits.check_pixels(*struct.unpack(">II", data[16:24]))
    values = np.atleast_3d(imagecodecs.png_decode(data))
    image = _image(values, alpha=values.shape[2] in (2, 4))
    image.info = Image.open(BytesIO(data), formats=["PNG"]).info
    image.info.pop("transparency", None)
    return image


def _tiff(data: bytes) -> Image.Image:
    import tifffile

    with tifffile.TiffFile(BytesIO(data)) as tiff:
        page = tiff.pages.first
        limits.check_pixels(page.imagewidth, page.imagelength)
        if page.size > 4 * limits.MAX_PIXELS:
            raise InputError(f"The image holds {page.size:,} values, over the limit of {4 * limits.MAX_PIXELS:,}.")
        # Unsqueezed, the axes are: separate channels, depth, height, width, interleaved channels.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
        if page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            inks = (values[..., :4] >> 8).astype(np.uint8)
            image = Image.frombytes("CMYK", (page.imagewidth, page.imagelength), inks.tobytes())
        else:
            alpha = values.shape[2] in (2, 4) and tuple(page.extrasamples[-1:]) in ((1,), (2,))
            image = _image(values, alpha=alpha)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.mode == "L":
            image = image.point(lambda level: 255 - level)
        image.info = {ORIENTATION: page.tags.valueof("Orientation", 1), "icc_profile": page.iccprofile}
        return image


def _image(values: NDArray[Any], *, alpha: bool) -> Image.Image:
    colours = values[..., :-1] if alpha else values[..., :3]
    if colours.shape[2] == 2:
        colours = colours[..., [0, 1, 0]]  # Two channels are shown as magenta and green, as microscopists do.
    levels = _rescaled(colours, _curve(colours))
    image = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
    if alpha:
        image.putalpha(Image.fromarray(_rescaled(values[..., -1], ([0, _full_scale(values)], [0, 255]))))
    return image


def _full_scale(values: NDArray[Any]) -> float:
    return 1.0 if values.dtype.kind == "f" else float(np.iinfo(values.dtype).max)


def _curve(values: NDArray[Any]) -> Curve:
    """The image's own range, since few sensors fill their 16 bits. A flat image keeps its brightness."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values.ravel()
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if low == high:
        return [0, max(high, _full_scale(values))], [0, 255]
    # A few hot pixels would leave the rest black, so they share the top levels.
    rank = finite.size - 2 - finite.size // HOT_PIXEL_RARITY
    usual = float(np.partition(finite, rank)[rank])
    if low < usual < low + (high - low) / 8:
        return [low, usual, high], [0, 224, 255]
    return [low, high], [0, 255]


def _rescaled(values: NDArray[Any], curve: Curve) -> NDArray[np.uint8]:
    levels = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), ROWS_AT_ONCE):
        rows = slice(top, top + ROWS_AT_ONCE)
        levels[rows] = np.rint(np.nan_to_num(np.interp(values[rows], *curve)))
    return levels
