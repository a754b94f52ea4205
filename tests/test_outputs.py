"""The one rule: only Quadrat's own output, unedited and of the same source, is replaced unasked."""

import shutil
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from PIL import Image

from quadrat.errors import QuadratError
from quadrat.io.geo.legend_file import legend_file_of, write_legend_file
from quadrat.io.outputs import receipts
from quadrat.io.outputs.rule import check_replaceable, new_output
from quadrat.run.maps import map_paths, remove_map, save_map
from quadrat.run.sources import Entry

RESULTS = pd.DataFrame({"photo": ["a.jpg"], "status": "ok", "paddock": "N", "total_g": 3, "total_g_high": 5})
WRITERS = {
    ".csv": lambda table, path: table.to_csv(path, index=False),
    ".xlsx": lambda table, path: table.to_excel(path, index=False),
    ".parquet": lambda table, path: table.to_parquet(path),
}


@pytest.fixture(autouse=True)
def this_computer(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("receipts")
    monkeypatch.setattr(receipts, "_folder", lambda: folder)


def photo(path, seed=0, width=32):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (32, width, 3), np.uint8)).save(path)
    return path


def refused(path, why, **options):
    with pytest.raises(QuadratError, match=why):
        check_replaceable(path, **options)
    check_replaceable(path, overwrite=True, **options)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_table_is_replaced_until_someone_types_in_it(tmp_path, suffix):
    path, table = tmp_path / "a" / f"points{suffix}", pd.DataFrame({"photo": ["a.jpg"], "class": "grass"})
    with new_output(path) as scratch:
        WRITERS[suffix](table, scratch)
    check_replaceable(path)
    check_replaceable(shutil.copytree(tmp_path / "a", tmp_path / "moved") / path.name)
    WRITERS[suffix](table.assign(**{"class": "moss"}), path)
    refused(path, "edited since")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_table_from_another_computer_is_known_by_its_columns(tmp_path, suffix):
    path = tmp_path / f"r{suffix}"
    WRITERS[suffix](RESULTS, path)
    check_replaceable(path)
    for table in (RESULTS.assign(weighed_g=4), RESULTS.drop(columns="status"), RESULTS.iloc[:, :3]):
        WRITERS[suffix](table, path)
        refused(path, "not Quadrat's own")


def test_results_that_were_moved_and_then_corrected_are_kept(tmp_path):
    results = RESULTS.assign(model="pasture 33a7b243")
    with new_output(tmp_path / "r.csv") as scratch:
        results.to_csv(scratch, index=False)
    results.assign(total_g=4).to_csv(tmp_path / "weighed.csv", index=False)
    refused(tmp_path / "weighed.csv", "edited since")


def test_an_input_is_never_replaced(tmp_path, monkeypatch):
    RESULTS.to_csv(tmp_path / "r.csv", index=False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(QuadratError, match="is an input"):
        check_replaceable("r.csv", overwrite=True, inputs=[None, RESULTS, "gone.csv", tmp_path / "r.csv"])


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_map_is_replaced_only_by_one_of_the_same_photo(tmp_path, suffix):
    may, june = photo(tmp_path / "may" / "a.png"), photo(tmp_path / "june" / "a.png", seed=1)
    path = tmp_path / "maps" / f"a{suffix}"
    save_map(Image.new("RGB", (8, 8)), path, source=may)
    check_replaceable(path, source=may)
    refused(path, "another photo", source=june)
    check_replaceable(path, source=photo(tmp_path / "moved.png"))
    refused(path, "another photo", source=photo(may, width=40))
    may.write_text("damaged")
    check_replaceable(path, source=may)
    with Image.open(path) as image:
        edited = image.copy()
    edited.putpixel((0, 0), (255, 0, 0))
    edited.save(path)
    refused(path, "edited", source=may)
    remove_map(path, may)
    assert path.exists()


@pytest.mark.parametrize(("layer", "left"), [("cover", []), ("plots", ["a.gpkg"])])
def test_a_failed_mosaic_leaves_no_map_or_companion(tmp_path, layer, left):
    source, path = photo(tmp_path / "a.tif"), tmp_path / "maps" / "a.tif"
    with new_output(path, source) as scratch:
        photo(scratch)
    write_legend_file(path, {0: "soil", 2: "crop"})
    with new_output(path.with_suffix(".gpkg"), source) as scratch:
        geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=4326).to_file(scratch, layer=layer)
    source.write_text("damaged")
    (target,) = map_paths([Entry("a.tif", source)], path.parent, [".png"])
    remove_map(target, source)
    assert [file.name for file in path.parent.iterdir()] == left


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_looking_in_qgis_is_no_edit_but_changing_a_cell_is(tmp_path):
    layer, class_map = tmp_path / "plots.gpkg", tmp_path / "a.tif"
    with new_output(layer) as scratch:
        geopandas.GeoDataFrame({"plot": [1]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326).to_file(scratch)
    with closing(sqlite3.connect(layer)) as database:
        database.executescript("PRAGMA journal_mode=WAL; VACUUM; PRAGMA journal_mode=DELETE")
    check_replaceable(layer)
    geopandas.read_file(layer).to_file(layer, layer="mine")
    refused(layer, "edited")

    Image.new("L", (8, 8)).save(class_map)
    write_legend_file(class_map, {0: "soil", 2: "crop"})
    with rasterio.open(class_map) as dataset:
        dataset.stats()
    legend = legend_file_of(class_map)
    assert "STATISTICS" in legend.read_text()
    check_replaceable(legend)
    legend.write_text(legend.read_text().replace("crop", "maize"))
    refused(legend, "edited")
