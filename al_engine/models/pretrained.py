"""Pretrained backbones, through timm."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from al_engine.errors import InputError

DINOV2_SMALL = "timm:vit_small_patch14_dinov2.lvd142m"
DINOV2_BASE = "timm:vit_base_patch14_dinov2.lvd142m"
HUB, LOCAL = "hf-hub:", "local-dir:"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
HUB_TIMEOUT = 5
TIMM_CONFIG = "config.json"


class WeightsUnavailableError(Exception):
    """The weights aren't on this machine, and couldn't be downloaded."""


class Backbone(nn.Module):
    """Takes images of 0 to 1, of any side, and gives `width` features."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: str, size: int, *, pretrained: bool) -> None:
        super().__init__()
        source = _source(model)
        if pretrained and source.startswith(HUB):
            check_hub(source.removeprefix(HUB))
        with torch.device("meta"):
            outline = _create(source, pretrained=False)
        settings = outline.pretrained_cfg
        if pretrained and not source.startswith((HUB, LOCAL)) and settings.get("hf_hub_id"):
            check_hub(settings["hf_hub_id"])
        self.size, options = _fit_size(outline, size)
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
    def fine_tuning_rate(self) -> float:
        """Under batch norm only the direction of a filter counts, so the step follows the size of the weights."""
        modules = list(self.modules())
        if not any(isinstance(module, nn.BatchNorm2d) for module in modules):
            return 2e-5
        return 0.02 * float(
            torch.stack([conv.weight.std() for conv in modules if isinstance(conv, nn.Conv2d)]).median()
        )

    @torch.no_grad()
    def count_operations(self) -> int:
        """For one image."""
        from torch.utils.flop_counter import FlopCounterMode

        with FlopCounterMode(display=False) as counter:
            self.eval()(torch.zeros(1, 3, self.size, self.size))
        return int(counter.get_total_flops())


def config_file(model: str) -> Path | None:
    """The file that describes a model from a folder or a repository. The others are described by their names."""
    source = _source(model) if model.startswith("timm:") else ""
    if source.startswith(HUB):
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(source.removeprefix(HUB), TIMM_CONFIG))
    return Path(source.removeprefix(LOCAL), TIMM_CONFIG) if source.startswith(LOCAL) else None


def _fit_size(outline: Any, wish: int) -> tuple[int, dict[str, int]]:
    """The nearest size that a network takes, and the options that build it for that size."""
    settings = outline.pretrained_cfg
    if "dynamic_img_size" in inspect.signature(type(outline)).parameters:
        patch = outline.patch_embed.feat_ratio()
        size = max(1, round(wish / patch)) * patch
        return size, {"img_size": size}
    if settings.get("fixed_input_size"):
        return settings["input_size"][-1], {}
    return max(wish, 32, settings.get("min_input_size", (0,))[-1]), {}


def _source(model: str) -> str:
    """timm's own name for a model of its registry, a repository on the hub, or a folder."""
    name = model.removeprefix("timm:")
    if name.startswith((HUB, LOCAL)):
        return name
    if Path(name).is_absolute() or name.startswith(".") or (Path(name) / TIMM_CONFIG).is_file():
        return LOCAL + name
    return HUB + name if "/" in name else name


def check_hub(repository: str) -> None:
    """Ask once, and briefly. The hub's client would spend most of a minute retrying a network that isn't there."""
    import huggingface_hub as hub

    if any(isinstance(hub.try_to_load_from_cache(repository, name), str) for name in WEIGHT_FILES):
        return
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, TIMM_CONFIG), timeout=HUB_TIMEOUT)
    except Exception as error:  # Each HTTP library that the client has used raises its own types.
        raise WeightsUnavailableError(repository) from error


def _create(source: str, *, pretrained: bool, **options: Any) -> Any:
    # It takes seconds to import, which a pool that uses the CNN needn't spend.
    import timm

    try:
        return timm.create_model(source, pretrained=pretrained, num_classes=0, **options)
    except Exception as error:
        # With the model's outline already built, what is left to fail is the download.
        if pretrained and not source.startswith(LOCAL) and not isinstance(error, RuntimeError):
            raise WeightsUnavailableError(source) from error
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"timm can't load the model {source!r}: {cause}") from error
