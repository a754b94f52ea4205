"""The network that marks a frame's bars: MobileNetV4 with a small top-down decoder."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

from quadrat.vision.network import Branch

ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"
_STAGES = (32, 64, 96, 128)  # the encoder's channels, at strides 4, 8, 16 and 32
_WIDTHS = (24, 40, 64, 64)  # the decoder's
_MEAN, _SPREAD = 115.0, 58.0  # of ImageNet's pixels


def _convolution(inputs: int, outputs: int, side: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class BarNetwork(Branch):
    """Pictures (photo, height, width, RGB) to the logit of a bar, at half their resolution."""

    depths = (0,)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        encoder: Any = timm.create_model(ENCODER, pretrained=pretrained)
        self.stem = nn.Sequential(encoder.conv_stem, encoder.bn1)
        self.stages = nn.ModuleList(list(encoder.blocks)[: len(_STAGES)])
        self.skips = nn.ModuleList(
            _convolution(channels, width, 1) for channels, width in zip(_STAGES, _WIDTHS, strict=True)
        )
        self.merges = nn.ModuleList(
            _convolution(width, finer, 3) for width, finer in zip(_WIDTHS, (24, *_WIDTHS), strict=False)
        )
        self.head = nn.Conv2d(24, 4, 3, padding=1)

    def logits(self, pictures: Tensor) -> Tensor:
        state = self.stem((pictures.permute(0, 3, 1, 2).float() - _MEAN) / _SPREAD)
        skips = []
        for stage, skip in zip(self.stages, self.skips, strict=True):
            state = stage(state)
            skips.append(skip(state))
        state = self.merges[-1](skips.pop())
        while skips:
            state = self.merges[len(skips) - 1](interpolate(state, scale_factor=2.0) + skips.pop())
        return pixel_shuffle(self.head(state), 2)[:, 0]

    def forward(self, states: list[Tensor], tiles: int) -> Tensor:
        return torch.sigmoid(self.logits(states[0]).float()).unflatten(0, (-1, tiles))
