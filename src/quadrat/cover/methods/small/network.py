"""The small network: MobileNetV4's first stages recognise the classes, and a light decoder draws them."""

from typing import Any

import timm
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate, pixel_shuffle

from quadrat.cover.methods.networks.layers import Summary, conv_unit
from quadrat.io.models.hub import fetch
from quadrat.vision.checkpoint import read_checkpoint

_ENCODER = "mobilenetv4_conv_small"
_STAGES = 3  # down to a sixteenth of the picture's side
_CHANNELS = (32, 64, 96)  # that those stages give
_WIDE, _NARROW = 32, 16  # the decoder's channels, below and at half the picture's side
_COLOUR_GAIN = 3
_THUMBNAIL = 192  # pixels a side


def _normalised(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2).float() * (1 / 57) - 2  # near ImageNet's mean and spread


def _doubled(values: Tensor) -> Tensor:
    return interpolate(values, scale_factor=2.0, mode="nearest")


class ColourConv(nn.Conv2d):
    """A first convolution that is more sensitive to colour than to brightness, at no cost when predicting."""

    def forward(self, rgb: Tensor) -> Tensor:
        grey = self.weight.mean(1, keepdim=True)
        return conv2d(rgb, grey + _COLOUR_GAIN * (self.weight - grey), None, self.stride, self.padding)


class MobileNet(nn.Module):
    """MobileNetV4's convolutions, or those of its first stages, by the names in timm's checkpoints."""

    def __init__(self, stages: int | None = None) -> None:
        super().__init__()
        whole: Any = timm.create_model(_ENCODER)
        self.conv_stem, self.bn1, self.blocks = whole.conv_stem, whole.bn1, whole.blocks[:stages]

    def forward(self, rgb: Tensor) -> list[Tensor]:
        """Each stage's features."""
        features = [self.bn1(self.conv_stem(rgb))]
        for stage in self.blocks:
            features.append(stage(features[-1]))
        return features[1:]


class SmallNetwork(nn.Module):
    """Pixels (window, height, width, RGB) to logits. The sides are multiples of 16."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.encoder = MobileNet(_STAGES)
        # The encoder forgets what a street is as it learns the classes. This copy never learns.
        self.frozen = MobileNet().requires_grad_(False)
        self.lateral = nn.ModuleList(conv_unit(channels, _WIDE, kernel=1) for channels in _CHANNELS)
        self.at_eighth = conv_unit(_WIDE, _WIDE)
        self.at_quarter = nn.Sequential(conv_unit(_WIDE, _WIDE), nn.Conv2d(_WIDE, _NARROW, 1))
        self.colour = nn.Sequential(
            ColourConv(3, _NARROW, 4, stride=2, padding=1, bias=False), nn.BatchNorm2d(_NARROW), nn.ReLU()
        )
        self.at_half = conv_unit(_NARROW, _NARROW)
        self.classify = nn.Conv2d(_NARROW, 4 * classes, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.with_context(pixels, lambda logits: logits)[0]

    def with_context(self, pixels: Tensor, summary: Summary) -> tuple[Tensor, Tensor]:
        """The summary of the logits, and the encoder's deepest features."""
        rgb = _normalised(pixels)
        stages = self.encoder(rgb)
        skips = [lateral(features) for lateral, features in zip(self.lateral, stages, strict=True)]
        eighth = self.at_eighth(skips[1] + _doubled(skips[2]))
        quarter = self.at_quarter(skips[0] + _doubled(eighth))
        half = self.at_half(self.colour(rgb) + _doubled(quarter))
        # Each position holds the logits of two by two pixels. Their summary is less to shuffle.
        blocks = summary(self.classify(half).unflatten(1, (-1, 4)))
        return pixel_shuffle(blocks.flatten(1, 2), 2), stages[-1]

    def decoder_parameters(self) -> list[nn.Parameter]:
        named = self.named_parameters()
        return [value for name, value in named if not name.startswith(("encoder.", "frozen."))]

    def embeddings(self, pixels: Tensor) -> Tensor:
        """One for each window, of what kind of scene it shows: (window, 1, channel)."""
        thumbnails = interpolate(_normalised(pixels), (_THUMBNAIL, _THUMBNAIL), mode="bilinear")
        return self.frozen(thumbnails)[-1].float().mean((2, 3))[:, None]


def imagenet_weights(backbone: str = f"{_ENCODER}.e2400_r224_in1k") -> dict[str, Tensor]:
    """For both copies of the encoder."""
    weights = read_checkpoint(fetch(f"timm/{backbone}", "model.safetensors")).weights
    return {f"{part}.{name}": value for part in ("encoder", "frozen") for name, value in weights.items()}
