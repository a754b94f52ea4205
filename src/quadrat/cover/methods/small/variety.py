"""Batches of views in any light, through any camera, and in patches.

A small network knows only what it has seen, so these stand in for the flights and fields that it has not.
Pixels are (view, RGB, row, column), from 0 to 1. Nothing here waits for their device.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

_LUMA = (0.3, 0.59, 0.11)
_SAME = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
# Turns colours about the grey axis, when multiplied by a small angle.
_HUE_TURN = ((0.0, -0.577, 0.577), (0.577, 0.0, -0.577), (-0.577, 0.577, 0.0))
_RELIEF_CELLS = (3, 6, 12, 24)


@cache
def _constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, device=device)


def colour(views: Tensor, red: float, green: float, blue: float) -> Tensor:
    return _constant((red, green, blue), views.device)[:, None, None]


def uniform(views: Tensor, low: float, high: float) -> Tensor:
    """A number for each view."""
    return views.new_empty(len(views), 1, 1, 1).uniform_(low, high)


def normal(views: Tensor, mean: float, spread: float, channels: int = 1) -> Tensor:
    """A number for each view, or for each of its channels."""
    return views.new_empty(len(views), channels, 1, 1).normal_(mean, spread)


def change_some(views: Tensor, share: float, change: Callable[[Tensor], Tensor]) -> None:
    """In place. `share` is each view's chance."""
    if count := int((torch.rand(len(views), device="cpu") < share).sum()):
        chosen = torch.rand(len(views), device=views.device).argsort()[:count]
        views.index_copy_(0, chosen, change(views[chosen]))


def noise(views: Tensor, cells: int) -> Tensor:
    """(view, 1, row, column), with so many bumps a side."""
    return interpolate(
        views.new_empty(len(views), 1, cells, cells).normal_(), views.shape[2:], mode="bilinear"
    )


def relief(views: Tensor) -> Tensor:
    """Noise with a spread of about 1, whose bumps are large in some views and small in others."""
    small = views.new_empty(len(views), 1, 48, 48)
    weights = (2 * normal(views, 0, 1, len(_RELIEF_CELLS))).softmax(1).sqrt()
    layers = torch.cat([noise(small, cells) for cells in _RELIEF_CELLS], 1)
    return interpolate((1.5 * weights * layers).sum(1, keepdim=True), views.shape[2:], mode="bilinear")


def distances(views: Tensor, angles: Tensor) -> Tensor:
    """In pixels, from a line through each view's centre."""
    places = torch.arange(views.shape[-1], device=views.device) - views.shape[-1] / 2
    return places[:, None] * angles.cos() + places * angles.sin()


def patches(views: Tensor) -> Tensor:
    """The opacity of ragged rows or patches: (view, 1, row, column)."""
    spacings = 8 * 10 ** uniform(views, 0, 1)
    rows = (distances(views, uniform(views, 0, math.pi)) * (2 * math.pi / spacings)).sin()
    has_rows = (uniform(views, 0, 1) < 0.6).float()
    heights = has_rows * rows + (1 - 0.6 * has_rows) * relief(views)
    heights += uniform(views, 0.1, 0.6) * noise(views, views.shape[-1] // 3)
    return softened((heights > uniform(views, -0.6, 1.1)).float(), 0.5)


def softened(views: Tensor, amount: Tensor | float) -> Tensor:
    """Towards the mean of 3 by 3 pixels, or away from it if the amount is below 0."""
    padded = pad(views, (1, 1, 1, 1), "replicate")
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]  # on a CPU, far quicker than pooling
    return views.lerp((across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]) / 9, amount)


def coarsened(views: Tensor, times: int) -> Tensor:
    return interpolate(avg_pool2d(views, times), views.shape[2:], mode="bilinear")


def grey(pixels: Tensor) -> Tensor:
    return (pixels * colour(pixels, *_LUMA)).sum(1, keepdim=True)


def recoloured(pixels: Tensor, saturations: Tensor, hue_turns: Tensor, gains: Tensor) -> Tensor:
    """The turns are in radians. The gains may differ between red, green and blue."""
    same, luma, turn = (_constant(values, pixels.device) for values in (_SAME, _LUMA, _HUE_TURN))
    mixes = gains[..., 0] * ((same + hue_turns[..., 0] * turn) @ luma.lerp(same, saturations[..., 0]))
    return (mixes @ pixels.flatten(2)).view_as(pixels)


def relit(pixels: Tensor, strength: float) -> Tensor:
    """With another exposure, white balance, saturation and contrast, and perhaps stains and shadows."""

    def stained(some: Tensor) -> Tensor:  # as by algae or damp: a colour alone must not make a class
        tints = (normal(some, -0.1, 0.15) + normal(some, 0, 0.07, 3) + colour(some, -0.04, 0, -0.1)).exp()
        return some.lerp(some * tints, relief(some).clamp_(0, 1))

    def shaded(some: Tensor) -> Tensor:
        skylight = uniform(some, 0.25, 0.7) * colour(some, 0.92, 1, 1.12)
        return some.lerp(some * skylight, (6 * relief(some)).clamp_(0, 1))

    def hazy(some: Tensor) -> Tensor:  # below 0, it is a phone's contrast
        haze = uniform(some, -0.45 * strength, 0.35 * strength)
        glow = torch.where(haze > 0, uniform(some, 0.4, 0.9), some.mean((1, 2, 3), keepdim=True))
        return some.lerp(glow, haze)

    balance = normal(pixels, 0, strength, 3) * colour(pixels, 0.06, 0.025, 0.08)
    pixels = recoloured(
        pixels,
        saturations=normal(pixels, -0.05 * strength, 0.3 * strength).exp(),
        hue_turns=normal(pixels, 0, 0.1 * strength),
        gains=(normal(pixels, 0, 0.25 * strength) + balance).exp(),
    )
    change_some(pixels, 0.3 * strength, stained)
    change_some(pixels, 0.2 * strength, shaded)
    change_some(pixels, 0.5, hazy)
    return pixels.clamp_(1e-4, 1).log_().mul_(normal(pixels, 0, 0.2 * strength).exp()).exp_()


def rephotographed(pixels: Tensor) -> Tensor:
    """Perhaps softer, sharper or grainier. As a network takes them: (view, row, column, RGB), to 255."""

    def with_coarse_colour(some: Tensor) -> Tensor:  # as a JPEG keeps it
        brightness = grey(some)
        return brightness + coarsened(some - brightness, 2)

    def grainy(some: Tensor) -> Tensor:
        return some + uniform(some, 0, 0.025) * torch.randn_like(some)

    pixels = pixels.clone()
    change_some(pixels, 0.4, lambda some: softened(some, uniform(some, -1.3, 1)))
    change_some(pixels, 0.15, lambda some: some.lerp(coarsened(some, 8), uniform(some, -0.7, 0)))
    change_some(pixels, 0.15, grainy)
    change_some(pixels, 0.4, with_coarse_colour)
    return pixels.clamp_(0, 1).mul_(255).round_().permute(0, 2, 3, 1).contiguous()
