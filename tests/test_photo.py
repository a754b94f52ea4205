import struct
from datetime import datetime

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from quadrat.errors import PhotoError
from quadrat.io.photos.photo import read_photo
from quadrat.vision.tiling import Tiling, grid

UPRIGHT = np.kron(np.random.default_rng(0).integers(0, 255, (2, 4, 3)), np.ones((16, 16, 1))).astype(np.uint8)
# How a camera stores the upright picture, by the EXIF standard's table.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"photo.{suffix}"
    Image.fromarray(STORED[orientation]).save(
        path, exif=exif, **({"subsampling": 0} if suffix == "jpg" else {})
    )
    photo = read_photo(path)
    assert photo.size == (64, 32)
    assert np.abs(np.asarray(photo.pixels(), float) - UPRIGHT).mean() < 6


def test_a_tag_of_the_wrong_type_does_not_stop_a_photo(tmp_path):
    entries = [(274, 3, 1, b"\6\0\0\0"), (282, 2, 3, b"72\0\0")]  # orientation 6; resolution as text
    exif = (
        b"Exif\0\0II*\0\10\0\0\0\2\0"
        + b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
        + bytes(4)
    )
    Image.fromarray(STORED[6]).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg").pixels().size == (64, 32)


def test_date_and_southern_position(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:09:03 10:20:30"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (41.0, 30.0, 36.0), 3: "E", 4: (147.0, 15.0, 0.0)})
    Image.fromarray(UPRIGHT).save(tmp_path / "a.jpg", exif=exif)
    photo = read_photo(tmp_path / "a.jpg")
    assert photo.taken == datetime(2024, 9, 3, 10, 20, 30)
    assert photo.position == pytest.approx((-41.51, 147.25))


@pytest.mark.parametrize("mode", ["RGBA", "P", "CMYK"])
def test_other_modes_give_the_same_colours(tmp_path, mode):
    image = Image.fromarray(UPRIGHT)
    (image.quantize(8) if mode == "P" else image.convert(mode)).save(tmp_path / "a.tif")
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels(), UPRIGHT)


def test_bad_photos_are_named_for_their_fault(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)).save(
        tmp_path / "a.jpg"
    )
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:9000])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("not pixels")
    Image.new("L", (9, 9)).save(tmp_path / "grey.jpg")
    faults = {
        "cut": "truncated",
        "empty": "empty",
        "text": "not a photo",
        "grey": "colour",
        "gone": "not found",
    }
    for name, fault in faults.items():
        with pytest.raises(PhotoError, match=fault):
            read_photo(tmp_path / f"{name}.jpg").pixels(8)


def test_real_cameras(data):
    assert read_photo(data / "formats/drone/DJI_0024.JPG").position is not None
    phone = read_photo(data / "formats/phone/IMG_5195.HEIC")
    assert phone.pixels().size == phone.size
    upright, *turned = (
        np.asarray(read_photo(p).pixels(8), float) for p in sorted(data.glob("formats/orientation/*"))
    )
    assert all(np.abs(other - upright).mean() < 5 for other in turned)


@given(st.integers(1, 999), st.integers(1, 999), st.integers(1, 5), st.integers(1, 5))
def test_a_grid_covers_its_region_once(width, height, rows, columns):
    boxes = np.array(grid((0, 0, width, height), rows, columns))
    assert np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) == pytest.approx(width * height / rows / columns)
    assert len({tuple(box) for box in boxes}) == rows * columns
    assert (*boxes[0, :2], *boxes[-1, 2:]) == (0, 0, width, height)


def test_tiles_are_the_photo_row_by_row():
    tiles = Tiling(rows=2, columns=4, size=16, shape=2.0).tiles(Image.fromarray(UPRIGHT))
    assert np.array_equal(tiles[6], UPRIGHT[16:, 32:48])
    top = Tiling(rows=1, columns=4, size=16, shape=2.0, crop_bottom=0.5).tiles(Image.fromarray(UPRIGHT))
    assert np.array_equal(top, tiles[:4])


@pytest.mark.parametrize(("flip", "axes"), [("horizontal", 1), ("vertical", 0), ("both", (0, 1))])
def test_flipped_tiles_are_the_flipped_photos(flip, axes):
    pixels = np.random.default_rng(1).integers(0, 255, (32, 64, 3), np.uint8)
    plain, flipped = (Tiling(rows=2, columns=4, size=16, shape=2.0, flip=way) for way in ("none", flip))
    assert np.array_equal(
        flipped.tiles(Image.fromarray(pixels)), plain.tiles(Image.fromarray(np.flip(pixels, axes)))
    )


def test_another_shape_is_cropped_not_stretched():
    assert Tiling(rows=1, columns=2, size=16, shape=2.0).region((400, 300)) == (0, 50, 400, 250)


@pytest.mark.parametrize("suffix", ["tif", "bmp", "webp"])
def test_a_copy_that_stopped_halfway_is_not_read(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)).save(path)
    whole = path.read_bytes()
    assert read_photo(path).pixels().size == (200, 200)
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(PhotoError, match="cannot be read"):
        read_photo(path).pixels()


def test_the_lens_is_found_from_the_sensor_if_it_is_not_stated(tmp_path):
    exif, tag = Image.Exif(), ExifTags.Base
    exif[tag.Make] = "Canon\0"
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {
            tag.FocalLength: 18.0,
            tag.FocalLengthIn35mmFilm: 0,
            tag.ExifImageWidth: 6000,
            tag.ExifImageHeight: 4000,
            tag.FocalPlaneXResolution: 6000 / 22.5 * 25.4,  # an APS-C sensor, 22.5 mm wide
            tag.OffsetTimeOriginal: "-03:30",
        }
    )
    Image.fromarray(UPRIGHT).save(tmp_path / "a.jpg", exif=exif)
    photo = read_photo(tmp_path / "a.jpg")
    assert photo.camera.focal_35mm == pytest.approx(18 * 1.6)
    assert (photo.camera.make, photo.camera.recorded_size) == ("Canon", (6000, 4000))
    assert photo.utc_offset.total_seconds() == -3.5 * 3600


NOISE = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
ENCODINGS = [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
HOLES = {"zeros": bytes(4096), "erased flash": b"\xff" * 4096, "dropped": b""}


@pytest.mark.parametrize("encoding", ENCODINGS, ids=str)
@pytest.mark.parametrize("hole", HOLES)
def test_a_jpeg_with_a_hole_is_damaged(tmp_path, encoding, hole):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg", **encoding)
    whole = path.read_bytes()
    path.write_bytes(whole[:9000] + HOLES[hole] + whole[9000 + 4096 :])
    for reduction in (1, 8):
        with pytest.raises(PhotoError, match="cannot be read"):
            read_photo(path).pixels(reduction)


@pytest.mark.parametrize("encoding", ENCODINGS, ids=str)
def test_a_jpeg_with_a_grey_border_or_a_trailer_is_whole(tmp_path, encoding):
    Image.fromarray(np.pad(NOISE, [(0, 900), (0, 0), (0, 0)], constant_values=128)).save(
        path := tmp_path / "a.jpg", **encoding
    )
    whole, expected = path.read_bytes(), np.asarray(Image.open(path))
    padded = [] if "progressive" in encoding else [whole[:-2] + bytes(700) + whole[-2:]]
    for content in (whole, whole + bytes(5000), whole + b"video" * 999, *padded):
        path.write_bytes(content)
        assert np.array_equal(read_photo(path).pixels(), expected)


def test_colour_is_converted_by_what_its_space_is(tmp_path):
    """The expected values come from the published matrices between the linear spaces."""
    leaf = np.array([110, 140, 60]) / 255

    def srgb(linear):
        return pytest.approx(255 * (1.055 * linear ** (1 / 2.4) - 0.055), abs=2)

    def read(**tags):
        Image.new("RGB", (16, 16), (110, 140, 60)).save(tmp_path / "a.jpg", quality=100, **tags)
        return np.array(read_photo(tmp_path / "a.jpg").pixels().getpixel((8, 8)))

    from_adobe = np.array([[1.3982, -0.3982, 0], [0, 1, 0], [0, -0.0429, 1.0429]])
    from_p3 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.ColorSpace: 65535, ExifTags.IFD.Interop: {1: "R03"}}
    )
    assert read(exif=exif) == srgb(from_adobe @ leaf**2.2)

    named_srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert (read(exif=exif, icc_profile=named_srgb) == read()).all()
    p3 = bytearray(named_srgb)
    for tag, primary in {
        b"rXYZ": (0.5151, 0.2412, -0.001),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }.items():
        (offset,) = struct.unpack_from(">I", p3, p3.index(tag) + 4)
        struct.pack_into(">3i", p3, offset + 8, *(round(value * 65536) for value in primary))
    assert read(icc_profile=bytes(p3)) == srgb(from_p3 @ ((leaf + 0.055) / 1.055) ** 2.4)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(("white", "interleave"), [(1, "pixel"), (255, "band")])
def test_a_float_tiff_is_a_photo(tmp_path, white, interleave):
    values = (UPRIGHT * (white / 255)).astype(np.float32)
    values[:4] = np.nan
    shape = {"width": 64, "height": 32, "count": 3, "dtype": "float32", "interleave": interleave}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", **shape) as dataset:
        dataset.write(np.moveaxis(values, -1, 0))
    photo = read_photo(tmp_path / "a.tif")
    assert np.array_equal(np.asarray(photo.pixels())[4:], UPRIGHT[4:])
    assert np.asarray(photo.opacity()).any(axis=1).tolist() == [False] * 4 + [True] * 28
