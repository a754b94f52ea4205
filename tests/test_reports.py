import base64
import io
import re
import shutil

import pandas as pd
import pytest
from PIL import Image

import quadrat

MARKUP = "<script>alert(1)</script>$x_1$"
HEADINGS = {
    ("model", "cuts"): ["Feed wedge", "Composition", "Cover over time", "Walks", "Visits", "Photos"],
    ("species_model", "plots"): ["Commonest species", "Plots over time", "Evidence", "Lists"],
    ("cover_model", "masks"): ["Shares", "Maps", "Table"],
}


def headings(path):
    return re.findall(r"<h2>(.*?)</h2>", path.read_text(encoding="utf-8"))


def pictures(path):
    found = re.findall(r'data:image/jpeg;base64,([^"]+)', path.read_text(encoding="utf-8"))
    return [Image.open(io.BytesIO(base64.b64decode(own))) for own in found]


@pytest.mark.parametrize("fixtures", HEADINGS)
def test_reports_on_results_and_on_training(run, request, fixtures, tmp_path):
    model, truth = map(request.getfixturevalue, fixtures)
    model.save(tmp_path / "m")
    direct, later, trained = (tmp_path / f"{name}.html" for name in ("direct", "later", "trained"))
    options = ["-m", tmp_path / "m", "-o", tmp_path / "r.xlsx", "--maps", tmp_path / "maps"]
    assert run("predict", truth, *options, "--report", direct).status == 0
    assert run("report", tmp_path / "r.xlsx", "-o", later, "--photos", truth.parent).status == 0
    assert set(headings(direct)) >= set(HEADINGS[fixtures]) and len(pictures(direct)) > 5
    assert later.read_bytes() == direct.read_bytes()
    assert not re.search(r'(src|href)="(?!data:)', direct.read_text(encoding="utf-8"))
    assert run("report", tmp_path / "m", "-o", trained).status == 0
    assert headings(trained)[0] == "Scores" and "Predicted against measured" in headings(trained)
    assert ("Learning curves" in headings(trained)) == (model.task == "cover")


def test_a_later_report_finds_photos_as_their_table_named_them(model, rows, tmp_path):
    for name, photo in zip(["North/IMG_1.jpg", "South/IMG_2.jpg"], rows["photo"], strict=False):
        (tmp_path / name).parent.mkdir()
        Image.open(photo).convert("RGB").save(tmp_path / name)
    pd.DataFrame({"photo": ["IMG_1", "IMG_2"], "paddock": "Top"}).to_csv(tmp_path / "walk.csv", index=False)
    model.predict(tmp_path / "walk.csv", output=tmp_path / "results.csv")
    quadrat.report(tmp_path / "results.csv", page := tmp_path / "r.html")
    assert len(pictures(page)) == 2
    shutil.copy(tmp_path / "South/IMG_2.jpg", tmp_path / "South/IMG_1.jpg")
    quadrat.report(tmp_path / "results.csv", page)
    assert len(pictures(page)) == 1
    quadrat.report(tmp_path / "results.csv", page, photos=tmp_path / "South")
    assert len(pictures(page)) == 2


def test_text_stays_text_and_thumbnails_carry_no_exif(model, rows, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "S", 2: (41.0, 30.0, 0.0), 3: "E", 4: (147.0, 0.0, 0.0)})
    Image.open(rows["photo"][0]).save(tmp_path / "a.jpg", exif=exif, comment="private")
    shutil.copy(rows["photo"][1], tmp_path / "b.jpg")
    table = pd.DataFrame(
        {"photo": [tmp_path / "a.jpg", tmp_path / "b.jpg"], "paddock": MARKUP, "date": "2025-09-04"}
    )
    quadrat.report(model.predict(table), page := tmp_path / "r.html", target="3,000, 1,600")
    text = page.read_text(encoding="utf-8")
    assert "<script" not in text and "&lt;script&gt;" in text and "3,000 before grazing to 1,600" in text
    assert "<time>2025-09-04</time>" in text
    assert "Where the photos were taken" in headings(page)
    assert [(dict(own.getexif()), own.info.get("comment")) for own in pictures(page)] == [({}, None)] * 2
