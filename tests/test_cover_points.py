import shutil

import geopandas
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from drawing import COVER, draw_cover, write_cover, write_mosaic, write_points
from helpers import as_options
from PIL import Image

import quadrat
from quadrat import LabellingSession, Point, QuadratError
from quadrat.cover.points.placing import gridded

NAMES = list(COVER)


def named(model, ids):
    return np.vectorize(model.classes.get)(ids)


@pytest.fixture(scope="module")
def settings(backbones):
    return {"backbone": backbones["dinov2"], "size": 64, "pixels_per_patch": 16, "precision": "float32"}


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """Six photos with their masks, and 15 labelled random points on each in points.csv."""
    folder = write_cover(tmp_path_factory.mktemp("field"), photos=6, seed=20).parent
    write_points(folder / "masks.csv")
    return folder


@pytest.fixture(scope="module")
def points_model(field, settings):
    return quadrat.train("cover", field / "points.csv", set=settings)


def test_points_train_a_model_that_maps_new_photos(points_model, masks, tmp_path):
    assert points_model.record.labels.names == sorted(NAMES)
    assert points_model.validation.points == 90
    assert "on 90 points in 6 pictures held out" in points_model.card
    assert set(points_model.out_of_fold["fold"]) == set(range(5))
    scores = quadrat.evaluate(masks, points_model)
    assert scores["miou"] > 0.85
    points_model.save(tmp_path / "m")
    assert quadrat.evaluate(masks, tmp_path / "m")["miou"] == scores["miou"]


def test_coralnet_export_and_a_class_with_one_point(run, field, settings, tmp_path):
    points = pd.read_csv(field / "points.csv")
    export = pd.DataFrame(
        {"Name": points["photo"].str[7:], "Row": points["y"], "Column": points["x"], "Label": points["class"]}
    )
    export["Annotator"] = "kim"
    export.loc[0, "Label"] = "Moss"
    export.loc[1, ["Label", "Annotator"]] = ["Guess", "robot"]
    export.to_csv(tmp_path / "annotations.csv", index=False)
    options = ["--photos", field / "images", "-o", tmp_path / "m", *as_options(settings)]
    assert run("train", "cover", tmp_path / "annotations.csv", *options).status == 0
    model = quadrat.load(tmp_path / "m")
    assert sorted(model.classes.values()) == ["Moss", *sorted(NAMES)]
    image, mask = draw_cover(3)
    assert np.mean(named(model, model.segment(image)) == np.array(NAMES)[np.asarray(mask)]) > 0.9


def test_accuracy_is_that_of_the_map_at_the_points(run, cover_model, field, tmp_path):
    points = pd.read_csv(field / "points.csv")
    points.loc[:8, "class"] = "water"
    points.assign(photo=[field / name for name in points["photo"]]).to_csv(tmp_path / "p.csv", index=False)
    maps = {name: named(cover_model, cover_model.segment(field / name)) for name in set(points["photo"])}
    right = [maps[name][y, x] == label for name, x, y, label in points.iloc[:, :4].to_numpy()]
    cover_model.save(tmp_path / "m")
    scores = run("evaluate", tmp_path / "p.csv", "-m", tmp_path / "m", "--json").json
    assert (scores["accuracy"], scores["points"]) == (pytest.approx(np.mean(right)), 90)
    cover_model.predict(field / "images", maps=tmp_path / "maps")
    assert (
        quadrat.evaluate(tmp_path / "p.csv", predictions=tmp_path / "maps")["accuracy"] == scores["accuracy"]
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("5,5,soil\n{},97,5,plant", "row 3: 97, 5 lies outside"),
        ("5,5,soil\n{},5,90,plant", "once turned upright"),
        ("0.2,0.5,soil\n{},0.7,0.1,plant", "fractions of the picture"),
        ("5,5,soil\n{},5,5,plant", "an earlier point at 5, 5 is 'soil'"),
        ("5,5,soil\n{},,9,plant", "row 3.*no x or no y"),
        ("5,5,soil\n{},9,9,soil", "two classes"),
        ("5,5,soil\ngone.png,9,9,plant", "row 3: there is no file"),
        ("5,5,\n{},6,6,NA", "No point of p.csv has a class"),
    ],
)
def test_bad_points_are_named(field, settings, tmp_path, rows, message):
    photo = field / "images/0.png"
    (tmp_path / "p.csv").write_text(f"photo,x,y,class\n{photo},{rows.format(photo)}\n")
    with pytest.raises(QuadratError, match=message):
        quadrat.train("cover", tmp_path / "p.csv", set=settings)


def test_a_layer_of_points_on_a_mosaic(run, settings, tmp_path):
    image, mask = draw_cover(7, (300, 200))
    mosaic = write_mosaic(tmp_path / "ortho.tif", image)
    assert run("points", mosaic, "-n", 80, "--seed", 1, "-o", tmp_path / "todo.geojson").status == 0
    layer = geopandas.read_file(tmp_path / "todo.geojson")
    layer["class"] = np.array(NAMES)[np.asarray(mask)[layer["y"], layer["x"]]]
    layer[["class", "geometry"]].to_crs(3857).to_file(tmp_path / "done.gpkg")
    model = quadrat.train("cover", mosaic, polygons=tmp_path / "done.gpkg", set=settings)
    assert model.record.resolution_cm == pytest.approx([2, 2], rel=1e-3)
    assert "blocks of the mosaic" in model.validation.method
    assert np.mean(named(model, model.segment(mosaic)) == np.array(NAMES)[np.asarray(mask)]) > 0.93
    layer.to_file(tmp_path / "done.geojson")  # which names its mosaic
    scores = quadrat.evaluate(tmp_path / "done.geojson", model)
    assert (scores["points"], scores["optimistic"]) == (80, True)
    assert scores["accuracy"] > 0.97


def test_adapting_corrects_one_class_and_keeps_the_others(cover_model, field, masks, tmp_path):
    points = pd.read_csv(field / "points.csv").query("`class` == 'water'")
    points = points.assign(photo=[field / name for name in points["photo"]], **{"class": "ice"})
    adapted = quadrat.adapt(points, cover_model)
    adapted.save(tmp_path / "m")
    adapted = quadrat.load(tmp_path / "m")
    assert adapted.classes == cover_model.classes | {3: "ice"}
    image, mask = draw_cover(3)
    assert np.mean(adapted.segment(image) == np.array([0, 1, 3])[np.asarray(mask)]) > 0.9
    # Labelling the same pixels again replaces their labels.
    back = quadrat.adapt(points.assign(**{"class": "Water"}), adapted)
    assert len(back.record.points.keys) == len(points)
    assert np.mean(back.segment(image) == np.asarray(mask)) > 0.93


def test_an_export_gives_the_models_own_map(points_model, tmp_path):
    quadrat.export(points_model, tmp_path / "m.onnx")
    window = np.asarray(draw_cover(4, (64, 64))[0])
    logits = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"window": window})[0]
    ids, probabilities = points_model.segment(window, probabilities=True)
    assert np.abs(np.exp(logits) / np.exp(logits).sum(0) - probabilities.transpose(2, 0, 1)).max() < 0.01
    assert (probabilities.argmax(axis=2) == ids).all()


def test_a_session_follows_each_click_and_saves_what_it_shows(field, settings):
    photo, truth = field / "images/0.png", np.asarray(Image.open(field / "masks/0.png"))
    session = LabellingSession(field / "images", set=settings)
    assert (session.draw(photo).classes == 255).all()
    for place, name in enumerate(NAMES):
        y, x = np.argwhere(truth == place)[np.sum(truth == place) // 2].tolist()
        session.add(Point(photo, x, y, name))
    for _ in range(12):
        (point,) = session.most_useful(photo=photo)
        session.add(Point(photo, point.x, point.y, NAMES[truth[point.y, point.x]], point.placement))
    drawn = session.draw(photo)
    assert np.mean(drawn.classes == truth) > 0.95
    assert (session.draw(photo, (30, 10, 90, 70)).classes == drawn.classes[10:70, 30:90]).all()
    session.add(slip := Point(photo, 50, 40, "rock"))
    assert session.draw(photo).classes[40, 50] == 3
    session.remove(slip)
    assert (session.draw(photo).classes == drawn.classes).all()
    assert np.mean(session.to_model().segment(photo) == drawn.classes) > 0.995


def test_useful_points_are_new_doubtful_and_never_random(run, points_model, field, tmp_path):
    points_model.save(tmp_path / "m")
    assert (
        run("points", field / "images", "-n", 20, "-m", tmp_path / "m", "-o", tmp_path / "next.csv").status
        == 0
    )
    chosen = pd.read_csv(tmp_path / "next.csv")
    assert len(chosen.drop_duplicates(["photo", "x", "y"])) == 20
    sure, usual = [], []
    for name, rows in chosen.groupby("photo"):
        chances = points_model.segment(tmp_path / name, probabilities=True)[1].max(axis=2)
        sure += list(chances[rows["y"], rows["x"]])
        usual.append(chances.mean())
    assert 1 - np.mean(sure) > 5 * (1 - np.mean(usual))
    assert set(chosen["class"]) <= set(NAMES)
    chosen[["photo", "x", "y", "class"]].to_csv(tmp_path / "bare.csv", index=False)
    for file, reason in [("next.csv", "chosen"), ("bare.csv", "chosen"), (field / "points.csv", "trained")]:
        with pytest.raises(QuadratError, match=f"can count as random: .*{reason}"):
            points_model.predict(field / "images", points=tmp_path / file)


def test_points_keep_to_the_frame_and_never_replace_labels(run, field, tmp_path):
    corners = dict(
        zip(["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"], [10, 20, 60, 20, 60, 70, 10, 70], strict=True)
    )
    table = pd.DataFrame([{"photo": field / "images/0.png", "plot": "A", **corners}])
    for grid in (False, True):
        points = quadrat.points(table, 37, grid=grid)
        assert len(points.drop_duplicates(["x", "y"])) == 37
        assert points["x"].between(10, 59).all() and points["y"].between(20, 69).all()
        assert set(points["plot"]) == {"A"}
    before = (field / "points.csv").read_bytes()
    assert run("points", field / "images", "-o", field / "points.csv").status == 2
    assert (field / "points.csv").read_bytes() == before


@pytest.mark.parametrize("number", [1, 2, 7, 37])
def test_a_grid_gives_every_place_the_same_chance(number):
    rng = np.random.default_rng(0)
    spots = np.concatenate([gridded(number, np.array([3.0, 2.0]), rng) for _ in range(2000 // number + 200)])
    counts = np.histogram2d(*spots.T, bins=[3, 2], range=[[0, 3], [0, 2]])[0]
    assert counts.sum() == len(spots)
    assert np.abs(counts / counts.mean() - 1).max() < 0.2


def test_random_points_follow_their_photos_to_a_copy_and_not_to_a_namesake(cover_model, field, tmp_path):
    shutil.copy(field / "images/0.png", tmp_path / "0.png")
    shutil.copy(field / "images/2.png", tmp_path / "1.png")
    points = pd.read_csv(field / "points.csv")
    points["photo"] = [field / name for name in points["photo"]]
    assert cover_model.predict(tmp_path, points=points)["points"].tolist() == [15, 0]
