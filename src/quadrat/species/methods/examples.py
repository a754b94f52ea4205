"""The labelled windows that a head learns from, of the same kind as those that it will score."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from quadrat.learn.folds import Labels
from quadrat.learn.precision import RANGE_PHOTOS, spread
from quadrat.messages import progress
from quadrat.run.pipeline import Pipeline
from quadrat.run.threads import read_ahead
from quadrat.species.data.plants import Plants
from quadrat.species.methods import collage
from quadrat.species.methods.tiles import PatchSquares, one_tile
from quadrat.species.methods.windows import Rows
from quadrat.species.recipe import DenseRecipe, Recipe
from quadrat.vision.engines import Runtime
from quadrat.vision.graph import FeatureRequest
from quadrat.vision.tiling import Tiles

_WINDOWS_PER_VIEW = 12
_BARE_PER_VIEW = 3
_EDGE = 0.3  # of a photo's side: how far from its centre the surroundings begin
_VIEWS_PER_SPECIES = 12  # at least, so that a rare one is seen turned and scaled
_GREEN_ENOUGH = 0.01
_LEAFY = 0.25  # the share of green from which a window surely shows a plant
_FILLS_A_TILE = 0.7  # of its side
_CLOSE_UP_FOCUS = 3  # times the recipe's, as a close-up is mostly its plant
_MOSTLY = 0.7  # of the photos


@dataclass(frozen=True)
class View:
    """The windows that show a photo's plant, or its bare ground, at one scale and turn."""

    photo: int
    label: int
    rows: Rows
    importance: NDArray[np.float64]  # of each row
    tile: Rows | None = None  # the features of the whole, if it filled a tile
    surroundings: Rows | None = None  # windows near the photo's edge, which may show anything


@dataclass(frozen=True)
class Examples:
    views: list[View]
    is_green: NDArray[np.bool_]  # of each species: whether its photos show green at all
    clarities: list[Rows]  # of the pictures that the backbone saw
    pictures: list[Tiles]  # some of them, to check a precision on


def collect(plants: Plants, recipe: Recipe, request: FeatureRequest, runtime: Runtime) -> Examples:
    if isinstance(recipe, DenseRecipe):
        return _from_collages(plants, recipe, request, runtime)
    tiler = one_tile(request.tiling.size)
    results = Pipeline([replace(request, tiling=tiler)], runtime).known(plants.photos, "Reading photos")
    views = [
        View(photo, label, result.outputs[0], np.ones(1))
        for photo, (label, result) in enumerate(zip(plants.labels, results, strict=True))
    ]
    shown = spread(np.argsort(plants.labels, kind="stable").tolist(), RANGE_PHOTOS)
    pictures = [tiler.tiles(plants.photos[photo].pixels()) for photo in shown]
    return Examples(views, _is_green(views, plants), [result.clarity for result in results], pictures)


def _is_green(views: list[View], plants: Plants) -> NDArray[np.bool_]:
    labels = np.array([view.label for view in views])
    shows_green = np.array([view.rows[:, -1].max() >= _GREEN_ENOUGH for view in views])
    return np.array([shows_green[labels == label].mean() >= _MOSTLY for label in range(len(plants.species))])


def _from_collages(
    plants: Plants, recipe: DenseRecipe, request: FeatureRequest, runtime: Runtime
) -> Examples:
    """A photo's plant is taken to be the green nearest its centre, and what has no green to be ground."""
    assert request.backbone
    rng, background = np.random.default_rng(recipe.seed), len(plants.species)
    size, patch = request.tiling.size, request.backbone.architecture.patch
    fills_a_tile = [min(photo.size) * recipe.zoom >= _FILLS_A_TILE * size for photo in plants.photos]
    are_close_ups = bool(np.mean(fills_a_tile) >= _MOSTLY)
    plant_focus = recipe.focus * (_CLOSE_UP_FOCUS if are_close_ups else 1)
    planned = list(_planned_views(plants, recipe, size // patch, patch, are_close_ups, rng))
    collages = collage.lay_out(planned, size // patch, rng)
    draw = partial(collage.draw, photos=plants.photos, size=size, patch=patch)
    # Single patches, so that a window can be centred on a plant of any size.
    pipeline = Pipeline([replace(request, readout=PatchSquares(1))], runtime)
    results = progress(
        pipeline.run_tiles(read_ahead(draw, collages)), len(collages), "Reading photos", "collage"
    )

    views, bare_views, clarities = [], [], []
    for parts, result in zip(collages, results, strict=True):
        patches = result.outputs[0].reshape(size // patch, size // patch, -1)
        for part in parts:
            photo, side = part.view.photo, part.view.side
            label = int(plants.labels[photo])
            square = patches[part.top : part.top + side, part.left : part.left + side]
            focus = math.inf if label == background else plant_focus
            rows, importance, bare, around = _chosen_windows(square, min(side, recipe.window), focus, rng)
            tile = result.outputs[1][0] if side == len(patches) else None
            views.append(View(photo, label, rows, importance, tile, None if are_close_ups else around))
            bare_views.append(View(photo, background, bare, np.ones(len(bare))))
            clarities.append(result.clarity)
    is_green = _is_green(views, plants)
    if not plants.has_background:
        views += [
            bare
            for view, bare in zip(views, bare_views, strict=True)
            if is_green[view.label] and len(bare.rows)
        ]
    return Examples(views, is_green, clarities, list(map(draw, spread(collages, RANGE_PHOTOS))))


def _planned_views(
    plants: Plants, recipe: DenseRecipe, tile: int, patch: int, are_close_ups: bool, rng: np.random.Generator
) -> Iterator[collage.View]:
    """Close-ups fill a tile in each view, and have one more at half that, as a plant in a plot would be."""
    photos_of = np.bincount(plants.labels)
    for number, (photo, label) in enumerate(zip(plants.photos, plants.labels, strict=True)):
        count = max(recipe.views, math.ceil(_VIEWS_PER_SPECIES / photos_of[label]))
        if are_close_ups:
            sides = [tile] * min(count, 8) + [max(1, tile // 2)] * max(1, count - 8)
        else:
            natural = min(photo.size) * recipe.zoom / patch
            sides = collage.varied_views(natural, count, recipe.window + 1, tile, rng)
        turns = np.resize(rng.permutation(8), len(sides))
        yield from (collage.View(number, side, int(turn)) for side, turn in zip(sides, turns, strict=True))


def _chosen_windows(
    patches: Rows, window: int, focus: float, rng: np.random.Generator
) -> tuple[Rows, NDArray[np.float64], Rows, Rows]:
    """The windows likeliest to show the plant, with their importance; some without green; and some around it.

    With an infinite `focus`, any window will do.
    """
    squares = sliding_window_view(patches, (window, window), axis=(0, 1))
    across = len(squares)
    green = squares[:, :, -1].mean(axis=(2, 3), dtype=np.float64).ravel()
    along = (np.arange(across) + 0.5) / across - 0.5
    distance = (along[:, None] ** 2 + along**2).ravel()
    focus = max(focus, 0.5 / across)  # so that a small photo gives more than its central window
    likelihood = np.exp((distance.min() - distance) / 2 / focus**2)
    if math.isfinite(focus):
        likelihood *= np.minimum(green, _LEAFY) + 1e-4
    likely = np.flatnonzero(likelihood > 0.1 * likelihood.max())
    chosen = likely[np.argsort(rng.exponential(size=len(likely)) / likelihood[likely])[:_WINDOWS_PER_VIEW]]
    bare = rng.permutation(np.setdiff1d(np.flatnonzero(green == 0), likely))[:_BARE_PER_VIEW]
    # A window that overlaps the central one shows the same plant, unless it lacks that plant's green.
    lacks_green = (green < _LEAFY) & (green.max() >= _GREEN_ENOUGH)
    is_part_of_plant = (distance < (1.5 / across) ** 2) & ~lacks_green
    around = rng.permutation(np.setdiff1d(np.flatnonzero((distance > _EDGE**2) & ~is_part_of_plant), likely))
    around = around[: np.clip(across**2 // 12, 2, 2 * _WINDOWS_PER_VIEW)]

    def rows(places: Labels) -> Rows:
        return squares[np.divmod(places, across)].mean(axis=(2, 3), dtype=np.float32).astype(np.float16)

    # A large photo shows more of its plant than a small one.
    return rows(chosen), likelihood[chosen] / likelihood[chosen].sum() * across**0.5, rows(bare), rows(around)
