"""Priors and self-training at PlantCLEF's size, on generated features: python benchmarks/species_scale.py"""

import logging
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, print_machine, print_table, python

from quadrat.io.photos.photo import Photo
from quadrat.run.pipeline import Measured
from quadrat.run.sources import Entry
from quadrat.species.adaptation.self_training import self_train
from quadrat.species.data.plots import from_name
from quadrat.species.lists import context_of
from quadrat.species.methods.head import Head
from quadrat.species.methods.weights import Weights
from quadrat.species.methods.windows import Windows
from quadrat.species.priors import scores as priors
from quadrat.species.priors.selection import select
from quadrat.species.recipe import load_recipe
from quadrat.species.survey import take_survey

TILES, SPECIES, WIDTH = 91, 7806, 768


def work() -> None:
    logging.getLogger("quadrat").setLevel(logging.WARNING)
    names = pd.read_csv(DATA / "plantclef/example_submission.csv")["quadrat_id"]
    recipe = load_recipe("multiscale", {"consensus_boost": 10, "year_boost": 3, "cluster_prior": 3})
    weight = np.random.default_rng(0).standard_normal((WIDTH, SPECIES), np.float32) / WIDTH**0.5
    thresholds = np.full(SPECIES, 0.1)
    weights = Weights([Head(weight, np.zeros(SPECIES, np.float32))], thresholds, np.zeros(SPECIES, bool))

    def windows(photo: int) -> Windows:
        """Each tile leans towards one of a few species, and about a fifth are sure of it."""
        rng = np.random.default_rng(photo)
        species = rng.choice(rng.integers(600, size=8), TILES)
        features = rng.standard_normal((TILES, WIDTH), np.float32) + weight.T[species] * rng.uniform(
            2, 12, (TILES, 1)
        )
        return Windows(np.pad(features, [(0, 0), (0, 1)]).astype(np.float16))

    started = time.perf_counter()
    photos = (Photo(Path(name), name, (1, 1), None, None) for name in names)
    results = ((Measured(photo, clarity=np.full((1, 4), 100)), windows(n)) for n, photo in enumerate(photos))
    found = take_survey(
        [Entry(name, Path(name)) for name in names], results, weights.scorer(recipe), thresholds, WIDTH
    )
    print(f"scoring,{time.perf_counter() - started:.0f}")
    started = time.perf_counter()
    context = context_of(found, [from_name(name) for name in names], recipe.clusters)
    adjusted = priors.adjust(
        found.scores, select(found.scores, thresholds, 15), context, found.scores > 1e-3, recipe
    )
    assert (select(adjusted.scores, thresholds, 15) != select(found.scores, thresholds, 15)).any()
    print(f"four priors,{time.perf_counter() - started:.0f}")
    started = time.perf_counter()
    self_train(weights, lambda: ((windows(n), None) for n in range(len(names))), recipe, "cpu")
    print(f"a round of self-training,{(time.perf_counter() - started) / recipe.rounds:.0f}")


if __name__ == "__main__":
    if "--work" in sys.argv:
        work()
    else:
        print_machine()
        done = python(__file__, "--work")
        print_table(["step", "seconds"], [line.split(",") for line in done.output.splitlines()])
        print(f"Peak memory: {done.peak_gb:.2f} GB")
