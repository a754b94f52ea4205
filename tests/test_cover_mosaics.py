import json
import math

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from drawing import COVER, draw_cover, write_mosaic
from helpers import as_options
from PIL import Image

import quadrat

PICTURE, MASK = draw_cover(7, (300, 200))
PIXELS = np.asarray(PICTURE)
SHARES = [f"{name}_percent" for name in COVER]
UTM_AREA = 0.02**2 / 0.9996**2  # on a zone's central meridian


def mapped(model, path, **options):
    row = model.predict(path, maps=path.parent / "maps", **options).iloc[0]
    with rasterio.open(row["map"]) as dataset:
        return row, dataset.read(1)


def square(left, top, right, bottom):
    return shapely.box(500_000 + left * 0.02, 6e6 - bottom * 0.02, 500_000 + right * 0.02, 6e6 - top * 0.02)


def test_a_mosaic_gives_a_cog_on_its_own_grid(cover_model, tmp_path):
    row, classes = mapped(cover_model, write_mosaic(tmp_path / "a.tif", PIXELS))
    assert np.mean(classes == MASK) > 0.95
    assert row["area_m2"] == pytest.approx(300 * 200 * UTM_AREA, rel=1e-5)
    with rasterio.open(tmp_path / "a.tif") as source, rasterio.open(tmp_path / "maps/a.tif") as result:
        assert (result.crs, result.transform, result.shape) == (source.crs, source.transform, source.shape)
        assert result.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (result.tags(1)["CLASS_2"], result.colormap(1)[1][:3]) == ("water", (44, 160, 44))
    PICTURE.save(tmp_path / "a.png")
    assert (
        np.asarray(Image.open(cover_model.predict(tmp_path / "a.png", maps=tmp_path / "maps")["map"][0]))
        == classes
    ).all()


@pytest.mark.parametrize("kind", ["tiled", "16-bit", "float", "bands"])
def test_other_layouts_give_the_same_map(cover_model, tmp_path, kind):
    bright = PIXELS.copy()
    bright[100:104, 50:250] = 250
    _, expected = mapped(cover_model, write_mosaic(tmp_path / "plain.tif", bright))
    pixels = {
        "16-bit": bright.astype(np.uint16) * 257,
        "float": bright / np.float32(255),
        "bands": bright[..., [2, 1, 0, 0, 0]],
    }
    path = write_mosaic(tmp_path / "a.tif", pixels.get(kind, bright), tiled=kind == "tiled")
    if kind == "bands":
        assert "--bands" in cover_model.predict(path)["status"][0]
        cover_model = cover_model.with_settings({"bands": "3,2,1"})
    assert (mapped(cover_model, path)[1] == expected).all()


@pytest.mark.parametrize("kind", ["nodata", "alpha"])
def test_no_data_is_left_out(cover_model, tmp_path, kind):
    pixels, empty = PIXELS.clip(1), np.zeros((200, 300), bool)
    empty[:130], empty[:, 270:] = True, True
    pixels[empty] = 0
    pixels[150:160, :10, 2] = 0  # one band at the value is still data
    if kind == "alpha":
        path = write_mosaic(
            tmp_path / "a.tif", np.dstack([pixels, np.uint8(255) * ~empty]), photometric="rgb", alpha="yes"
        )
    else:
        path = write_mosaic(tmp_path / "a.tif", pixels, nodata=0)
    row, classes = mapped(cover_model, path)
    assert ((classes == 255) == empty).all()
    assert row["area_m2"] == pytest.approx((~empty).sum() * UTM_AREA, rel=1e-5)
    assert row["plant_percent"] == pytest.approx(100 * np.mean(np.asarray(MASK)[~empty] == 1), abs=2)


def test_mercator_oblong_pixels_are_resampled_and_truly_measured(cover_model, tmp_path):
    # At 60° north a Mercator metre is half a metre of ground.
    north = 6378137 * math.log(math.tan(math.radians(75)))
    stretched = PICTURE.resize((600, 100), Image.Resampling.NEAREST)
    row, classes = mapped(
        cover_model, write_mosaic(tmp_path / "a.tif", stretched, (0.02, 0.08), "EPSG:3857", (0, north))
    )
    assert row["area_m2"] == pytest.approx(6 * 4, rel=0.005)
    assert np.mean(classes == MASK.resize((600, 100), Image.Resampling.NEAREST)) > 0.92


def test_pixels_far_from_the_learned_size_are_refused(run, cover_model, tmp_path):
    cover_model.save(tmp_path / "m")
    done = run(
        "predict",
        write_mosaic(tmp_path / "a.tif", PIXELS, (0.1, 0.1)),
        "-m",
        tmp_path / "m",
        "--maps",
        tmp_path / "maps",
    )
    assert done.status == 1
    assert "pixels are 10 cm, and the model learned from 2 cm" in done.err
    assert not (tmp_path / "maps").exists()


def test_a_truncated_mosaic_fails_alone(cover_model, tmp_path):
    for name in "abc":
        write_mosaic(tmp_path / f"{name}.tif", PIXELS)
    (tmp_path / "b.tif").write_bytes((tmp_path / "b.tif").read_bytes()[:120_000])
    results = cover_model.predict(tmp_path, maps=tmp_path / "maps")
    assert results["status"].str[:6].tolist() == ["ok", "cannot", "ok"]
    assert results.loc[0, SHARES].tolist() == results.loc[2, SHARES].tolist()
    assert sorted(path.name for path in (tmp_path / "maps").glob("*.tif")) == ["a.tif", "c.tif"]


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_a_row_for_each_polygon(cover_model, tmp_path, suffix):
    shapes = [square(20, 30, 120, 190), square(250, 0, 350, 100), square(900, 0, 950, 50)]
    paddocks = geopandas.GeoDataFrame({"paddock": ["=in", "half", "out"]}, geometry=shapes, crs="EPSG:32755")
    paddocks.to_crs("EPSG:4326").to_file(path := tmp_path / f"paddocks{suffix}")
    _, classes = mapped(cover_model, write_mosaic(tmp_path / "a.tif", PIXELS))
    results = cover_model.predict(tmp_path / "a.tif", polygons=path)
    assert results["status"].tolist() == ["ok", "ok", "outside the mosaic"]
    assert results["mapped_percent"].tolist() == [100, 50, 0]
    assert results["water_m2"][0] == pytest.approx((classes[30:190, 20:120] == 2).sum() * UTM_AREA, rel=1e-4)
    quadrat.write(results, tmp_path / "out.geojson")
    feature = json.loads((tmp_path / "out.geojson").read_text())["features"][0]
    assert (feature["geometry"]["type"], feature["properties"]["paddock"]) == ("Polygon", "=in")


def test_the_map_as_polygons(cover_model, tmp_path):
    row, _ = mapped(cover_model, write_mosaic(tmp_path / "a.tif", PIXELS), map_polygons=True)
    areas = geopandas.read_file(tmp_path / "maps/a.gpkg").groupby("class")["area_m2"].sum()
    assert areas[list(COVER)].tolist() == pytest.approx([row[f"{name}_m2"] for name in COVER], rel=1e-3)


def test_training_on_a_mosaic_from_sparse_polygons(run, small_probe, tmp_path):
    mask, drawn = np.asarray(MASK), []
    for top, left in np.ndindex(20, 30):
        cell = mask[top * 10 : top * 10 + 8, left * 10 : left * 10 + 8]
        if cell.min() == cell.max() and (cell.min() or (top + left) % 3 == 0):
            drawn.append((list(COVER)[cell.min()], square(left * 10, top * 10, left * 10 + 8, top * 10 + 8)))
    names, shapes = zip(*drawn, strict=True)
    geopandas.GeoDataFrame({"Class": names}, geometry=list(shapes), crs="EPSG:32755").to_file(
        tmp_path / "drawn.gpkg"
    )
    mosaic = write_mosaic(tmp_path / "a.tif", PIXELS)
    done = run(
        "train",
        "cover",
        mosaic,
        "--polygons",
        tmp_path / "drawn.gpkg",
        "-o",
        tmp_path / "m",
        *as_options(small_probe),
    )
    assert "blocks of the mosaic" in done.err
    model = quadrat.load(tmp_path / "m")
    assert model.record.resolution_cm == pytest.approx([2, 2], rel=1e-3)
    in_order = np.array([list(COVER).index(name) for name in model.record.labels.names])
    assert np.mean(in_order[mapped(model, mosaic)[1]] == mask) > 0.85
    truth = pd.DataFrame({"photo": [mosaic], "mask": [tmp_path / "drawn.gpkg"]})
    scores = quadrat.evaluate(mosaic, model, polygons=tmp_path / "drawn.gpkg")
    assert quadrat.evaluate(truth, model)["miou"] == scores["miou"] > 0.9
    assert scores["labelled_m2"] == pytest.approx(len(drawn) * 64 * UTM_AREA, rel=1e-3)
    assert model.validation.labelled_percent == pytest.approx(100 * len(drawn) * 64 / mask.size, rel=0.02)
    assert "optimistic: expect worse on the ground that was not labelled" in model.card
    quadrat.report(model, tmp_path / "r.html")
    assert "% in doubt" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_what_qualifies_a_number_is_in_its_row_on_every_run(cover_model, tmp_path):
    path = write_mosaic(tmp_path / "a.tif", PIXELS.astype(np.uint16) * 16)
    first, again = (cover_model.predict(path) for _ in range(2))
    assert "taken as white" in first["note"][0]
    pd.testing.assert_frame_equal(first, again)


def test_real_geotiffs(cover_model, data):
    anywhere = cover_model.with_settings({"coarsest": 10, "finest": 100})
    anywhere.record = anywhere.record.model_copy(update={"resolution_cm": [40.0, 40.0]})
    results = anywhere.predict(data / "formats/geotiff").set_index("photo")
    for path, row in results.iterrows():
        assert pd.notna(row["area_m2"]), row["status"]
        with rasterio.open(path) as dataset:
            outline = geopandas.GeoSeries([shapely.box(*dataset.bounds)], crs=dataset.crs)
            expected = outline.to_crs("EPSG:6933").area[0] * np.mean(dataset.dataset_mask() > 0)
        if "border" in str(row.get("note")):  # one has an untagged black border
            assert row["area_m2"] == pytest.approx(0.815 * expected, rel=0.005)
        else:
            assert row["area_m2"] == pytest.approx(expected, rel=1e-4)
