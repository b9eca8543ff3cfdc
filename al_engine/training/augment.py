"""Augmentation of whole batches, on their device.

Nothing here changes a colour or a brightness, and an image is mirrored or turned far only if its symmetry allows.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

# The tilt is in radians, and the shift and bend are in halves of the image's side.
TILT = 0.22
SHEAR = 0.2
ZOOM = 0.15
SHIFT = 0.14
BEND = 0.07
WARPS = ("shifts", "tilts", "zooms", "bends")


@dataclass(frozen=True)
class Augmentation:
    symmetry: str
    # A multiple of the usual size of the small warps. 0 leaves only what the symmetry allows.
    strength: float
    left_out: frozenset[str] = frozenset()

    def __call__(self, images: Tensor) -> Tensor:
        if not self.strength and self.symmetry == "none":
            return images
        count, _, side, _ = images.shape
        noise = torch.rand(8, count, device=images.device) * 2 - 1
        shifts, tilts, zooms, bends = (0 if warp in self.left_out else self.strength for warp in WARPS)
        (tilt, shear), (zoom, stretch), (right, down) = noise[:2] * tilts, noise[2:4] * zooms, noise[4:6] * shifts
        angle = noise[6] * math.pi if self.symmetry == "any" else tilt * TILT
        scale_x, scale_y = (ZOOM * (zoom + stretch / 2)).exp(), (ZOOM * (zoom - stretch / 2)).exp()
        if self.symmetry != "none":
            scale_x = scale_x.copysign(noise[7])
        cos, sin, shear = angle.cos(), angle.sin(), shear * SHEAR
        top = [cos * scale_x, (cos * shear - sin) * scale_y, right * SHIFT]
        bottom = [sin * scale_x, (sin * shear + cos) * scale_y, down * SHIFT]
        affine = torch.stack(top + bottom, dim=1).view(count, 2, 3)

        # The warp is set at a few knots and interpolated, which keeps straight warps exact and makes bends smooth.
        knots = torch.linspace(-1, 1, 4, device=images.device)
        field = affine[:, :, 0, None, None] * knots + affine[:, :, 1, None, None] * knots[:, None]
        field = field + affine[:, :, 2, None, None] + torch.randn_like(field) * (BEND * bends)
        spots = torch.linspace(-1, 1, side, device=images.device)
        spread = (1 - 1.5 * (spots[:, None] - knots).abs()).relu()
        grid = (spread @ field @ spread.T).permute(0, 2, 3, 1).clamp(-1, 1)
        return F.grid_sample(images, grid, align_corners=True)

    def describe(self) -> str:
        parts = ["small " + ", ".join(warp for warp in WARPS if warp not in self.left_out)] if self.strength else []
        parts += {"none": [], "mirror": ["mirroring"], "any": ["mirroring and any rotation"]}[self.symmetry]
        return "; ".join(parts).capitalize() or "None"


@dataclass(frozen=True)
class Noise:
    """For standardised vectors: Gaussian noise, whose standard deviation is `strength`."""

    strength: float

    def __call__(self, vectors: Tensor) -> Tensor:
        return vectors + self.strength * torch.randn_like(vectors) if self.strength else vectors

    def describe(self) -> str:
        return "A little noise" if self.strength else "None"
