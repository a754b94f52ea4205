"""The labelled windows that a head learns from, of the same kind as those that it will score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quadrat.learn.folds import Labels
from quadrat.messages import progress
from quadrat.run.pipeline import Pipeline, read_ahead
from quadrat.species.data.plants import Plants
from quadrat.species.methods import collage
from quadrat.species.methods.head import Rows
from quadrat.species.methods.tiles import Sheet, one_tile
from quadrat.species.recipe import DenseRecipe, Recipe
from quadrat.vision.engines import Runtime
from quadrat.vision.graph import FeatureRequest

_WINDOWS_PER_VIEW = 12
_BARE_PER_VIEW = 3
_GREEN_ENOUGH = 0.01


@dataclass(frozen=True)
class Examples:
    rows: Rows
    labels: Labels
    importance: NDArray[np.float64]
    photos: Labels  # that each comes from
    views: Labels  # of those photos
    green: NDArray[np.bool_]  # of each species: whether its photos show green at all
    clarities: list[Rows]  # of the pictures that the backbone saw


def collect(plants: Plants, recipe: Recipe, request: FeatureRequest, runtime: Runtime) -> Examples:
    if isinstance(recipe, DenseRecipe):
        return _from_collages(plants, recipe, request, runtime)
    single = Pipeline([replace(request, tiling=one_tile(request.tiling.size))], runtime)
    results = single.known(plants.photos, "Reading photos")
    rows = np.concatenate([result.outputs[0] for result in results])
    photos = np.arange(len(rows))
    green = _mostly_green(rows[:, -1], plants.labels, len(plants.species))
    return Examples(
        rows, plants.labels, np.ones(len(rows)), photos, photos, green, [result.clarity for result in results]
    )


def _mostly_green(shares: Rows, labels: Labels, species: int) -> NDArray[np.bool_]:
    return np.array([np.mean(shares[labels == label] >= _GREEN_ENOUGH) >= 0.7 for label in range(species)])


def _views(
    plants: Plants, recipe: DenseRecipe, request: FeatureRequest, runtime: Runtime
) -> Iterator[tuple[int, Rows, Rows]]:
    """Each pasted photo's number, its windows as (row, column, channel), and its collage's clarity."""
    sheet = request.tiling
    assert isinstance(sheet, Sheet)
    collages = collage.lay_out(plants.photos, sheet, recipe.views, recipe.seed)
    tiles = read_ahead(lambda pasted: collage.draw(pasted, plants.photos, sheet), collages)
    results = progress(
        Pipeline([request], runtime).run_tiles(tiles), len(collages), "Reading photos", "collage"
    )
    for pasted, result in zip(collages, results, strict=True):
        windows = result.outputs[0].reshape(sheet.windows, sheet.windows, -1)
        for part in pasted:
            yield (
                part.photo,
                windows[part.top : part.top + part.side, part.left : part.left + part.side],
                result.clarity,
            )


def _from_collages(
    plants: Plants, recipe: DenseRecipe, request: FeatureRequest, runtime: Runtime
) -> Examples:
    """A photo's plant is taken to be the green nearest its centre, and what has no green to be ground."""
    rng, background = np.random.default_rng(recipe.seed), len(plants.species)
    found: list[tuple[int, Rows, NDArray[np.float64], Rows]] = []
    clarities = []
    for photo, windows, clarity in _views(plants, recipe, request, runtime):
        clarities.append(clarity)
        along = (np.arange(len(windows)) + 0.5) / len(windows) - 0.5
        distance = (along[:, None] ** 2 + along**2).ravel()
        rows = windows.reshape(len(distance), -1)
        green = rows[:, -1].astype(np.float64)
        if plants.labels[photo] == background:
            importance = rng.uniform(0.99, 1, len(rows))
        else:
            importance = np.exp((distance.min() - distance) / 2 / recipe.focus**2) * (
                np.minimum(green, 0.25) + 1e-4
            )
        chosen = np.argsort(-importance, kind="stable")[:_WINDOWS_PER_VIEW]
        chosen = chosen[importance[chosen] > 0.1 * importance.max()]
        bare = rng.permutation(np.setdiff1d(np.flatnonzero(green == 0), chosen))[:_BARE_PER_VIEW]
        # A large photo shows more of its plant than a small one.
        found.append(
            (
                photo,
                rows[chosen],
                importance[chosen] / importance[chosen].sum() * len(rows) ** 0.25,
                rows[bare],
            )
        )

    of_views = plants.labels[[photo for photo, *_ in found]]
    is_green = _mostly_green(np.array([rows[:, -1].max() for _, rows, *_ in found]), of_views, background)
    parts = []
    for view, ((photo, rows, importance, bare), label) in enumerate(zip(found, of_views, strict=True)):
        parts.append((rows, label, importance, photo, view))
        if not plants.has_background and is_green[label] and len(bare):
            parts.append((bare, background, np.ones(len(bare)), photo, len(found) + view))
    sizes = [len(part[0]) for part in parts]
    labels, photos, views = (np.repeat([part[place] for part in parts], sizes) for place in (1, 3, 4))
    rows, importance = (np.concatenate([part[place] for part in parts]) for place in (0, 2))
    return Examples(rows, labels, importance, photos, views, is_green, clarities)
