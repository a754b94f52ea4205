"""For photos of unknown scale: a ridge that has seen the training photos from nearer and further away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from quadrat.biomass.data.cuts import Cuts
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array
from quadrat.biomass.methods.linear import Affine, average_in_grams
from quadrat.biomass.methods.member import Member
from quadrat.biomass.methods.ridge import fit_head
from quadrat.biomass.recipe import RidgeRecipe
from quadrat.biomass.validation import folds_in_turn
from quadrat.learn.folds import Folds
from quadrat.messages import progress
from quadrat.run.pipeline import Pipeline
from quadrat.run.threads import read_ahead
from quadrat.vision.engines import Runtime
from quadrat.vision.tiling import Tiles

# A photo of unknown scale is tiled as if its long side showed this much: a phone at about 75 cm.
ASSUMED_GROUND_CM = 100.0
# Standard deviations, as shares of the mass: without such a ridge, and the least that one is credited with.
PLAIN_SCALE_ERROR, _LEAST_SCALE_ERROR = 0.3, 0.15


@dataclass(frozen=True)
class RoughHead:
    slope: Array
    intercept: Array
    scale_error: Array  # how far its totals lie from those at the right scale, as a share of them

    def __call__(self, pooled: Array) -> Masses:
        """From a row of pooled features for each photo."""
        return average_in_grams(
            [("sqrt", Affine(self.slope, self.intercept))], pooled.reshape(len(pooled), -1)
        )


def zoomed(image: Image.Image, zoom: float) -> Image.Image:
    """The middle of the photo, or with a `zoom` over 1 the photo amid its mirror images."""
    width, height = image.size
    across, down = round(width * (zoom - 1) / 2), round(height * (zoom - 1) / 2)
    if zoom <= 1:
        return image.crop((-across, -down, width + across, height + down))
    return Image.fromarray(np.pad(np.asarray(image), [(down, down), (across, across), (0, 0)], "symmetric"))


def fit_rough_head(
    cuts: Cuts, folds: Folds, member: Member, pooled: Array, held_out: Masses, runtime: Runtime
) -> RoughHead | None:
    """`pooled` are the features of the cuts' own photos, and `held_out` the estimates from those."""
    recipe = member.record.recipe
    if not (isinstance(recipe, RidgeRecipe) and recipe.zooms and recipe.zoomed_views):
        return None
    views = list(_views(cuts, recipe))
    tiling = member.record.preprocessing[0]

    def tiles(view: tuple[int, float]) -> Tiles:
        photo = cuts.photos[view[0]]
        return tiling.tiles(zoomed(photo.pixels(tiling.reduction(photo.size)), view[1]))

    results = Pipeline([member.embedding_request()], runtime).run_tiles(read_ahead(tiles, views))
    of_views = [result.outputs[0] for result in progress(results, len(views), "Reading zoomed views")]
    features = np.concatenate([pooled, of_views], dtype=np.float64).reshape(len(pooled) + len(views), -1)
    cut_of = np.array([*range(len(pooled)), *(cut for cut, _ in views)])
    is_zoomed = np.arange(len(cut_of)) >= len(pooled)

    def fit(rows: np.ndarray) -> Affine:
        masses, groups = cuts.masses[cut_of[rows]], folds.groups[cut_of[rows]]
        # A cut's views must be left out together, even where the cuts have no groups.
        groups = groups if len(set(groups)) > 2 else cut_of[rows]
        return fit_head(features[rows], masses, groups, "sqrt", recipe.alphas)

    totals = np.empty(len(cut_of))
    for split, scored in folds_in_turn(folds.splits):
        if split == 0:
            rows = scored[cut_of]
            totals[rows] = average_in_grams([("sqrt", fit(~rows))], features[rows])[:, -1]
    at_right_scale = held_out[0, cut_of[is_zoomed], -1]
    error = np.linalg.norm(totals[is_zoomed] - at_right_scale) / (np.linalg.norm(at_right_scale) + 1e-9)
    head = fit(np.ones(len(cut_of), bool))
    return RoughHead(
        head.slope.astype(np.float32), head.intercept, np.array(max(float(error), _LEAST_SCALE_ERROR))
    )


def _views(cuts: Cuts, recipe: RidgeRecipe) -> Iterator[tuple[int, float]]:
    """Cuts and their zooms. Each zoom gets cuts from the lightest to the heaviest."""
    by_mass = np.argsort(cuts.masses[:, -1], kind="stable")
    each = min(len(by_mass), max(1, recipe.zoomed_views // len(recipe.zooms)))
    for number, zoom in enumerate(recipe.zooms):
        places = (np.arange(each) + (number + 0.5) / len(recipe.zooms)) * len(by_mass) / each
        yield from ((int(cut), zoom) for cut in by_mass[places.astype(int)])
