"""The probe's decoder. A frozen backbone recognises the classes, and this sharpens their edges."""

from torch import Tensor, nn

from quadrat.cover.methods.networks.layers import conv_unit, resized

_CONTEXT = 128  # channels
_COLOUR_GAIN = 3  # colour differences are small, and telling


class Decoder(nn.Module):
    """Pixels (window, height, width, RGB) and tokens (window, row, column, channel) to logits."""

    def __init__(self, channels: int, width: int, classes: int) -> None:
        super().__init__()
        wide = width * 3 // 2
        self.read = nn.Sequential(nn.Dropout2d(0.1), conv_unit(channels, _CONTEXT, 1))
        self.context = conv_unit(_CONTEXT, _CONTEXT)
        self.coarse = nn.Conv2d(_CONTEXT, classes, 1)
        self.to_quarter = nn.Conv2d(_CONTEXT, wide, 1)
        self.down_half, self.down_quarter = conv_unit(3, width, 4, 2), conv_unit(width, wide, 4, 2)
        self.quarter = nn.Sequential(conv_unit(wide, wide), conv_unit(wide, wide))
        self.to_half = nn.Conv2d(wide, width, 1)
        self.half_ = conv_unit(width, width)
        self.classify = nn.Sequential(nn.Conv2d(width, 4 * classes, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        return self.outputs(pixels, tokens)[0]

    def outputs(self, pixels: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each pixel, and those of each patch from the tokens alone."""
        context = self.read(tokens.permute(0, 3, 1, 2))
        context = context + self.context(context)
        rgb = pixels.float().permute(0, 3, 1, 2) / 64 - 2
        brightness = rgb.mean(1, keepdim=True)
        half = self.down_half(brightness + _COLOUR_GAIN * (rgb - brightness))
        quarter = self.down_quarter(half)
        quarter = quarter + resized(self.to_quarter(context), quarter)
        quarter = quarter + self.quarter(quarter)
        half = self.half_(half + resized(self.to_half(quarter), half))
        return self.classify(half), self.coarse(context)
