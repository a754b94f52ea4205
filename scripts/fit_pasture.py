"""Fit the built-in `pasture` model: python scripts/fit_pasture.py"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

import quadrat
from quadrat.biomass.data.meters import PLATE
from quadrat.biomass.model import BiomassModel
from quadrat.io.model_folder import BUILT_IN, prefixed
from quadrat.io.photo import read_photo
from quadrat.io.recipes import Precision
from quadrat.learn.precision import int8_ranges_for, is_within
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime

CSIRO = Path(os.environ.get("QUADRAT_DATA", "../shared/data")) / "csiro"
DESCRIPTION = "95 Image2Biomass cuts from 20 dates in 2015, in four Australian states"
LICENCE = (
    "CC BY-SA 4.0, as republished copies of the data state it. Photos and cuts by CSIRO and "
    "Meat and Livestock Australia (Liao et al. 2025, arXiv 2510.22916)."
)


def main() -> None:
    runtime = Runtime.choose("cpu")
    if len(runtime.precisions()) < 3:
        raise SystemExit("Checking the model needs a processor with VNNI and bf16.")
    data = CSIRO / "train.csv"
    model = quadrat.train("biomass", data, folds=CSIRO / "folds.csv", device="cpu", precision="float32")
    by_state = quadrat.train("biomass", data, group="State", device="cpu", precision="float32").validation
    (member,) = model.members
    (reading,) = member.readings()
    assert model.held_out
    photos = [read_photo(CSIRO / name) for name in model.held_out.photos]
    calibration = int8_ranges_for(reading, photos)

    def answers(precision: Precision) -> np.ndarray:
        trial = replace(reading, precision=precision, int8_ranges=calibration)
        pipeline = Pipeline([trial], runtime)
        return np.stack([member.masses(outputs) for outputs in pipeline.all(photos)])

    exact, coarsest = answers("float32"), "float32"
    rmse = np.array([score.rmse for score in model.validation.targets.values()])
    tolerance = 0.1 * rmse / model.record.units.factors["kg_ha"]
    for precision in ("bf16", "int8"):
        gaps = answers(precision) - exact
        print(
            precision,
            "mean",
            gaps.mean(0).round(2),
            "RMS",
            np.sqrt(np.mean(gaps**2, axis=0)).round(2),
            "worst",
            abs(gaps).max(0).round(2),
            "of",
            tolerance.round(2),
        )
        if not is_within(gaps, tolerance):
            break
        coarsest = precision

    notes = [
        f"With each state left out in turn, weighted R² falls to {by_state.weighted_r2:.2f} and the RMSE of "
        f"the total is {by_state.targets['total'].rmse:.0f} kg/ha. Expect that, or worse, on a new farm.",
        "The recipe's settings were chosen on these same photos, so the scores above read a little high.",
        "It knows temperate ryegrass, clover, phalaris, fescue and lucerne swards.",
        "Its heights are from a falling plate. Heights by a ruler or another meter need cuts of your own.",
        "Dead matter is mostly hidden and poorly estimated. It is 0 in every label from Western Australia.",
    ]
    record = model.record.model_copy(
        update={
            "members": [member.record.model_copy(update={"precision": coarsest})],
            "data": model.record.data.model_copy(update={"description": DESCRIPTION, "licence": LICENCE}),
            "validation": model.validation.model_copy(
                update={"method": "four repeats of five folds, grouped by date and stratified by state"}
            ),
            "notes": notes,
            "height_columns": [PLATE],
        }
    )
    tensors = member.tensors | prefixed(f"calibration/{reading.tiling.size}", calibration)
    # No out-of-fold table: it would carry the data set's labels.
    BiomassModel(record, [tensors], None, model.runtime, field=model.field).save(
        BUILT_IN / "pasture", overwrite=True
    )


if __name__ == "__main__":
    main()
