import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from drawing import PLANTS
from species_helpers import lists, truth_of

import quadrat
from quadrat import QuadratError
from quadrat.species.adaptation.self_training import self_train
from quadrat.species.methods.head import Head
from quadrat.species.methods.weights import Weights
from quadrat.species.methods.windows import Windows
from quadrat.species.recipe import load_recipe

POA, SALVIA, VIOLA = PLANTS


def test_corrected_lists_mend_bad_thresholds(run, species_model, plots, tmp_path):
    deaf = replace(species_model, weights=replace(species_model.weights, thresholds=np.full(3, 0.9999)))
    deaf.save(tmp_path / "deaf")
    species_model.predict(plots).to_csv(tmp_path / "corrected.csv", index=False)
    done = run(
        "adapt",
        plots.parent,
        "-m",
        tmp_path / "deaf",
        "-o",
        tmp_path / "m",
        "--labels",
        tmp_path / "corrected.csv",
    )
    assert done.status == 0
    mended = quadrat.load(tmp_path / "m")
    assert mended.validation.f1_before < 0.2 < 0.9 < mended.validation.f1
    assert lists(mended.predict(plots)) == truth_of(plots)
    assert mended.record.recipe.consensus_boost == 0  # it could not help


def test_adapt_ignores_a_tables_species_and_averages_rounds(species_model, plots):
    adapted = quadrat.adapt(plots, species_model, set={"average_rounds": True, "rounds": 3})
    unlabelled = quadrat.adapt(plots.parent, species_model, set={"average_rounds": True, "rounds": 3})
    assert (adapted.weights.heads[-1].weight == unlabelled.weights.heads[-1].weight).all()
    assert lists(adapted.predict(plots)) == truth_of(plots)


def test_self_training_follows_a_shift_without_forgetting():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(12, 32)).astype(np.float32)
    head = Head(centres.T / 3, -np.square(centres).sum(1) / 6)
    labels = rng.integers(3, size=4000)  # the plots hold three species, and look a little like a fourth
    tiles = np.pad(
        0.7 * centres[labels] + 0.45 * centres[3] + rng.normal(size=(4000, 32)) * 0.7, [(0, 0), (0, 1)]
    )
    plants = np.repeat(centres, 50, axis=0) + rng.normal(size=(600, 32))

    def accuracies(**settings):
        recipe = load_recipe("multiscale", {"learning_rate": 0.05, "epochs": 15} | settings)
        plots = [(Windows(part), None) for part in np.split(tiles, 40)]
        weights = Weights([head], np.full(12, 0.5), np.zeros(12, bool))
        (learned,) = self_train(weights, lambda: plots, recipe, "cpu").heads
        kept = learned.probabilities(plants).argmax(1) == np.repeat(np.arange(12), 50)
        return np.mean(learned.probabilities(tiles[:, :-1]).argmax(1) == labels), kept[150:].mean()

    before, rehearsed, unrehearsed = accuracies(rounds=0), accuracies(), accuracies(plot_share=1.0)
    assert rehearsed[0] > before[0] + 0.02
    assert rehearsed[1] > 0.85 * before[1] > unrehearsed[1]


def test_one_corrected_list_is_learned(species_model, plots):
    labels = pd.DataFrame({"photo": ["Alp-3-20210701.png"], "species": [POA]})  # Salvia is there, too
    adapted = quadrat.adapt(plots.parent / labels["photo"][0], species_model, labels=labels)
    assert lists(adapted.predict(plots.parent / "Alp-7-20220701.png")) == [{POA, VIOLA}]
    assert adapted.validation is None


def test_a_box_teaches_a_new_species(plants, small_dense, plots, tmp_path):
    shutil.copytree(plants, tmp_path / "plants", ignore=shutil.ignore_patterns(SALVIA))
    model = quadrat.train("species", tmp_path / "plants", set=small_dense)
    box = {"photo": "Alp-3-20210701.png", "species": SALVIA, "left": 60, "top": 4, "right": 108, "bottom": 52}
    quadrat.adapt(plots.parent, model, labels=pd.DataFrame([box])).save(tmp_path / "m")
    taught = quadrat.load(tmp_path / "m")
    assert lists(taught.predict(plots)) == truth_of(plots)
    assert taught.species_names == [POA, VIOLA, SALVIA]
    with pytest.raises(QuadratError, match="row 2: the box lies outside the photo"):
        quadrat.adapt(plots.parent, model, labels=pd.DataFrame([box | {"left": 200, "right": 220}]))
