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
from quadrat.run.sources import list_photos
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


def seams(model: quadrat.SpeciesModel, home: str) -> None:
    """How often neighbouring windows differ in their likeliest species, and what a quarter turn does."""
    photos = spread(sorted(DATA.glob(ELSEWHERE["soy"][0])), 15)
    rows = []
    for overlap in (0, model.recipe.overlap):
        candidate = model.with_settings({"overlap": overlap})
        rates = []
        for _, windows in candidate.read(list_photos(photos), "Reading"):
            classes = candidate.scorer.unguarded(windows)[:, :-1].argmax(axis=1)
            classes = classes.reshape(round(len(classes) ** 0.5), -1)
            rates += [(np.diff(lattice, axis=0) != 0).mean(axis=1) for lattice in (classes, classes.T)]
        rate = np.mean(rates, axis=0)
        middle = len(rate) // 2  # these photos are two tiles wide
        rows.append(
            [
                overlap,
                f"{rate[middle - 1 : middle + 2].max():.3f}",
                f"{np.delete(rate, [middle - 1, middle, middle + 1]).mean():.3f}",
            ]
        )
    print_table([f"{home}: overlap", "worst line at the border", "mean of the other lines"], rows)
    pixels = [np.asarray(Image.open(photo)) for photo in photos[::3]]
    upright, turned = (
        model.predict(pictures).set_index(["photo", "species"])["tiles_percent"]
        for pictures in (pixels, list(map(np.rot90, pixels)))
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
        seams(trained, place)
