"""Judging a model on its held-out training photos, and setting its thresholds by them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.learn.folds import Folds, Labels
from quadrat.species.data.plants import Plants
from quadrat.species.methods.windows import Array
from quadrat.species.metrics import score
from quadrat.species.priors.selection import (
    SHRINKAGE_PHOTOS,
    UNTUNED,
    Thresholds,
    compose_plots,
    select,
    tune,
)
from quadrat.species.recipe import Recipe
from quadrat.species.record import Validation


@dataclass(frozen=True)
class HeldOut:
    """Arrays have a row for each view of a photo, scored by a head that never saw the photo."""

    scores: Array  # of each species' best window
    labels: Labels
    photos: Labels

    def only(self, kept: NDArray[np.bool_]) -> HeldOut:
        return HeldOut(self.scores[kept], self.labels[kept], self.photos[kept])

    @property
    def photos_of_species(self) -> Labels:
        species = self.scores.shape[1]
        return np.array([len(np.unique(self.photos[self.labels == label])) for label in range(species)])


def plot_thresholds(held_out: HeldOut, seed: int) -> Thresholds:
    """For plots, which give a species many chances to be seen, rightly or wrongly."""
    plots, truth = compose_plots(held_out.scores, held_out.labels, seed)
    # A plant's photo may show other species too, which then look like mistakes. So each threshold stays
    # at least halfway to the common one.
    return _tuned(plots, truth, held_out.photos_of_species.clip(max=SHRINKAGE_PHOTOS))


def close_up_thresholds(held_out: HeldOut) -> Thresholds:
    """For photos like the training ones."""
    truth = held_out.labels[:, None] == np.arange(held_out.scores.shape[1])
    return _tuned(held_out.scores, truth, held_out.photos_of_species)


def _tuned(scores: Array, truth: NDArray[np.bool_], evidence: Labels) -> Thresholds:
    """A species that was never held out is listed wherever it is likelier than not."""
    untuned = np.full(len(evidence), UNTUNED)
    if not evidence.any():
        return untuned
    tuned = tune(scores, truth, np.zeros(len(scores), np.int64), evidence, untuned)
    return np.where(evidence > 0, tuned, untuned)


def out_of_fold_table(held_out: HeldOut, plants: Plants, folds: Labels) -> pd.DataFrame:
    """Each held-out plant's likeliest species, over its views."""
    shown = held_out.only(held_out.labels < len(plants.species))
    means = pd.DataFrame(shown.scores, columns=plants.species).groupby(shown.photos).mean()
    return pd.DataFrame(
        {
            "photo": [plants.entries[photo].name for photo in means.index],
            "fold": folds[means.index],
            "species": means.idxmax(axis="columns").to_numpy(),
            "score": means.max(axis="columns").to_numpy(float).round(4),
            "input_species": [plants.species[label] for label in plants.labels[means.index]],
        }
    )


def validation_of(
    held_out: HeldOut,
    predictions: pd.DataFrame,
    thresholds: Thresholds,
    plants: Plants,
    folds: Folds,
    recipe: Recipe,
) -> Validation:
    """`predictions` are the `out_of_fold_table`, so that the headline and the chart agree."""
    plots, truth = compose_plots(held_out.scores, held_out.labels, recipe.seed)
    listed = select(plots, thresholds, recipe.most_species)
    scores = score(truth, listed, plots, plants.species, np.zeros(len(plots), np.int64), "one group")
    return Validation(
        **dict(scores),
        method=f"plots composed from held-out photos ({folds.method}), which also set the thresholds",
        optimistic=True,
        accuracy=float(np.mean(predictions["species"] == predictions["input_species"])),
    )
