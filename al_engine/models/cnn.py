"""A small CNN trained with batchwise dropout, from which smaller dense networks can be cut."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# The top layers have dropout. Those below them are the same in every member, and so are run once.
DROPPED_LAYERS = 2


class Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, kernel: int = 3, stride: int = 1, pooled: bool = False) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(2, ceil_mode=True) if pooled else nn.Identity()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.norm(self.conv(self.pool(maps))))

    @torch.no_grad()
    def cut(self, inputs: Tensor | None = None, outputs: Tensor | None = None) -> nn.Sequential:
        """The filters that two masks leave, with batch norm and the output mask's scale folded into their weights."""
        conv = fuse_conv_bn_eval(self.conv, self.norm)
        assert conv.bias is not None
        weight, bias = conv.weight.data, conv.bias.data
        if inputs is not None:
            weight = weight[:, inputs > 0]
        if outputs is not None:
            weight, bias = (weight * outputs[:, None, None, None])[outputs > 0], (bias * outputs)[outputs > 0]
        conv.weight, conv.bias = nn.Parameter(weight), nn.Parameter(bias)
        conv.out_channels, conv.in_channels = weight.shape[:2]
        return nn.Sequential(self.pool, conv, nn.ReLU(inplace=True))


class Grey(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images[:, 1:2] if images.shape[1] == 3 else images


class Average(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))


class Cnn(nn.Module):
    """Takes images of 0 to 1, and gives `width` features."""

    def __init__(self, *, side: int, channels: int, filters: int, dropout: float) -> None:
        super().__init__()
        self.side, self.channels, self.dropout = side, channels, dropout
        self.colours = Grey() if channels == 1 else nn.Identity()
        # A strided stem halves the cost: at full resolution, a CPU spends its time moving activations about.
        layers = [Layer(channels, filters, kernel=5, stride=2), Layer(filters, filters)]
        layers += [Layer(filters, 2 * filters, pooled=True), Layer(2 * filters, 2 * filters)]
        self.width = 4 * filters
        layers.append(Layer(2 * filters, self.width, pooled=True))
        while side > 40:
            layers += [Layer(self.width, self.width), Layer(self.width, self.width, pooled=True)]
            side //= 2
        self.layers = nn.ModuleList(layers)
        self._shared, self._dropped = layers[:-DROPPED_LAYERS], layers[-DROPPED_LAYERS:]

    def forward(self, images: Tensor, masks: Sequence[Tensor] | None = None) -> Tensor:
        if masks is None and self.training:
            masks = self.draw_masks(self.dropout)
        maps: Tensor = self.colours(images)
        for layer in self._shared:
            maps = layer(maps)
        for number, layer in enumerate(self._dropped):
            maps = layer(maps)
            if masks is not None:
                maps = maps * masks[number].to(maps.dtype)[:, None, None]
        return maps.mean((2, 3))

    def count_operations(self) -> int:
        """For one image, roughly."""
        return self.side**2 * self.width**2

    def draw_masks(self, rate: float) -> list[Tensor]:
        """One mask for each dropped layer, the same for all samples: 0 for a removed filter, above 1 for the rest."""
        return [draw_mask(layer.conv.out_channels, rate, layer.conv.weight.device) for layer in self._dropped]

    def trunk(self) -> nn.Sequential:
        """The layers that all members share."""
        return nn.Sequential(self.colours, *(layer.cut() for layer in self._shared))

    def top(self, masks: Sequence[Tensor]) -> nn.Sequential:
        """A dense network to follow the trunk. It gives the features that the last mask keeps."""
        pairs = zip(self._dropped, [None, *masks[:-1]], masks, strict=True)
        return nn.Sequential(*(layer.cut(inputs, outputs) for layer, inputs, outputs in pairs), Average())


def draw_mask(width: int, rate: float, device: torch.device) -> Tensor:
    """Keeps an exact number of units, so that all members have one shape."""
    kept = max(1, round(width * (1 - rate)))
    return (torch.rand(width, device=device).argsort() < kept) * (width / kept)
