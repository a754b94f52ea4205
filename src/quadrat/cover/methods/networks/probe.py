"""The probe: a frozen backbone says what things are, and convolutions on the pixels where they end."""

from torch import Tensor, nn
from torch.nn.functional import interpolate

_CONTEXT = 128


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _up(values: Tensor, like: Tensor) -> Tensor:
    return interpolate(values, like.shape[2:], mode="bilinear")


class Decoder(nn.Module):
    """Pixels (window, height, width, RGB) and tokens (window, row, column, channel) to logits."""

    def __init__(self, channels: int, width: int, classes: int) -> None:
        super().__init__()
        wide = width * 3 // 2
        self.read = nn.Sequential(nn.Dropout2d(0.1), _unit(channels, _CONTEXT, 1))
        self.context = _unit(_CONTEXT, _CONTEXT)
        self.coarse = nn.Conv2d(_CONTEXT, classes, 1)
        self.to_quarter = nn.Conv2d(_CONTEXT, wide, 1)
        self.down_half, self.down_quarter = _unit(3, width, 4, 2), _unit(width, wide, 4, 2)
        self.quarter = nn.Sequential(_unit(wide, wide), _unit(wide, wide))
        self.to_half = nn.Conv2d(wide, width, 1)
        self.half_ = _unit(width, width)
        self.classify = nn.Sequential(nn.Conv2d(width, 4 * classes, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        return self.outputs(pixels, tokens)[0]

    def outputs(self, pixels: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each pixel, and those of each patch from the tokens alone."""
        context = self.read(tokens.permute(0, 3, 1, 2))
        context = context + self.context(context)
        rgb = pixels.float().permute(0, 3, 1, 2) / 64 - 2
        brightness = rgb.mean(1, keepdim=True)
        half = self.down_half(
            brightness + 3 * (rgb - brightness)
        )  # colour differences are small, and telling
        quarter = self.down_quarter(half)
        quarter = quarter + _up(self.to_quarter(context), quarter)
        quarter = quarter + self.quarter(quarter)
        half = self.half_(half + _up(self.to_half(quarter), half))
        return self.classify(half), self.coarse(context)
