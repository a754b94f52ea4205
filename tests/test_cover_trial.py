"""A field trial: the grid, the field book, indices, flights and the report."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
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
