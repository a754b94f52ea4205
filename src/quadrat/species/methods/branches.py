"""The ways to read windows from a backbone, in PyTorch. Each gives (photo, window, channel)."""

from typing import Any

import torch
from timm.models.vision_transformer import Block
from torch import Tensor
from torch.nn.functional import avg_pool2d

from quadrat.vision.backbone import Backbone
from quadrat.vision.network import Branch, Network


def _green(tiles: Tensor) -> Tensor:
    """1 where green is a pixel's strongest colour, and the pixel is not grey."""
    red, green, blue = tiles[:, ::2, ::2].float().unbind(-1)
    vivid = green - torch.minimum(red, blue) > green / 16 + 6
    return ((green >= torch.maximum(red, blue)) & vivid).float()[:, None]


def _by_photo(features: Tensor, green: Tensor, tiles: int) -> Tensor:
    rows = torch.cat([features.float(), green.float()], dim=-1)
    return rows.reshape(-1, tiles * rows.shape[1], rows.shape[2]).half()  # halves the cache


class PatchWindows(Branch):
    """Squares of patch tokens; and for the whole tile, their mean beside the class token."""

    def __init__(self, backbone: Backbone, patches: int) -> None:
        super().__init__()
        self.depths = (0, len(backbone.layers))
        self.norm, self.prefix_tokens, self.patches = backbone.norm, backbone.prefix_tokens, patches

    def forward(self, states: list[Tensor], tiles: int) -> tuple[Tensor, Tensor]:
        pixels, tokens = states[0], self.norm(states[1]).float()
        patches = tokens[:, self.prefix_tokens :]
        side = round(int(patches.shape[1]) ** 0.5)
        features = avg_pool2d(patches.transpose(1, 2).unflatten(2, (side, side)), self.patches)
        green = avg_pool2d(_green(pixels), int(pixels.shape[1]) // side * self.patches // 2)
        windows = _by_photo(features.flatten(2).transpose(1, 2), green.flatten(2).transpose(1, 2), tiles)
        whole = torch.cat([patches.mean(1), tokens[:, 0]], dim=1)
        return windows, whole.unflatten(0, (-1, tiles)).half()


class AnyWayUp(Branch):
    """`PatchWindows` of a tile that is first turned and mirrored by its own light, and then turned back.

    The backbone thus sees the same pixels whichever way the camera was held.
    """

    depths = (0,)

    def __init__(self, backbone: Backbone, patches: int) -> None:
        super().__init__()
        self.network = Network(backbone, [PatchWindows(backbone, patches)])

    def forward(self, states: list[Tensor], tiles: int) -> tuple[Tensor, Tensor]:
        pixels = states[0].float()
        light, side = pixels[..., 1] - 128, int(pixels.shape[1])
        ramp = torch.arange(side, device=pixels.device) - (side - 1) / 2
        rightwards, downwards = ((light.mean(axis) * ramp).sum(1)[:, None, None, None] for axis in (1, 2))
        mirror, flip, swap = rightwards < 0, downwards < 0, downwards.abs() > rightwards.abs()

        def flipped(picture: Tensor) -> Tensor:
            picture = torch.where(mirror, picture.flip(2), picture)
            return torch.where(flip, picture.flip(1), picture)

        def swapped(picture: Tensor) -> Tensor:
            return torch.where(swap, picture.transpose(1, 2), picture)

        windows, whole = self.network(swapped(flipped(pixels))[:, None])
        across = round(int(windows.shape[1]) ** 0.5)
        windows = flipped(swapped(windows.float().unflatten(1, (across, across)))).half()
        return windows.reshape(-1, tiles * across**2, windows.shape[3]), whole.reshape(
            -1, tiles, whole.shape[2]
        )


class WholeTile(Branch):
    """The class token. The last block's feed-forward layers then need to see no other token."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        last = getattr(backbone.layers[-1], "block", None)
        self.block: Any = last if type(last) is Block and backbone.prefix_tokens else None
        self.depths = (0, len(backbone.layers) - (self.block is not None))
        self.norm, self.has_class_token = backbone.norm, backbone.prefix_tokens > 0

    def forward(self, states: list[Tensor], tiles: int) -> Tensor:
        pixels, tokens = states
        token = tokens[:, :1] if self.has_class_token else tokens.mean(1, keepdim=True)
        if (block := self.block) is not None:
            token = token + block.ls1(block.attn(block.norm1(tokens))[:, :1])
            token = token + block.ls2(block.mlp(block.norm2(token)))
        return _by_photo(self.norm(token), _green(pixels).mean((2, 3))[:, None], tiles)
