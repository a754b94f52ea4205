import io
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from drawing import PLANTS, draw_plot, write_plants
from helpers import as_options
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from species_helpers import lists, truth_of

import quadrat
from quadrat import QuadratError
from quadrat.species.methods.tiles import Pyramid, Sheet
from quadrat.species.methods.windows import blended, tile_shares

POA, SALVIA, VIOLA = PLANTS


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
    sheet = Sheet(size=336, zoom=1.0, most_tiles=3, windows=12, overlap=2)
    boxes, factor = np.array(sheet.boxes(size)), sheet.reduction(size)
    assert np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum() == pytest.approx(np.prod(size))
    assert len(sheet.boxes(tuple(-(-side // factor) for side in size))) == len(boxes)


@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 3))
def test_tiles_that_agree_blend_into_what_they_were_cut_from(rows, columns, overlap):
    step = 6 - overlap
    lattice = np.random.default_rng(0).random((rows * step + overlap, columns * step + overlap, 2))
    tiles = [[lattice[y * step :, x * step :][:6, :6] for x in range(columns)] for y in range(rows)]
    assert blended(np.array(tiles), overlap) == pytest.approx(lattice, abs=1e-6)
    assert tile_shares(rows, columns, 6, overlap).sum(axis=1) == pytest.approx(np.ones(lattice[..., 0].size))


def test_tiles_that_disagree_fade_into_each_other():
    tiles = np.stack([np.zeros((4, 4, 1)), np.ones((4, 4, 1))])[None]
    assert blended(tiles, 2)[0, :, 0].tolist() == [0, 0, 0.25, 0.75, 1, 1]


def test_turning_or_mirroring_a_photo_changes_nothing(species_model):
    plants = [(POA, 40, 50), (SALVIA, 150, 90), (POA, 120, 30)]
    photo = np.asarray(draw_plot(plants, np.random.default_rng(3), (224, 168)))
    first, *others = (
        species_model.predict(pixels)[["species", "score", "tiles_percent", "unknown_percent"]]
        for pixels in (photo, np.rot90(photo), photo[:, ::-1])
    )
    assert set(first["species"]) == {POA, SALVIA}
    for other in others:
        pd.testing.assert_frame_equal(other, first, atol=1e-3)


def test_another_plant_is_unknown_and_its_share_is_given(plants, small_dense, tmp_path):
    shutil.copytree(plants, tmp_path / "plants", ignore=shutil.ignore_patterns(SALVIA))
    model = quadrat.train("species", tmp_path / "plants", set=small_dense | {"least_likeness": 0.7})
    rng = np.random.default_rng(2)
    stranger, both, ours, bare = (
        model.predict(draw_plot(drawn, rng)).iloc[0]
        for drawn in ([(SALVIA, 84, 84)], [(POA, 28, 28), (SALVIA, 84, 84)], [(POA, 28, 28)], [])
    )
    assert pd.isna(stranger["species"]) and stranger["unknown_percent"] == 100
    assert both["species"] == POA and 35 < both["unknown_percent"] < 65
    assert ours["unknown_percent"] < 10 and pd.isna(bare["unknown_percent"])


def test_a_species_with_one_photo_is_learned_and_marked(plants, small_dense, plots, tmp_path):
    shutil.copytree(plants, folder := tmp_path / "plants")
    for number in range(1, 8):
        (folder / VIOLA / f"{number}.png").unlink()
    model = quadrat.train("species", folder, set=small_dense)
    results = model.predict(plots)
    assert lists(results) == truth_of(plots)
    assert set(results.query("validated == 'no'")["species"]) == {VIOLA}
    assert f"Unvalidated, for want of photos: {VIOLA}" in model.card
    named = model.out_of_fold
    assert set(named["input_species"]) == {POA, SALVIA} and set(named["fold"]) == set(range(5))


def test_close_ups_are_judged_whole_too_and_exported_so(small_dense, plants, plots, tmp_path):
    model = quadrat.train("species", plants, set=small_dense | {"size": 56})
    model.save(tmp_path / "m")
    stored = quadrat.load(tmp_path / "m")
    assert stored.weights.close_ups and stored.predict(plots).equals(model.predict(plots))
    assert lists(model.predict(plots)) == truth_of(plots)
    tile = np.asarray(Image.open(plants / POA / "0.png"))
    in_torch = model.to_torch()(torch.tensor(tile)).amax(0)
    assert float(in_torch[0]) == pytest.approx(model.predict(tile)["score"][0], abs=1e-3)


def test_an_export_that_gives_other_scores_is_refused(species_model, tmp_path, monkeypatch):
    monkeypatch.setattr("quadrat.species.outputs.export._logits", lambda head, features: features[:, :4] * 0)
    with pytest.raises(QuadratError, match="off the model's answer"):
        quadrat.export(species_model, tmp_path / "m.onnx")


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


def test_bad_training_folders(run, plants, small_dense, tmp_path):
    shutil.copytree(plants, folder := tmp_path / "plants")
    shutil.copy(folder / POA / "0.png", folder / VIOLA / "copy.png")
    (folder / VIOLA / "broken.png").write_text("broken")
    done = run("train", "species", folder, "-o", tmp_path / "m", *as_options(small_dense))
    assert done.status == 1
    assert "broken.png: not a photo" in done.err
    assert "copy.png: they are the same photo, of different species" in done.err
    with pytest.raises(QuadratError, match="in no subfolder"):
        quadrat.train("species", folder / POA, set=small_dense)
