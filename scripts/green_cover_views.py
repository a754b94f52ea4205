"""Synthetic fields for `green-cover`, made of its photos: other plants on other soil, from any height.

A batch of scenes is (view, channel, row, column): red, green, blue, the share of plant, and its weight.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from quadrat.cover.methods.small.gallery import Gallery
from quadrat.cover.methods.small.variety import (
    change_some,
    coarsened,
    colour,
    distances,
    grey,
    noise,
    normal,
    patches,
    recoloured,
    relief,
    softened,
    uniform,
)

RGB, PLANT, WEIGHT = slice(0, 3), slice(3, 4), slice(4, 5)


class Use(NamedTuple):
    views: float  # in proportion to the other sets'
    least_scale: float  # any smaller, and it is a pattern of mirror images
    cut_outs: float = 0  # how often its plants are laid on other ground
    has_bare_soil: bool = False  # straw that is stained green would look like grass
    has_rough_edges: bool = False


USES = {
    "wheat": Use(32, 1 / 6, cut_outs=6, has_bare_soil=True),
    "soy": Use(13, 1 / 20, cut_outs=1, has_rough_edges=True),
    "peanut": Use(12, 1 / 24, cut_outs=1.5, has_bare_soil=True, has_rough_edges=True),
    "maize": Use(7, 1 / 6, has_bare_soil=True),
    "csiro": Use(12, 1 / 10),
    "dock": Use(4, 1 / 16),
    "deepweeds": Use(8, 1 / 2, cut_outs=1),  # grey leaves, once shrunken, look just like grey soil
    "seedlings": Use(5, 1 / 6, cut_outs=2, has_bare_soil=True),
}


class Fields:
    def __init__(self, sets: dict[str, list], device: torch.device, side: int) -> None:
        """Each set is a list of pixels with their shares of plant. `side` is a view's, in pixels."""
        pictures = [picture for pictures in sets.values() for picture in pictures]
        self.gallery, self.side = Gallery(pictures, device, shares=True), side
        sizes = [len(pictures) for pictures in sets.values()]
        owners = np.repeat(np.arange(len(sets)), sizes)
        cover = np.array([plant[::4, ::4].mean() / 255 for _, plant in pictures])
        uses = Use(*np.array([USES[name] for name in sets], float)[owners].T)

        def on_device(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        def cumulative(chances: np.ndarray) -> Tensor:
            return on_device(chances.cumsum() / chances.sum())

        interest = np.sqrt(cover + 0.03)  # a picture of bare ground teaches less
        interest /= np.bincount(owners, interest)[owners]
        self.uses = Use(*map(on_device, uses))
        self.any = cumulative(uses.views * interest)
        self.cut_outs = cumulative(uses.cut_outs * interest)
        self.bare = cumulative(uses.views * interest * np.exp(-30 * cover))
        self.dense = cumulative(uses.views * interest * cover**6)

    def scenes(self, count: int, oddity: float) -> Tensor:
        """At an `oddity` of 1, four in ten are seen from high up, and half are in other colours."""

        def overgrown(some: Tensor) -> Tensor:
            return _overgrown(some, self._drawn(self.cut_outs, len(some), far=0.1 * oddity))

        scenes = self._drawn(self.any, count, far=0.3 * oddity, algae=0.4 * oddity)
        change_some(scenes, 0.25, overgrown)
        change_some(scenes, 0.12 * oddity, lambda some: self.rows(len(some)))
        change_some(scenes, 0.5 * oddity, _tinted_apart)
        change_some(scenes, 0.06 * oddity, _with_a_bar)
        return scenes

    def rows(self, count: int) -> Tensor:
        """No set shows a whole field, so: rows or patches of one photo's plants on another's soil."""
        soil, plants = (self._drawn(chances, count, far=0.85) for chances in (self.bare, self.dense))
        return _laid(_smoothed(soil), plants, patches(soil))

    def _drawn(self, cumulative: Tensor, count: int, far: float, algae: float = 0) -> Tensor:
        which, kind, height, stain = torch.rand(4, count, device=cumulative.device)
        pictures = torch.searchsorted(cumulative, which).clamp(max=len(cumulative) - 1)
        near = 2 ** (0.55 * torch.randn_like(height)).clamp(-1.2, 1.4)
        scales = torch.where(kind < far, 0.5 * (2 * self.uses.least_scale[pictures]) ** height, near)
        centres = 0.15 + 0.7 * torch.rand(count, 2, device=cumulative.device)
        pixels, plant = self.gallery.views(pictures, centres, scales, self.side)
        plant, is_near = plant[:, None], scales > 0.4

        # A polygon or a thick brush strays over a plant's edge, and takes in the gaps between its leaves.
        nearby = coarsened(plant, 4)
        edges = (6 * nearby * (1 - nearby)).clamp(max=1)
        gaps = plant * ((pixels * colour(pixels, -1, 2, -1)).sum(1, keepdim=True) < 0.04)
        doubt = 0.7 * self.uses.has_rough_edges[pictures] * is_near
        weight = 1 - doubt[:, None, None, None] * edges.maximum(gaps)
        if algae:
            strength = self.uses.has_bare_soil[pictures] * (scales > 0.25) * (stain < algae)
            pixels = _with_algae(pixels, strength[:, None, None, None] * (1 - plant))
        return torch.cat([pixels, plant, weight], 1)


def _with_algae(pixels: Tensor, soil: Tensor) -> Tensor:
    """Cloddy too, as a phone shows it: that is most easily taken for a sward seen from higher up."""
    brightness = grey(pixels) + 0.02
    clods = (softened(brightness, -1).clamp(min=0.01) / coarsened(brightness, 32)) ** uniform(pixels, 0, 1.2)
    pixels = (pixels * (1 + soil * (clods - 1))).clamp(max=1)
    greens = grey(pixels) * (uniform(pixels, 0.2, 1.3) * colour(pixels, -0.12, 0.08, -0.25)).exp()
    greens *= (normal(pixels, -0.1, 0.15) + normal(pixels, 0, 1, 3) * colour(pixels, 0.05, 0, 0.1)).exp()
    growth = 0.5 * relief(pixels) + 0.4 * noise(pixels, pixels.shape[-1] // 4) + uniform(pixels, 0, 1)
    return pixels.lerp(greens, soil * growth.clamp(0, 1))


def _laid(below: Tensor, above: Tensor, opacity: Tensor) -> Tensor:
    """What is laid on top darkens the gaps in it, and may cast a shadow."""
    gloom = (1.5 * coarsened(opacity, 8)).clamp(max=1) * uniform(below, -0.4, 0.8).clamp(min=0)
    shadow = opacity.roll((3, 4), (2, 3)) * uniform(below, -0.7, 0.7).clamp(min=0)
    below[:, RGB] *= (1 - gloom) * (1 - shadow)
    return below.lerp(above, opacity)


def _overgrown(below: Tensor, above: Tensor) -> Tensor:
    """A leaf's edge brings a little of its own soil along, but that makes no gap in the leaves below."""
    scenes = _laid(below, above, (1.6 * above[:, PLANT] - 0.1).clamp(0, 1))
    scenes[:, PLANT] = scenes[:, PLANT].maximum(below[:, PLANT])
    return scenes


def _smoothed(scenes: Tensor) -> Tensor:
    """From high up, soil has little texture, and dry soil is pale."""
    pixels = (scenes[:, RGB] * uniform(scenes, 0.9, 1.6)).clamp(max=1)
    scenes[:, RGB] = pixels.lerp(pixels.mean((2, 3), keepdim=True), uniform(pixels, 0, 0.7))
    return scenes


def _tinted_apart(scenes: Tensor) -> Tensor:
    """Another crop, on another soil."""
    pixels = scenes[:, RGB].contiguous()

    def tinted(hue_spread: float) -> Tensor:
        saturations, gains = normal(pixels, -0.05, 0.3).exp(), normal(pixels, 0, 0.22).exp()
        return recoloured(pixels, saturations, normal(pixels, 0, hue_spread), gains)

    scenes[:, RGB] = tinted(0.1).lerp(tinted(0.25), scenes[:, PLANT])
    return scenes


def _with_a_bar(scenes: Tensor) -> Tensor:
    """A frame, tape or label, of any colour but green."""
    away = distances(scenes, uniform(scenes, 0, 2 * math.pi)) - uniform(scenes, 0, scenes.shape[-1] / 2)
    opacity = (2 ** uniform(scenes, 1, 4.5) - away.abs()).clamp(0, 1)
    red, green, blue = (uniform(scenes, 0, 1) for _ in range(3))
    paint = [red, green.minimum(red.maximum(blue)), blue]
    bar = torch.cat([*paint, torch.zeros_like(red), torch.ones_like(red)], 1)
    return scenes.lerp(bar, opacity)
