"""Species lists on real photos: F1 at home, false lists elsewhere, and seams.

python benchmarks species_accuracy soy|deepweeds [--development]

Settings are chosen with --development, which scores soy on the frames of its training videos.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from common import DATA, print_machine, print_table
from PIL import Image
from safetensors.numpy import load_file

import quadrat
from quadrat.learn.precision import spread
from quadrat.species.bank import FILE
from quadrat.species.methods.likeness import Likeness

WEEDS = ["Amaranthus viridis", "Cynodon dactylon"]
TRAINING = {"soy": "soy/plants", "deepweeds": "deepweeds/train"}
ELSEWHERE = {  # photos, and how many of them
    "wheat": ("wheat/images/*.jpg", 20),
    "peanut": ("peanut/images/*.jpg", 10),
    "dock": ("dock/images/**/*.jpg", 6),
    "csiro": ("csiro/train/*.jpg", 6),
    "maize": ("maize/images/**/*.jpg", 6),
    "soy": ("soy/images/20230110*.jpg", 15),
    "deepweeds": ("deepweeds/test/*.jpg", 30),
    "seedlings": ("seedlings/test/*/*.jpg", 20),
    "dubai": ("dubai/images/*.jpg", 3),
    "plantclef": ("plantclef/quadrats/*.jpg", 2),
}


def truth_at(home: str) -> pd.DataFrame:
    folder = DATA / home
    if "--development" in sys.argv:
        names = pd.read_csv(folder / "classes.csv", index_col="id")["name"].drop(0)
        truth = pd.read_csv(folder / "train.csv")
        lists = [names[names.index.isin(np.unique(Image.open(folder / mask)))] for mask in truth.pop("mask")]
        truth = truth.rename(columns={"group": "transect"}).assign(species=list(map(";".join, lists)))
    else:
        truth = pd.read_csv(folder / {"soy": "plots.csv", "deepweeds": "test.csv"}[home])
    return truth.assign(photo=[folder / photo for photo in truth["photo"]])


def accuracy(model: quadrat.SpeciesModel, home: str) -> None:
    truth, rows = truth_at(home), []
    for name, settings in {"as trained": {}, "never unknown": {"least_likeness": -1.0}}.items():
        scores = quadrat.evaluate(truth, model.with_settings(settings))
        judged = [scores["species"][name] for name in (WEEDS if home == "soy" else model.species_names)]
        means = [np.mean([species[key] for species in judged]) for key in ("f1", "average_precision")]
        rows.append([name, *(f"{value:.3f}" for value in (*means, scores["f1"]))])
    print_table(
        [f"{home}, in {model.record.precision}", "weeds' mean F1", "their mean AP", "official F1"], rows
    )


def without_source(model: quadrat.SpeciesModel, source: str) -> quadrat.SpeciesModel:
    likeness, kernel = model.weights.likeness, model.weights.likeness.kernel
    of_source = kernel.units(load_file(FILE)[f"{model.record.backbone.sha256}/{source}"])
    kept = likeness.is_ours | ((kernel.examples.astype(np.float32) @ of_source.T).max(axis=1) < 0.999)
    refitted = Likeness.fit(replace(kernel, examples=kernel.examples[kept]), likeness.is_ours[kept])
    return model.reweighted(likeness=replace(refitted, tuned_limit=likeness.tuned_limit))


def false_lists(model: quadrat.SpeciesModel, home: str) -> None:
    """A folder that is in the bank also meets the model without its part of the bank."""
    in_bank, rows = {name.rpartition("/")[2] for name in load_file(FILE)}, []
    for source, (pattern, count) in ELSEWHERE.items():
        if source == home:
            continue
        photos = spread(sorted(DATA.glob(pattern)), count)
        fair = without_source(model, source) if source in in_bank else model
        counts = [
            candidate.predict(photos).dropna(subset="species").query("status == 'ok'")["photo"].nunique()
            for candidate in (model.with_settings({"least_likeness": -1.0}), fair, model)
        ]
        rows.append([source, len(photos), *counts])
    rows.append(["all", *np.sum([row[1:] for row in rows], axis=0)])
    print_table(
        ["false lists marked ok", "photos", "never unknown", "its part of the bank left out", "as trained"],
        rows,
    )


def seams(model: quadrat.SpeciesModel) -> None:
    """How far the logits of neighbouring windows differ, and what a quarter turn does."""
    photos, rng = spread(sorted(DATA.glob(ELSEWHERE["soy"][0])), 12), np.random.default_rng(0)
    # Cropped at random, so that no row of plants follows the border. They are two tiles wide.
    corners = rng.integers(0, 100, (len(photos), 2))
    crops = [
        np.asarray(Image.open(photo))[y:, x:][:540, :540]
        for photo, (x, y) in zip(photos, corners, strict=True)
    ]
    rows = []
    for overlap in (0, model.recipe.overlap):
        candidate, steps = model.with_settings({"overlap": overlap}), []
        for result in candidate.pipeline.run_tiles(
            candidate.tiler.tiles(Image.fromarray(crop)) for crop in crops
        ):
            logits = model.weights.heads[0].logits(
                candidate.tiler.joined(result.outputs, (540, 540)).features
            )
            side = round(len(logits) ** 0.5)
            lattice = logits.reshape(side, side, -1)
            steps += [np.abs(np.diff(lattice, axis=axis)).mean(axis=(1 - axis, 2)) for axis in (0, 1)]
        by_line = np.mean(steps, axis=0)
        border = len(by_line) // 2 + np.arange(-1, 2)
        others = np.delete(by_line, border)
        rows.append([overlap, f"{by_line[border].max():.2f}", f"{others.min():.2f} to {others.max():.2f}"])
    print_table(["overlap", "worst line at the border", "the other lines"], rows)
    upright, turned = (
        model.predict(pictures).set_index(["photo", "species"])["tiles_percent"]
        for pictures in (crops[:5], list(map(np.rot90, crops[:5])))
    )
    print(
        f"A quarter turn moves tiles_percent by at most {upright.sub(turned, fill_value=0).abs().max():.2f}."
    )


if __name__ == "__main__":
    print_machine()
    place = sys.argv[1]
    trained = quadrat.train("species", DATA / TRAINING[place])
    print(trained.score_sheet.headline, end="\n\n")
    accuracy(trained, place)
    false_lists(trained, place)
    if place == "soy":
        seams(trained)
