"""Pretrained backbones, through timm."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from al_engine.errors import InputError

DINOV2_SMALL = "timm:vit_small_patch14_dinov2.lvd142m"
DINOV2_BASE = "timm:vit_base_patch14_dinov2.lvd142m"


class WeightsUnavailableError(Exception):
    """The weights aren't on this machine, and couldn't be downloaded."""


class Backbone(nn.Module):
    """Takes images of 0 to 1, of any side, and gives `width` features."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: str, size: int, *, pretrained: bool) -> None:
        """`size` is a wish: a transformer needs whole patches, and a few networks take one size only."""
        super().__init__()
        source = _source(model)
        with torch.device("meta"):
            outline = _create(source, pretrained=False)
        settings, options = outline.pretrained_cfg, {}
        takes = inspect.signature(type(outline)).parameters
        if "img_size" in takes and "dynamic_img_size" in takes:
            patch = outline.patch_embed.patch_size[0]
            options["img_size"] = size = max(1, round(size / patch)) * patch
        elif settings.get("fixed_input_size"):
            size = settings["input_size"][-1]
        else:
            size = max(size, 32, settings.get("min_input_size", (0,))[-1])
        self.size = size
        self.body = _create(source, pretrained=pretrained, **options)
        self.register_buffer("mean", torch.tensor(settings["mean"])[:, None, None])
        self.register_buffer("deviation", torch.tensor(settings["std"])[:, None, None])
        self.width: int = getattr(self.body, "head_hidden_size", self.body.num_features)

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[-1] != self.size:
            images = F.interpolate(images.float(), (self.size, self.size), mode="bicubic").clamp(0, 1)
        features: Tensor = self.body(((images - self.mean) / self.deviation).to(self.mean.dtype))
        return features

    @torch.no_grad()
    def count_operations(self) -> int:
        """For one image."""
        from torch.utils.flop_counter import FlopCounterMode

        with FlopCounterMode(display=False) as counter:
            self.eval()(torch.zeros(1, 3, self.size, self.size))
        return counter.get_total_flops()


def _source(model: str) -> str:
    """timm's own name for a model of its registry, a repository on the hub, or a folder."""
    name = model.removeprefix("timm:")
    if name.startswith(("hf-hub:", "local-dir:")):
        return name
    if Path(name).is_absolute() or name.startswith(".") or (Path(name) / "config.json").is_file():
        return f"local-dir:{name}"
    return f"hf-hub:{name}" if "/" in name else name


def _create(source: str, *, pretrained: bool, **options: Any) -> Any:
    # These take seconds to import, which a pool that uses the CNN needn't spend.
    import timm
    from huggingface_hub.errors import RepositoryNotFoundError

    try:
        return timm.create_model(source, pretrained=pretrained, num_classes=0, **options)
    except Exception as error:  # Each HTTP library that the hub's client has used raises its own types.
        downloading = source.startswith("hf-hub:") or (pretrained and not source.startswith("local-dir:"))
        refused = isinstance(error, RepositoryNotFoundError | RuntimeError | ValueError | KeyError)
        if downloading and (isinstance(error, FileNotFoundError) or not refused):
            raise WeightsUnavailableError(source) from error
        raise InputError(f"timm can't load the model {source!r}: {str(error).splitlines()[0]}") from error
