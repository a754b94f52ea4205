import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from drawing import PLANTS, draw_plot, write_plants
from helpers import as_options
from PIL import Image

import quadrat
from quadrat import QuadratError
from quadrat.species.adaptation.self_training import self_train
from quadrat.species.methods.head import Head, Scorer
from quadrat.species.methods.tiles import Pyramid, Sheet
from quadrat.species.recipe import load_recipe

POA, SALVIA, VIOLA = PLANTS


def lists(results):
    return [set(rows.dropna()) for _, rows in results.groupby("photo", sort=False)["species"]]


def truth_of(plots):
    return [set(cell.split(";")) - {""} for cell in pd.read_csv(plots, keep_default_na=False)["species"]]


@pytest.fixture(scope="module")
def multiscale(backbones):
    return {"backbone": backbones["dinov2"], "size": 56, "scales": [1, 2], "precision": "float32"}


def test_lists_are_right_and_an_empty_plot_keeps_its_row(species_model, plots):
    results = species_model.predict(plots)
    assert lists(results) == truth_of(plots)
    assert results["species"][:2].isna().all()
    assert (results["status"] == "ok").all()
    for box in results.query("species == @SALVIA")["best_box"]:  # drawn in the top right
        left, _, _, bottom = map(int, box.split())
        assert left >= 56 >= bottom


@pytest.mark.parametrize("recipe", ["dense", "multiscale"])
def test_bare_ground_is_no_species_even_untaught(recipe, small_dense, multiscale, plots, tmp_path):
    write_plants(tmp_path, background=False)
    shutil.rmtree(tmp_path / VIOLA)
    model = quadrat.train(
        "species", tmp_path, recipe=recipe, set=small_dense if recipe == "dense" else multiscale
    )
    found = lists(model.predict(plots))
    assert found[:2] == [set(), set()]
    assert POA in found[2]


def test_the_published_tiles_are_those_of_a_plain_script():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 13, 3), np.uint8)).resize(
        (333, 217)
    )
    expected = []
    for scale in range(1, 7):
        side = 28 * scale
        resized = image.resize((round(333 * side / 217), side), Image.Resampling.LANCZOS)
        left = (resized.width - side) // 2
        for y, x in np.ndindex(scale, scale):
            expected.append(
                np.asarray(resized.crop((left + 28 * x, 28 * y, left + 28 * x + 28, 28 * y + 28)))
            )
    plain = Pyramid(size=28, scales=(1, 2, 3, 4, 5, 6), centre_crop=True, jpeg_quality=0)
    tiles = plain.tiles(image)
    assert len(tiles) == len(plain.boxes(image.size)) == 91
    assert np.abs(tiles.astype(int) - expected).max() <= 1
    Image.fromarray(tiles[7]).save(file := io.BytesIO(), "JPEG", quality=85, subsampling=1)
    assert (
        plain.model_copy(update={"jpeg_quality": 85}).tiles(image)[7] == np.asarray(Image.open(file))
    ).all()


@pytest.mark.parametrize("size", [(50, 400), (640, 640), (5001, 3999), (8000, 6000), (4501, 9002)])
def test_windows_cover_the_whole_photo(size):
    sheet = Sheet(size=448, zoom=1.4, most_tiles=3, windows=2)
    boxes, factor = np.array(sheet.boxes(size)), sheet.reduction(size)
    assert np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum() == pytest.approx(np.prod(size))
    assert len(sheet.boxes(tuple(-(-side // factor) for side in size))) == len(boxes)


def test_layouts(run, species_model, plots, tmp_path):
    species_model.save(tmp_path / "m")
    (tmp_path / "broken.jpg").write_text("broken")

    def predict(format):
        done = run(
            "predict",
            plots,
            tmp_path / "broken.jpg",
            "-m",
            tmp_path / "m",
            "--format",
            format,
            "-o",
            tmp_path / "out.csv",
        )
        assert done.status == 1
        return pd.read_csv(tmp_path / "out.csv")

    matrix = predict("matrix")
    assert [set(row.index[row == 1]) for _, row in matrix[list(PLANTS)][:16].iterrows()] == truth_of(plots)
    assert matrix.loc[3, ["site", "plot", "date"]].tolist() == ["Alp", "Alp-1", "2022-07-01"]
    assert matrix.loc[16, list(PLANTS)].isna().all()

    occurrences, events = predict("darwin-core"), pd.read_csv(tmp_path / "out-event.csv")
    assert (len(occurrences), len(events)) == (24, 16)
    assert occurrences["occurrenceID"].is_unique
    assert set(occurrences["eventID"]) < set(events["eventID"])
    assert set(occurrences["basisOfRecord"] + occurrences["identificationVerificationStatus"]) == {
        "MachineObservationunverified"
    }

    predict("submission")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[:2] == ['"quadrat_id","species_ids"', '"Alp-0-20210701","[]"']
    assert run("evaluate", plots, "--predictions", tmp_path / "out.csv", "--json").json["f1"] == 1


def test_maps_light_the_species_and_do_not_collide(species_model, plots, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copy(plots.parent / "Alp-1-20210701.png", tmp_path / folder / "x.png")
    for _ in range(2):  # the second run must not take the maps for photos
        assert len(species_model.predict(tmp_path, maps=tmp_path / "maps")) == 2
    assert sorted(path.name for path in (tmp_path / "maps").iterdir()) == ["a_x.jpg", "b_x.jpg"]
    picture = np.asarray(Image.open(tmp_path / "maps/a_x.jpg"), float)
    photo, panel = picture[-720:, :720], picture[-720:, -720:]
    assert panel[150:200, 150:200].mean() > 0.7 * photo[150:200, 150:200].mean()
    assert panel[500:, 500:].mean() < 0.4 * photo[500:, 500:].mean()


def test_checklist_and_occurrences_filter_and_say_so(species_model, plots, tmp_path, capsys):
    photo = plots.parent / "Alp-7-20210701.png"
    (tmp_path / "list.txt").write_text("poa annua\nViola odorata L.\nTaxus baccata L.\n")
    results = species_model.predict(photo, checklist=tmp_path / "list.txt")
    assert set(results["species"]) == {POA, VIOLA}
    assert results["dropped_by_priors"][0].startswith(SALVIA)
    assert "Taxus baccata L." in capsys.readouterr().err
    # A degree of latitude is 111 km.
    records = pd.DataFrame(
        {"species": [POA, SALVIA, VIOLA], "latitude": [45.8, 46.0, None], "longitude": [6, 6, None]}
    )
    placed = pd.DataFrame({"photo": [photo, photo], "latitude": [45.0, None], "longitude": [6.0, None]})
    results = species_model.predict(placed, occurrences=records)
    assert set(results.dropna(subset="latitude")["species"]) == {POA, VIOLA}
    assert len(results) == 2 + 3


def test_evaluate_takes_a_checklist_but_no_option_without_effect(species_model, plots):
    scores = quadrat.evaluate(plots, species_model, checklist=[POA, VIOLA])["species"]
    assert [scores[name]["recall"] for name in PLANTS] == [1, 0, 1]
    with pytest.raises(QuadratError, match="--checklist does not apply"):
        quadrat.evaluate(plots, predictions=plots, checklist=[POA])
    with pytest.raises(QuadratError, match="no photo has a position"):
        species_model.predict(plots, occurrences=pd.DataFrame({"species": [POA], "lat": [1], "lon": [2]}))


def test_evaluate_by_hand():
    truth = pd.DataFrame(
        {
            "photo": ["a", "b", "c"],
            "species": ["Poa annua L.; Viola alba", "Poa annua", ""],
            "transect": [1, 1, 2],
        }
    )
    given = pd.DataFrame(
        {
            "photo": ["a", "b", "b", "c"],
            "species": ["Poa annua", "Poa annua", "Viola alba", None],
            "score": [0.9, 0.8, 0.7, None],
        }
    )
    scores = quadrat.evaluate(truth, predictions=given)
    assert (scores["f1"], scores["grouped_by"]) == (pytest.approx((2 / 3 + 1) / 2), "transect")
    assert scores["species"]["Viola alba"] == {
        "photos": 1,
        "listed": 1,
        "precision": 0,
        "recall": 0,
        "f1": 0,
        "average_precision": pytest.approx(1 / 3),
    }
    assert quadrat.evaluate(truth.drop(columns="transect"), predictions=given)["f1"] == pytest.approx(7 / 9)
    assert quadrat.evaluate(given, predictions=given)["f1"] == 1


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
    adapted = quadrat.adapt(
        plots, species_model, set={"average_rounds": True, "soft_labels": True, "rounds": 3}
    )
    unlabelled = quadrat.adapt(
        plots.parent, species_model, set={"average_rounds": True, "soft_labels": True, "rounds": 3}
    )
    assert len(adapted.weights.heads) == 3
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
        plots = [(part, None) for part in np.split(tiles, 40)]
        (learned,) = self_train(Scorer([head], np.zeros(12)), None, lambda: plots, recipe, "cpu")
        kept = learned.probabilities(plants).argmax(1) == np.repeat(np.arange(12), 50)
        return np.mean(learned.probabilities(tiles[:, :-1]).argmax(1) == labels), kept[150:].mean()

    before, rehearsed, unrehearsed = accuracies(rounds=0), accuracies(), accuracies(plot_share=1.0)
    assert rehearsed[0] > before[0] + 0.02
    assert rehearsed[1] > 0.85 * before[1] > unrehearsed[1]


def test_bad_training_folders(run, plants, small_dense, tmp_path):
    shutil.copytree(plants, folder := tmp_path / "plants")
    shutil.copy(folder / POA / "0.png", folder / VIOLA / "copy.png")
    (folder / VIOLA / "broken.png").write_text("broken")
    done = run("train", "species", folder, "-o", tmp_path / "m", *as_options(small_dense))
    assert done.status == 1
    assert "broken.png: not a photo" in done.err
    assert "copy.png: they are the same photo, of different species" in done.err
    (folder / "Rare").mkdir()
    draw_plot([], np.random.default_rng(5)).save(folder / "Rare/1.png")
    with pytest.raises(QuadratError, match="Rare has 1"):
        quadrat.train("species", folder, set=small_dense)
    with pytest.raises(QuadratError, match="in no subfolder"):
        quadrat.train("species", folder / POA, set=small_dense)
