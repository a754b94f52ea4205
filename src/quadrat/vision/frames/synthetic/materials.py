"""What frames are made of. A material paints a bar as a strip: (across, along, RGBA), from 0 to 1."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

Strip = np.ndarray


def noise(rng: Generator, shape: tuple[int, int], cells: tuple[float, float]) -> np.ndarray:
    """Smooth noise of about unit spread, with this many bumps down and across."""
    coarse = rng.standard_normal((int(cells[0]) + 2, int(cells[1]) + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_LINEAR) * 1.4


def colour(
    rng: Generator, hue: tuple[float, float], saturation: tuple[float, float], value: tuple[float, float]
) -> np.ndarray:
    """RGB, drawn from these ranges."""
    drawn = colorsys.hsv_to_rgb(rng.uniform(*hue) % 1, rng.uniform(*saturation), rng.uniform(*value))
    return np.array(drawn, np.float32)


@dataclass(frozen=True)
class Material:
    colour: np.ndarray
    width: float  # as a share of the frame's side
    roundness: float = 0.0  # 0 is flat, 1 a tube
    gloss: float = 0.0
    grain: float = 0.0  # streaks along the bar
    blotches: float = 0.0  # dirt, rust or bark
    crookedness: float = 0.0  # in widths
    stripes: np.ndarray | None = None  # the second colour of a banded pole
    ticks: bool = False  # of a rule or tape

    def strip(self, rng: Generator, across: int, along: int, slenderness: float) -> Strip:
        """The bar fills the middle third of the strip. `slenderness` is its length over its width."""
        shape = (across, along)
        place = np.linspace(-3, 3, across, dtype=np.float32)[:, None] + np.zeros(shape, np.float32)
        if self.crookedness:
            place += self.crookedness * noise(rng, (1, along), (0, rng.uniform(1, 6)))
            place *= 1 + 0.12 * noise(rng, (1, along), (0, rng.uniform(1, 25)))
        paint = np.zeros((*shape, 3), np.float32) + self.colour
        if self.stripes is not None:
            paint[:, (np.arange(along) * rng.integers(4, 16) // along) % 2 == 1] = self.stripes
        if self.ticks:
            paint *= _ticks(rng, place, slenderness)[..., None]
        light = rng.uniform(-0.6, 0.6)
        shade = 1 - self.roundness * 0.45 * np.minimum((place - light) ** 2, 1.7)
        shade *= 1 + self.grain * noise(rng, shape, (20, slenderness / 6))
        shade *= 1 + self.blotches * noise(
            rng, shape, (rng.uniform(3, 16), slenderness * rng.uniform(0.2, 4))
        )
        paint *= shade[..., None]
        paint += (self.gloss * np.exp(-8 * (place - light) ** 2))[..., None]
        paint *= 1 + 0.3 * self.blotches * np.dstack([noise(rng, shape, (3, slenderness / 3)) for _ in "rgb"])
        opacity = np.clip((1 - np.abs(place)) * across / 6 + 0.5, 0, 1)
        return np.dstack([paint.clip(0, 1), opacity])


def _ticks(rng: Generator, place: np.ndarray, slenderness: float) -> np.ndarray:
    """How much light the marks and figures of a rule leave."""
    distance = np.linspace(0, slenderness, place.shape[1]) * rng.uniform(0.8, 2)
    marks = (distance % 1 < 0.25) & (np.abs(place) > 0.55)
    figures = (distance % 1 < 0.55) & (np.abs(place) < 0.4) & (rng.random(place.shape) < 0.5)
    joints = distance % rng.uniform(10, 25) < 0.5
    return 1 - rng.uniform(0.2, 0.8) * (marks | figures | joints & (np.abs(place) < 0.7))


def _width(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def pipe(rng: Generator) -> Material:
    return Material(
        colour(rng, (0, 1), (0, 0.1), (0.7, 1.2)),
        _width(rng, 0.015, 0.08),
        roundness=rng.uniform(0.1, 0.9),
        gloss=rng.uniform(0, 0.2),
        blotches=rng.uniform(0, 0.07),
    )


def steel(rng: Generator) -> Material:
    rusty = rng.random() < 0.35
    return Material(
        colour(rng, (0.02, 0.09), (0.3, 0.7), (0.15, 0.55))
        if rusty
        else colour(rng, (0.5, 0.75), (0, 0.18), (0.05, 0.8)),
        _width(rng, 0.006, 0.045),
        roundness=rng.uniform(0, 1),
        gloss=rng.uniform(0, 0.15 if rusty else 0.5),
        blotches=rng.uniform(0, 0.2),
        crookedness=rng.choice([0, 0.5]) * rng.random(),
    )


def painted(rng: Generator) -> Material:
    hue = (-0.1, 0.17) if rng.random() < 0.65 else (0.3, 0.95)
    white = rng.random() < 0.2
    return Material(
        colour(rng, hue, (0, 0.1) if white else (0.5, 1), (0.55, 1)),
        _width(rng, 0.005, 0.05),
        roundness=rng.uniform(0, 0.8),
        gloss=rng.uniform(0, 0.3),
        blotches=rng.uniform(0, 0.12),
        crookedness=rng.choice([0, 0.4]) * rng.random(),
        stripes=colour(rng, (0, 1), (0, 0.1), (0.8, 1) if not white else (0, 0.2))
        if rng.random() < 0.15
        else None,
    )


def wood(rng: Generator) -> Material:
    return Material(
        colour(rng, (0.05, 0.15), (0.1, 0.65), (0.35, 1)),
        _width(rng, 0.018, 0.11),
        roundness=rng.uniform(0, 0.3),
        grain=rng.uniform(0.01, 0.13),
        blotches=rng.uniform(0, 0.08),
    )


def stick(rng: Generator) -> Material:
    return Material(
        colour(rng, (0, 0.13), (0.08, 0.45), (0.35, 1.05)),
        _width(rng, 0.012, 0.06),
        roundness=rng.uniform(0.4, 1),
        grain=rng.uniform(0, 0.15),
        blotches=rng.uniform(0.06, 0.28),
        crookedness=rng.uniform(0.15, 0.7),
    )


def rule(rng: Generator) -> Material:
    saturation = (0.6, 1) if rng.random() < 0.6 else (0, 0.35)
    return Material(
        colour(rng, (0.1, 0.17), saturation, (0.7, 1.05)),
        _width(rng, 0.015, 0.05),
        blotches=rng.uniform(0, 0.04),
        ticks=True,
    )


def plain(rng: Generator) -> Material:
    """One flat colour, as an outline that a program drew."""
    saturation = (0, 0.15) if rng.random() < 0.5 else (0.2, 1)
    return Material(colour(rng, (-0.45, 0.18), saturation, (0.05, 1)), _width(rng, 0.005, 0.06))


MATERIALS: dict[str, Callable[[Generator], Material]] = {
    material.__name__: material for material in (pipe, steel, painted, wood, stick, rule, plain)
}
