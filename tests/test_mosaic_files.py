"""Mosaics and polygons as drone software and GIS write them."""

import zipfile
from contextlib import closing

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from drawing import write_mosaic
from PIL import Image

from quadrat.errors import PhotoError, QuadratError
from quadrat.io.geo import borders
from quadrat.io.geo.polygons import read_polygons
from quadrat.io.scene import Channels, files_of, open_scene

ROWS, COLUMNS = np.mgrid[:240, :320]
FLOWN = (abs(ROWS - 120) / 130 + abs(COLUMNS - 160) / 175) < 1  # a diamond that reaches all four edges
BLOTCHES = np.random.default_rng(0).integers(50, 230, (30, 40, 3), np.uint8)
GROUND = np.array(Image.fromarray(BLOTCHES).resize((320, 240), Image.Resampling.BILINEAR))
GROUND[100:130, 100:130], GROUND[100:130, 190:220] = 0, 255  # a deep shadow, and a white panel


def bordered(fill, ground=GROUND):
    return np.where(FLOWN[..., None], ground, fill).astype(ground.dtype)


def read(path, **channels):
    """Pixels, where they are valid, and notes. Strips and the whole must agree."""
    with closing(open_scene(path, Channels(**channels))) as scene:
        pixels, valid = scene.read((0, 0, *scene.size), scene.size)
        valid = np.ones(pixels.shape[:2], bool) if valid is None else valid
        for top in range(0, 240, 60):
            strip = scene.valid(top, top + 60)
            assert np.mean(valid[top : top + 60] == (True if strip is None else strip)) > 0.999
        return pixels, valid, list(scene.notes)


def name_bands(path, names):
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names
    return path


UNIT, DEEP = GROUND / np.float32(255), GROUND * np.uint16(257)
UNTAGGED = {
    "black": (bordered(0), {}),
    "white": (bordered(255), {}),
    "wrong nodata": (bordered(0), {"nodata": 7}),
    "opaque alpha": (np.dstack([bordered(0), np.full(FLOWN.shape, 255, np.uint8)]), {}),
    "16-bit black": (bordered(0, DEEP), {}),
    "16-bit white": (bordered(65535, DEEP), {}),
    "signed": (bordered(-32768, GROUND.astype(np.int16)), {}),
    "-10000": (bordered(-10000, UNIT), {}),
    "-1": (bordered(-1, UNIT), {}),
    "lowest float": (bordered(np.finfo(np.float32).min, UNIT), {}),
    "mask band": (np.dstack([bordered(90), FLOWN * np.uint8(255)]), {"photometric": "rgb"}),
    "mask of ones": (np.dstack([bordered(0.3, UNIT), FLOWN.astype(np.float32)]), {}),
}


@pytest.mark.parametrize("kind", UNTAGGED)
@pytest.mark.parametrize("overview_side", [2048, 50])
def test_an_untagged_border_is_left_out_and_nothing_else(tmp_path, monkeypatch, kind, overview_side):
    monkeypatch.setattr(borders, "_OVERVIEW_SIDE", overview_side)
    pixels, valid, _ = read(write_mosaic(tmp_path / "a.tif", UNTAGGED[kind][0], **UNTAGGED[kind][1]))
    assert (valid == FLOWN).all()
    assert (pixels[FLOWN] == GROUND[FLOWN]).all()


@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("way", ["untagged", "tagged", "saved again"])
def test_a_jpeg_fringe_goes_with_its_border(tmp_path, fill, way):
    ground = GROUND.clip(50, 200)
    options = {"compress": "jpeg", "photometric": "ycbcr", "nodata": fill if way == "tagged" else None}
    path = write_mosaic(tmp_path / "a.tif", bordered(fill, ground), **options)
    if way == "saved again":
        with rasterio.open(path) as dataset:
            path = write_mosaic(tmp_path / "b.tif", np.moveaxis(dataset.read(), 0, -1))
    valid = read(path)[1]
    assert valid.sum() == pytest.approx(FLOWN.sum(), rel=0.005) and (valid != FLOWN).mean() < 0.005


@pytest.mark.parametrize("fill", [1, 254])
def test_a_border_may_be_a_level_off(tmp_path, fill):
    assert (read(write_mosaic(tmp_path / "a.tif", bordered(fill)))[1] != FLOWN).mean() < 0.002


def test_ground_that_is_black_or_white_at_the_edge_is_no_border(tmp_path):
    pixels = GROUND.copy()
    pixels[:, 140:180], pixels[:9, :9] = 255, 0  # a strip of white mulch, and a shadow
    _, valid, notes = read(write_mosaic(tmp_path / "a.tif", pixels))
    assert valid.all() and not notes


def test_a_mosaic_without_a_georeference_loses_its_border_and_says_so(tmp_path):
    pixels = np.pad(bordered(0)[:200], [(0, 40), (0, 0), (0, 0)])
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    _, valid, notes = read(tmp_path / "a.tif")
    assert (valid == FLOWN & (ROWS < 200)).all() and notes == ["black border left out"]


@pytest.mark.parametrize(
    "names",
    [
        ["Blue", "Green", "Red", "Red edge", "NIR"],
        ["B", "G", "R", "RE", "NIR"],
        ["Blue-475", "Green-560", "Red-668", "RedEdge-717", "Near infrared"],
        ["475 nm", "560 nm", "668 nm", "717 nm", "842nm"],
    ],
)
def test_bands_are_known_by_their_names(tmp_path, names):
    stack = np.dstack([GROUND[..., ::-1], GROUND[..., :2] // 2])
    path = name_bands(write_mosaic(tmp_path / "a.tif", stack, photometric="rgb"), names)
    assert (read(path)[0] == GROUND).all()
    with closing(open_scene(path, Channels(), Channels(bands=[1, 2, 3], kind="5 × uint8"))) as scene:
        assert scene.named_bands == {"blue": 1, "green": 2, "red": 3, "red_edge": 4, "nir": 5}
        assert (scene.values(["nir"], (10, 20, 30, 50))[0] == stack[20:50, 10:30, 4]).all()


def test_false_colour_is_not_taken_for_colour(tmp_path):
    with pytest.raises(PhotoError, match=r"nir, red, green.*--bands"):
        read(name_bands(write_mosaic(tmp_path / "a.tif", GROUND), ["NIR", "Red", "Green"]))


@pytest.fixture
def vrt(tmp_path):
    rasterio.shutil.copy(write_mosaic(tmp_path / "tile.tif", bordered(0)), tmp_path / "a.vrt", "VRT")
    return tmp_path / "a.vrt"


def test_a_vrt_is_its_tiles(vrt):
    outer = vrt.with_name("outer.vrt")
    outer.write_text(vrt.read_text().replace("tile.tif", r"D:\flights\a.vrt"))
    for path in (vrt, outer):
        pixels, valid, _ = read(path)
        assert (valid == FLOWN).all() and (pixels == bordered(0)).all()
        assert vrt.with_name("tile.tif") in files_of(path)


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("tile.tif", "gone.tif", "gone.tif is missing"),
        ("tile.tif", "a.vrt", "contains itself"),
        ("tile.tif", "notes.txt", "not a TIFF"),
        ("tile.tif", "/vsizip/tiles.zip/tile.tif", "only files on this computer"),
        ("tile.tif", "file:///tile.tif", "only files on this computer"),
        ("SourceFilename", "sourcefilename", "save it as a GeoTIFF"),
        ('band="1"', 'band="1" subClass="VRTDerivedRasterBand"', "save it as a GeoTIFF"),
    ],
)
def test_a_vrt_may_only_name_rasters_on_this_computer(vrt, old, new, why):
    vrt.with_name("notes.txt").write_text("<GDAL_WMS/>")
    vrt.write_text(vrt.read_text().replace(old, new))
    with pytest.raises(PhotoError, match=why):
        read(vrt)


def placemark(name, west):
    ring = f"{west},-38,0 {west + 1},-38,0 {west + 1},-37,0 {west},-38,0"
    shape = f"<Polygon><outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing>"
    return f"<Placemark><name>{name}</name>{shape}</outerBoundaryIs></Polygon></Placemark>"


@pytest.mark.parametrize("suffix", [".kml", ".kmz"])
def test_kml_gives_the_polygons_of_all_its_folders(tmp_path, suffix):
    gate = "<Placemark><name>gate</name><Point><coordinates>145,-38</coordinates></Point></Placemark>"
    text = (
        '<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://www.opengis.net/kml/2.2"><Document>'
        f"<Folder><name>Home</name>{gate}{placemark('Top', 145)}</Folder>"
        f"<Folder><name>Lease</name>{placemark('Creek', 147)}</Folder></Document></kml>"
    )
    (tmp_path / "a.kml").write_text(text)
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    layer = read_polygons(tmp_path / f"a{suffix}")
    assert layer.columns.to_dict("list") == {"Name": ["Top", "Creek"], "folder": ["Home", "Lease"]}
    assert layer.shapes.bounds["minx"].tolist() == [145, 147]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp"])
def test_features_with_no_shape_are_left_out(tmp_path, suffix):
    shapes, path = [None, shapely.box(0, 0, 1, 1), shapely.Polygon()], tmp_path / f"a{suffix}"
    geopandas.GeoDataFrame({"name": list("abc")}, geometry=shapes, crs=4326).to_file(path)
    layer = read_polygons(path)
    assert (layer.columns["name"].tolist(), layer.numbers) == (["b"], [2])
    path.write_text("<OGRVRTDataSource/>")
    with pytest.raises(QuadratError, match="cannot be read"):
        read_polygons(path)
