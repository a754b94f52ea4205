"""A field trial: the grid, the field book, indices, flights and the report."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from drawing import write_mosaic

from quadrat import QuadratError
from quadrat.api.plots import plots

# The mosaic is 8 by 6 m. The trial is 6 by 4 m, with 3 rows and 2 ranges, so that a plot is 2 by 2 m.
EAST, NORTH = 500_000, 6_000_000
CORNERS = np.array([[1, -1], [7, -1], [7, -5], [1, -5]]) + np.array([EAST, NORTH])


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory):
    return write_mosaic(tmp_path_factory.mktemp("trial") / "ortho.tif", np.full((300, 400, 3), 99, np.uint8))


def middles(grid):
    return np.column_stack([grid.centroid.x - EAST, grid.centroid.y - NORTH]).round(3).tolist()


def test_numbers_run_along_a_range_and_back(mosaic):
    grid = plots(mosaic, CORNERS, 3, 2)
    assert middles(grid) == [[2, -2], [4, -2], [6, -2], [6, -4], [4, -4], [2, -4]]
    assert grid[["plot", "range", "row"]].to_numpy()[2:4].tolist() == [[3, 1, 3], [4, 2, 3]]
    assert middles(plots(mosaic, CORNERS, 3, 2, serpentine=False))[3] == [2, -4]


def in_degrees():
    to_degrees = pyproj.Transformer.from_crs("EPSG:32755", "EPSG:4326", always_xy=True)
    return np.column_stack(to_degrees.transform(*CORNERS.T))


@pytest.mark.parametrize(
    "corners",
    [
        "50,50 350,50 350,250 50,250",
        "50;50;350;50;50;250;350;250",  # as a page is read
        in_degrees(),
        in_degrees()[:, ::-1],
    ],
)
def test_corners_in_any_system_give_the_same_grid(mosaic, corners):
    assert middles(plots(mosaic, corners, 3, 2)) == middles(plots(mosaic, CORNERS, 3, 2))


def test_the_buffer_is_in_true_metres_on_a_skewed_trial_in_degrees(tmp_path):
    grid = {"crs": "EPSG:4326", "origin": (10, 60), "pixel": (1e-6, 1e-6)}
    mosaic = write_mosaic(tmp_path / "north.tif", np.full((300, 400, 3), 99, np.uint8), **grid)
    corners = "20,20 300,20 380,280 100,280"
    whole = plots(mosaic, corners, 1, 1).to_crs("EPSG:32632").geometry[0]
    inner = plots(mosaic, corners, 1, 1, buffer=1.5).to_crs("EPSG:32632").geometry[0]
    assert inner.hausdorff_distance(whole.buffer(-1.5, join_style="mitre")) < 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corners": "1,2 3,4 5,6"}, "four pairs"),
        ({"corners": CORNERS + 100}, "do not enclose"),
        ({"corners": CORNERS[[0, 2, 1, 3]]}, "go round"),
        ({"buffer": (0.1, 1.1)}, "2.00 by 2.00 m"),
        ({"rows": 0}, "from 1"),
        ({"field_book": pd.DataFrame({"plot": [1, 7]})}, "plots 1 to 6, and not '7'"),
        ({"field_book": pd.DataFrame({"range": [1, 1], "row": [2, 2]})}, "same plot"),
    ],
)
def test_a_wrong_layout_is_refused(mosaic, change, message):
    with pytest.raises(QuadratError, match=message):
        plots(mosaic, **{"corners": CORNERS, "rows": 3, "ranges": 2} | change)


def test_corners_that_fit_two_ways_are_not_guessed(tmp_path):
    pixels = np.full((100, 100, 3), 99, np.uint8)
    mosaic = write_mosaic(tmp_path / "local.tif", pixels, pixel=(1, 1), origin=(0, 100))
    with pytest.raises(QuadratError, match="--corners-in map or --corners-in pixels"):
        plots(mosaic, "10,10 50,10 50,30 10,30", 1, 1)
    assert plots(mosaic, "10,10 50,10 50,30 10,30", 1, 1, corners_in="pixels").total_bounds[1] == 70


def test_a_field_book_joins_by_position_or_by_number(mosaic, tmp_path):
    (tmp_path / "book.csv").write_text("Plot,Range,Row,Entry,N\nB1,2,1,007,60\nA3,1,3,012,0.5\n")
    plots(mosaic, CORNERS, 3, 2, field_book=tmp_path / "book.csv", output=tmp_path / "plots.gpkg")
    grid = geopandas.read_file(tmp_path / "plots.gpkg").dropna()
    assert grid.drop(columns="geometry").to_numpy().tolist() == [
        ["A3", 1, 3, "012", 0.5],
        ["B1", 2, 1, "007", 60],
    ]
    assert middles(grid) == [[6, -2], [2, -4]]

    book = pd.DataFrame({"plot": [203, 202, 201, 103, 102, 101], "variety": list("fedcba")})
    assert plots(mosaic, CORNERS, 3, 2, field_book=book)["variety"].tolist() == list("abcdef")


# Blue, green, red, red edge and near infrared, as a multispectral camera orders them.
SOIL, PLANT = np.array([60, 85, 120, 130, 140]), np.array([40, 170, 40, 120, 240])


def write_flight(path, grown, bands=slice(None), names=("Blue", "Green", "Red", "Red edge", "NIR")):
    """The plants fill `grown` pixels from the west of each plot of 100, and none of the last."""
    is_plant = np.zeros((300, 400), bool)
    for left in (50, 150, 250):
        is_plant[50:250, left : left + grown] = True
    is_plant[150:, :150] = False
    noise = np.random.default_rng(0).integers(-9, 10, (300, 400, 1))
    write_mosaic(path, (np.where(is_plant[..., None], PLANT, SOIL) + noise).astype(np.uint8)[..., bands])
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names[bands] if names else dataset.descriptions
    return path


@pytest.fixture(scope="module")
def layer(mosaic):
    book = pd.DataFrame({"plot": range(1, 7), "treatment": ["<b>wet", "dry"] * 3})
    plots(mosaic, CORNERS, 3, 2, field_book=book, output=mosaic.with_name("plots.gpkg"))
    return mosaic.with_name("plots.gpkg")


def test_indices_over_a_plot_and_over_its_plants(cover_model, layer, tmp_path):
    flight = write_flight(tmp_path / "flight.tif", 50)
    table = cover_model.predict(flight, polygons=layer, indices="exg,VARI,ndvi,ndre", maps=tmp_path / "maps")
    with rasterio.open(flight) as pixels, rasterio.open(table["map"][0]) as classes:
        blue, green, red, edge, nir = pixels.read()[:, 50:150, 150:250].astype(float)
        is_plant = classes.read(1)[50:150, 150:250] == 1
    expected = {
        "exg": (2 * green - red - blue) / (red + green + blue),
        "vari": (green - red) / (green + red - blue),
        "ndvi": (nir - red) / (nir + red),
        "ndre": (nir - edge) / (nir + edge),
    }
    for name, values in expected.items():
        assert table[name][1] == pytest.approx(values.mean(), abs=1e-4)
        assert table[f"{name}_plant"][1] == pytest.approx(values[is_plant].mean(), abs=1e-4)
    assert table["ndvi_plant"][1] == pytest.approx(200 / 280, abs=0.06)
    assert not {"ndvi_soil", "ndvi_water"} & set(table)


def test_an_index_needs_its_bands(cover_model, tmp_path):
    colours = cover_model.predict(write_flight(tmp_path / "rgb.tif", 0, slice(3)), indices=["exg", "ndvi"])
    assert colours["exg"][0] == pytest.approx(-10 / 265, abs=0.002)
    assert np.isnan(colours["ndvi"][0])
    assert "no NDVI" in colours["note"][0]

    told = cover_model.with_settings({"bands": "3,2,1,5"})
    unnamed = told.predict(write_flight(tmp_path / "five.tif", 0, names=None), indices="ndvi")
    assert unnamed["ndvi"][0] == pytest.approx(20 / 260, abs=0.002)
    with pytest.raises(QuadratError, match="ndvi"):
        cover_model.predict(tmp_path / "rgb.tif", indices="nvdi")


def test_flights_give_a_row_per_plot_and_date_and_curves(run, cover_model, tmp_path):
    flights = [
        write_flight(tmp_path / f"{day}.tif", grown)
        for day, grown in [("b_20250702", 80), ("2025-06-14", 30)]
    ]
    corners = [f"{x},{y}" for x, y in in_degrees()[:, ::-1]]  # unquoted, and negative
    layer = tmp_path / "plots.geojson"
    assert (
        run("plots", flights[0], "--corners", *corners, "--rows", 3, "--ranges", 2, "-o", layer).status == 0
    )
    table = cover_model.predict(flights, polygons=layer, indices="exg", report=tmp_path / "trial.html")
    shares = table.pivot(index="plot", columns="date", values="plant_percent")
    assert list(shares) == ["2025-06-14", "2025-07-02"]
    assert shares.to_numpy() == pytest.approx(np.array([[30, 80]] * 5 + [[0, 0]]), abs=6)
    page = (tmp_path / "trial.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("Mosaics", "Heat map: plant", "Over the flights: ExG"))
    assert f">{table['plant_m2'][:6].sum():.1f}<" in page
