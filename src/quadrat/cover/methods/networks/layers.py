"""Layers that the networks share."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.functional import interpolate

Summary = Callable[[Tensor], Tensor]  # of logits, over their second axis: that of the classes


def conv_unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU."""
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def resized(values: Tensor, like: Tensor) -> Tensor:
    return interpolate(values, like.shape[2:], mode="bilinear")
