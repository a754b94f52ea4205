"""Files as people really save them give the clean result, for every task."""

import io
import shutil
import struct
import unicodedata
import zipfile
import zlib

import cv2
import numpy as np
import pandas as pd
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from PIL import Image, ImageCms

import quadrat
from quadrat import QuadratError
from quadrat.errors import PhotoError
from quadrat.io.photos import photo
from quadrat.io.photos.photo import read_photo
from quadrat.io.tables import sheets
from quadrat.io.tables.table import read_table

COLOURS = np.kron([[[200, 60, 40], [60, 160, 70]], [[90, 90, 200], [150, 130, 90]]], np.ones((32, 32, 1)))
COLOURS = COLOURS.astype(np.uint8)


def test_every_lossless_form_and_name_gives_one_result_and_a_map_of_its_own(task, tmp_path):
    _, model, truth, _ = task
    image, folder = Image.open(truth.parent / pd.read_csv(truth)["photo"][2]), tmp_path / "prés du haut"
    for name in ("north", "south"):
        (folder / name).mkdir(parents=True)
        image.save(folder / name / "a.png")
    (exif := Image.Exif())[0x0112] = 6
    image.rotate(90, expand=True).save(folder / "turned.PNG", exif=exif)
    image.convert("RGBA").save(folder / "alpha.png")
    image.convert("CMYK").save(folder / "cmyk.TIF")
    image.save(folder / "=web p.webp", lossless=True)
    for name in ("deep.png", "deep.tiff"):
        cv2.imencode(name, np.asarray(image)[..., ::-1] * np.uint16(257))[1].tofile(folder / name)
    for name in ("Thumbs.db", ".DS_Store", "._alpha.png"):
        (folder / name).write_text("clutter")
    results = model.predict(folder, maps=tmp_path / "maps")
    assert results["photo"].nunique() == len(list((tmp_path / "maps").iterdir())) == 8
    assert (results["status"] == "ok").all()
    distinct = results.drop(columns=["photo", "map"], errors="ignore").drop_duplicates()
    assert len(distinct) == len(results) / 8


def test_heic_under_a_jpeg_name_and_the_first_of_several_pictures(tmp_path, monkeypatch):
    image = Image.fromarray(COLOURS)
    pillow_heif.from_pillow(image).save(tmp_path / "a.jpg", quality=95)
    image.save(tmp_path / "b.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))], quality=95)
    for name in ("a.jpg", "b.jpg"):
        assert np.abs(np.asarray(read_photo(tmp_path / name).pixels(), float) - COLOURS).mean() < 3
    monkeypatch.setattr(photo, "_reads_heic", lambda: False)
    with pytest.raises(PhotoError, match="'heic' extra"):
        read_photo(tmp_path / "a.jpg")


def test_a_colour_profile_is_applied(tmp_path):
    """This one's red and green primaries are sRGB's, swapped."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
    Image.fromarray(COLOURS[..., [1, 0, 2]]).save(tmp_path / "a.png", icc_profile=profile)
    assert np.abs(np.asarray(read_photo(tmp_path / "a.png").pixels(), float) - COLOURS).max() <= 2


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
@pytest.mark.parametrize(
    ("kind", "rest"),
    [
        ("JPEG", b""),
        ("JPEG", b"\xff\xd9"),
        ("JPEG", bytes(10**6)),
        ("PNG", b""),
        ("WEBP", b""),
        ("TIFF", b""),
    ],
    ids=lambda own: str(own)[:9],
)
def test_a_truncated_photo_is_never_read(rows, tmp_path, kind, rest, kept):
    Image.open(rows["photo"][0]).save(file := io.BytesIO(), kind)
    (tmp_path / "a.jpg").write_bytes(file.getvalue()[: int(kept * file.tell())] + rest)
    for reduction in (1, 8):
        with pytest.raises(PhotoError):
            read_photo(tmp_path / "a.jpg").pixels(reduction)


@pytest.mark.parametrize(
    ("size", "message"),
    [((16_000, 16_000), "250 megapixels"), ((10**5, 10**5), "250 megapixels"), ((9, 9000), "narrow")],
)
def test_a_photo_past_the_limits_is_refused_by_its_header(tmp_path, size, message):
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", *size) + file.getvalue()[24:29]
    stated = file.getvalue()[:12] + header + zlib.crc32(header).to_bytes(4) + file.getvalue()[33:]
    (tmp_path / "a.png").write_bytes(stated)
    with pytest.raises(PhotoError, match=message):
        read_photo(tmp_path / "a.png")


def test_a_table_past_the_limits_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_BYTES", 10**6)
    (tmp_path / "a.csv").write_text("photo\n" + "a.jpg\n" * 200_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(2 * 10**6))
    pd.DataFrame({"photo": np.zeros(sheets.MOST_ROWS + 1, bool)}).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(QuadratError, match="too large"):
            read_table(path)


def test_a_formatted_cell_in_a_workbooks_far_corner_does_no_harm(tmp_path):
    book = Workbook()
    book.active.append(["photo"]), book.active.append(["a.jpg"])
    book.active["XFD200000"].number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").text["photo"].tolist() == ["a.jpg"]


def test_a_path_typed_on_another_system_finds_its_photo(model, rows, tmp_path):
    (tmp_path / "Photos").mkdir()
    shutil.copy(rows["photo"][0], tmp_path / "Photos" / unicodedata.normalize("NFD", "pré.JPG"))
    (tmp_path / "a.csv").write_bytes("photo\r\nphotos\\pré.jpg\r\n".encode())
    assert model.predict(tmp_path / "a.csv")["total_g"][0] == model.predict(rows["photo"][0])["total_g"][0]


CELLS = st.text(st.sampled_from('aé1 ,;\t"\n=|'), max_size=8).map(str.strip)


@given(
    st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from(["utf-8-sig", "utf-8"])
)
def test_any_text_survives_any_delimiter_and_encoding(tmp_path_factory, notes, delimiter, encoding):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    pd.DataFrame({"photo": "a.jpg", "note": notes}).to_csv(
        path, sep=delimiter, encoding=encoding, index=False
    )
    assert read_table(path).text["note"].tolist() == notes


def test_a_plant_photo_that_is_filed_twice_is_learned_once(plants, small_dense, tmp_path):
    shutil.copytree(plants, tmp_path / "plants")
    shutil.copy(tmp_path / "plants/Viola odorata/0.png", tmp_path / "plants/Viola odorata/copy.png")
    model = quadrat.train("species", tmp_path / "plants", set=small_dense)
    assert len(model.data.digests) == len(list(plants.rglob("*.png")))
