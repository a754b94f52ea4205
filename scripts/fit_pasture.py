"""Fit the built-in `pasture` model: python scripts/fit_pasture.py [--rough-only] [-o FOLDER]"""

import os
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np

import quadrat
from quadrat import BiomassModel
from quadrat.biomass.data.readings import PLATE
from quadrat.biomass.methods.member import int8_prefix
from quadrat.io.models.model_folder import BUILT_IN, Tensors, prefixed
from quadrat.io.models.recipes import Precision
from quadrat.io.photos.photo import read_photo
from quadrat.learn.precision import int8_ranges_for, is_within
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime

CSIRO = Path(os.environ.get("QUADRAT_DATA", "../shared/data")) / "csiro"
DESCRIPTION = "95 Image2Biomass cuts from 20 dates in 2015, in four Australian states"
LICENCE = (
    "CC BY-SA 4.0, as republished copies of the data state it. Photos and cuts by CSIRO and "
    "Meat and Livestock Australia (Liao et al. 2025, arXiv 2510.22916)."
)
METHOD = "four repeats of five folds, grouped by date and stratified by state"
EVERY_ZOOM = {"zooms": [0.4, 0.6, 0.8, 1.4, 2.0], "zoomed_views": 5 * 95}


def train(**options) -> BiomassModel:
    return quadrat.train("biomass", CSIRO / "train.csv", cropped=True, device="cpu", **options)


def coarsest_precision(model: BiomassModel) -> tuple[Precision, Tensors]:
    """The coarsest that keeps the answers for all the photos, and the int8 ranges of the check."""
    runtime = Runtime.choose("cpu")
    if len(runtime.precisions()) < 3:
        raise SystemExit("Checking the model needs a processor with VNNI and bf16.")
    (request,) = model.members[0].requests()
    photos = [read_photo(CSIRO / name) for name in model.held_out.photos]
    ranges = int8_ranges_for(request, photos)

    def answers(precision: Precision) -> np.ndarray:
        pipeline = Pipeline([replace(request, precision=precision, int8_ranges=ranges)], runtime)
        return np.stack([model.estimator.masses(outputs) for outputs in pipeline.all(photos)])

    exact, coarsest = answers("float32"), "float32"
    rmse = np.array([score.rmse for score in model.validation.targets.values()])
    tolerance = 0.1 * rmse / model.record.units.to_reported
    for precision in ("bf16", "int8"):
        gaps = answers(precision) - exact
        rms = np.sqrt(np.mean(gaps**2, axis=0))
        print(f"{precision}: RMS gaps of {rms.round(2)} g, with a tolerance of {tolerance.round(2)}")
        if not is_within(gaps, tolerance):
            break
        coarsest = precision
    return coarsest, ranges


def fit_at_known_scale() -> BiomassModel:
    exact = {"precision": "float32", "set": {"zoomed_views": 0}}
    model, by_state = train(folds=CSIRO / "folds.csv", **exact), train(group="State", **exact).validation
    precision, ranges = coarsest_precision(model)
    notes = [
        f"With each state left out in turn, weighted R² falls to {by_state.weighted_r2:.2f} and the RMSE of "
        f"the total is {by_state.targets['total'].rmse:.0f} kg/ha. Expect that, or worse, on a new farm.",
        "The recipe's settings were chosen on these same photos, so the scores above read a little high.",
        "It knows temperate ryegrass, clover, phalaris, fescue and lucerne swards.",
        "Its heights are from a falling plate. Heights by a ruler or another meter need cuts of your own.",
        "Dead matter is mostly hidden and poorly estimated. It is 0 in every label from Western Australia.",
    ]
    (member,) = model.members
    changes = {
        "members": [member.record.model_copy(update={"precision": precision})],
        "data": model.data.model_copy(update={"description": DESCRIPTION, "licence": LICENCE}),
        "validation": model.validation.model_copy(update={"method": METHOD}),
        "notes": notes,
        "height_columns": [PLATE],
    }
    tensors = member.tensors | prefixed(int8_prefix(member.record.preprocessing[0].size), ranges)
    # No out-of-fold table: it would carry the data set's labels.
    return replace(model, record=model.record.model_copy(update=changes), tensors=[tensors], out_of_fold=None)


def with_rough_head(model: BiomassModel) -> BiomassModel:
    """The ridge for unknown scales. Its many views are read in bf16, which is ample for it."""
    rough = train(folds=CSIRO / "folds.csv", set=EVERY_ZOOM | {"precision": "bf16"}).corrections.rough
    (member,) = model.record.members
    member = member.model_copy(update={"recipe": member.recipe.model_copy(update=EVERY_ZOOM)})
    record = model.record.model_copy(update={"members": [member]})
    return replace(model, record=record, corrections=replace(model.corrections, rough=rough))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rough-only", action="store_true", help="keep the answers at known scales")
    parser.add_argument("-o", "--output", default=BUILT_IN / "pasture")
    arguments = parser.parse_args()
    model = quadrat.load("pasture") if arguments.rough_only else fit_at_known_scale()
    with_rough_head(model).save(arguments.output, overwrite=True)


if __name__ == "__main__":
    main()
