"""Training on a frozen backbone: take the features once, then fit a head per fold and one on all cuts."""

from dataclasses import replace

import numpy as np

from quadrat.biomass.data.cuts import Cuts
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array
from quadrat.biomass.methods.linear import Heads, LinearMember, average_in_grams, head_tensors
from quadrat.biomass.methods.member import Fitted, MemberRecord
from quadrat.biomass.methods.ridge import fit_ridge
from quadrat.biomass.recipe import RidgeRecipe, StackedRecipe
from quadrat.biomass.validation import folds_in_turn
from quadrat.learn.folds import Folds, Labels
from quadrat.learn.memory import check_inference_fits
from quadrat.run.pipeline import Pipeline
from quadrat.vision.backbone_spec import resolve_backbone
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.tiling import Tiling


def train_frozen(cuts: Cuts, folds: Folds, recipe: RidgeRecipe | StackedRecipe, runtime: Runtime) -> Fitted:
    backbone = resolve_backbone(recipe.backbone, lambda shape: check_inference_fits(shape, runtime))
    sizes = dict.fromkeys(backbone.architecture.tile_size(size) for size in recipe.sizes)
    tilings = [
        Tiling(
            rows=recipe.rows,
            columns=recipe.columns,
            size=size,
            shape=cuts.shape,
            any_way_up=True,
            opposed=True,
        )
        for size in sizes
    ]
    # Never in integers: the head would learn their rounding errors.
    precision = finest(recipe.precision, "bf16")
    record = MemberRecord(recipe=recipe, backbone=backbone, preprocessing=tilings, precision=precision)
    member = LinearMember(record, cuts.targets, {})
    outputs = Pipeline(member.requests(), runtime).all(cuts.photos, "Reading photos")
    views = np.stack([member.views(photo) for photo in outputs])

    held_out = np.empty((len(folds.splits), *cuts.masses.shape))
    for split, scored in folds_in_turn(folds.splits):
        heads = _fit(views[~scored], cuts.masses[~scored], folds.groups[~scored], recipe)
        held_out[split, scored] = average_in_grams(heads, views[scored].reshape(scored.sum(), -1))
    fitted = replace(member, tensors=head_tensors(_fit(views, cuts.masses, folds.groups, recipe)))
    return Fitted([fitted], member.reconcile(held_out))


def _fit(views: Array, masses: Masses, groups: Labels, recipe: RidgeRecipe | StackedRecipe) -> Heads:
    if isinstance(recipe, RidgeRecipe):
        return fit_ridge(views, masses, groups, recipe)
    from quadrat.biomass.methods.stacked import fit_stacked  # scikit-learn is slow to import

    return fit_stacked(views, masses, groups, recipe)
