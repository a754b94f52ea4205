"""Layers that the networks share."""

from collections.abc import Callable
from functools import cache

import torch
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
    if values.is_cuda and values.requires_grad:
        return resized_by_products(values, like)
    return interpolate(values, like.shape[2:], mode="bilinear")


def resized_by_products(values: Tensor, like: Tensor) -> Tensor:
    """The same values. A card's own interpolation has no gradient that is both repeatable and quick."""
    down, across = (_blend(values.shape[axis], like.shape[axis], values.device) for axis in (2, 3))
    rows = across @ values.permute(0, 2, 3, 1)
    return (down @ rows.flatten(2)).unflatten(2, rows.shape[2:]).permute(0, 3, 1, 2)


@cache
def _blend(before: int, after: int, device: torch.device) -> Tensor:
    """(after, before): how much of each old place a new one takes."""
    return interpolate(torch.eye(before)[None], after, mode="linear")[0].T.contiguous().to(device)
