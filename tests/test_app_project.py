"""The app below its page: the stored project, its export, its guards, and stopping it."""

import http.client
import io
import json
import mimetypes
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from drawing import write_mosaic
from PIL import ExifTags, Image
from serving import App

import quadrat
from quadrat.app.guards import LARGEST_MESSAGE, LARGEST_UPLOAD
from quadrat.app.project.folder import Project
from quadrat.app.wording import for_page
from quadrat.app.workflows.pasture import Pasture
from quadrat.errors import QuadratError

FORMAT_1 = Path(__file__).parent / "fixtures/project-1"


@pytest.fixture
def app(tmp_path, model):
    model.save(tmp_path / "models/biomass")
    with closing(App(tmp_path / "farm", tmp_path / "models")) as app:
        app.choose("biomass")
        yield app


def exported(app, folder, with_photos):
    job = app.finish(app.call("POST", "export", {"with_photos": with_photos}))
    folder.mkdir()
    (folder / "export.zip").write_bytes(app.client.get(job["result"]["download"]).data)
    ZipFile(folder / "export.zip").extractall(folder)
    return folder


def test_a_project_of_format_1_gives_back_all_that_was_put_in(tmp_path):
    with closing(App(Path(shutil.copytree(FORMAT_1, tmp_path / "moved")))) as app:
        state, project = app.call("GET", "biomass/state"), app.bench.project
        north = state["photos"][0]
        assert (north["name"], north["headline"]["figure"]) == ("Nørth/IMG_1.png", "2,140")
        assert north["fields"] == {
            "paddock": "Nørth",
            "date": "2025-05-01",
            "total_g": "41,5",
            "ruler_height_cm": "8",
        }
        assert state["settings"]["frame"] == "50x50" and state["paddockAreas"]["Nørth"]["value"] == "2.5"
        assert project.models.origins()["my farm"].base == "pasture"
        assert app.client.get("/api/photos/1/thumbnail").mimetype == "image/webp"

        app.call("POST", "photos/1/undo", {"is_random": False})
        folder = exported(app, tmp_path / "export", with_photos=True)
    points, random = (pd.read_csv(folder / name) for name in ("points.csv", "random-points.csv"))
    assert points[["x", "y", "class"]].values.tolist() == [[10, 12, "grass"], [30, 20, "soil"]]
    assert random[["x", "y", "class", "placement"]].values.tolist() == [[5, 6, "soil", "random"]]
    assert (folder / points["photo"][0]).is_file()
    species = pd.read_csv(folder / "species-labels.csv").fillna(0)
    assert species[["species", "right"]].values.tolist() == [["Poa annua", 0], ["Bellis perennis", 20]]
    assert pd.read_csv(folder / "photos.csv")["Notes"][0] == "wet"
    assert "Nørth" in next(folder.glob("paddocks/*/paddocks.geojson")).read_text(encoding="utf-8")


def test_what_is_not_a_project_is_refused_and_left_alone(tmp_path):
    (tmp_path / "holiday/maps").mkdir(parents=True)
    with pytest.raises(QuadratError, match="not a project"):
        Project(tmp_path / "holiday")
    assert [path.name for path in (tmp_path / "holiday").iterdir()] == ["maps"]
    with closing(Project(tmp_path / "farm")), pytest.raises(QuadratError, match="already open"):
        Project(tmp_path / "farm")
    with closing(sqlite3.connect(tmp_path / "farm/project.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(QuadratError, match="newer Quadrat"):
        Project(tmp_path / "farm")


@pytest.mark.parametrize("with_photos", [True, False])
def test_the_command_line_reads_the_export(app, run, rows, tmp_path, with_photos):
    for path, day, total in zip(rows["photo"][:6], rows["date"], rows["total_g"], strict=False):
        app.add(path, f"=North/{Path(path).name}", date=day, total_g=f"{total:.1f}".replace(".", ","))
    app.measure("biomass")
    folder, model = exported(app, tmp_path / "export", with_photos), app.folder / "models/biomass"
    assert run("predict", folder / "photos.csv", "-m", model, "-o", tmp_path / "again.csv").status == 0
    ours = pd.read_csv(folder / "results/biomass-photos.csv")
    assert ours["total_g"].tolist() == pd.read_csv(tmp_path / "again.csv")["total_g"].tolist()
    assert ours["paddock"][0] == "'=North"  # which a spreadsheet does not run
    assert run("adapt", folder / "cuts.csv", "-m", model, "-o", tmp_path / "adapted").status == 0
    assert quadrat.summarise(folder / "results/biomass-photos.csv")["photos"].sum() == 6


def test_a_model_that_is_deleted_while_it_is_made_again_stays_deleted(app, rows, monkeypatch):
    for place, path in enumerate(rows["photo"][:6]):
        app.add(path, date=f"2025-05-0{place + 1}", total_g=1.5 * rows["total_g"][place])
    assert app.finish(app.call("POST", "biomass/teach", {"name": "mine"}))["state"] == "done"
    teach = Pasture.teach

    def teach_and_delete(workflow, *arguments):
        app.bench.remove_model(workflow, "mine")
        return teach(workflow, *arguments)

    monkeypatch.setattr(Pasture, "teach", teach_and_delete)
    assert app.finish(app.call("POST", "biomass/teach", {"name": "mine", "is_redo": True}))["state"] == "done"
    assert not (app.folder / "models/mine").exists()


def test_a_target_before_grazing_needs_no_residual(monkeypatch):
    monkeypatch.setattr(Pasture, "setting_values", lambda *_: {"before_grazing": "3000"})
    monkeypatch.setattr("quadrat.app.workflows.pasture._outlines", lambda _: None)
    assert Pasture().report_options(None)["target"] == "3000,1500"


def test_a_calibration_that_makes_things_worse_is_not_chosen(app, model, rows):
    # Cuts that the model already gets right, but for errors that alternate from one walk to the next.
    estimates = model.predict(rows["photo"][:6])["total_g"]
    for place, (path, estimate) in enumerate(zip(rows["photo"], estimates, strict=False)):
        app.add(path, date=f"2025-05-0{place + 1}", total_g=round(estimate * (1.1, 0.9)[place % 2], 1))
    assert app.finish(app.call("POST", "biomass/teach", {"name": "mine"}))["state"] == "done"
    state = app.call("GET", "biomass/state")
    assert state["model"] == "biomass" and not state["models"][-1]["origin"]["summary"]["is_better"]


def test_a_model_s_folder_can_be_added_and_a_damaged_one_is_named_as_the_user_knows_it(app, tmp_path):
    def added(name, damage=b""):
        folder = tmp_path / "models/biomass"
        files = [(io.BytesIO(file.read_bytes() + damage), file.name) for file in folder.iterdir()]
        return app.client.post(f"/api/models?name={name}", data={"files": files}).json

    assert added("pasture") == {"name": "pasture (2)", "task": "biomass"}
    assert added("other", damage=b" ")["error"].startswith("The folder is damaged")


def test_the_app_and_the_command_line_give_photos_the_same_dates(app, model, rows, tmp_path):
    shot_on = {
        "2025-05-01/North/a.jpg": "2000:01:01",  # a clock that was never set
        "backup 2025-09-30/East/b.jpg": "2025:06:02",
        "backup 2025-09-30/South/c.jpg": "2025:07:03",
        "West/d.jpg": "2025:08:04",
    }
    ids = []
    for (name, day), photo in zip(shot_on.items(), rows["photo"], strict=False):
        (path := tmp_path / "roll" / name).parent.mkdir(parents=True)
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{day} 09:30:00"
        Image.open(photo).convert("RGB").save(path, exif=exif, quality=95)
        ids.append(app.add(path, name))
    (note,) = app.call("POST", "photos/dates", {"photos": ids})["notes"]
    assert "North/a.jpg" in note and "2000-01-01" in note
    days = ["2025-05-01", "2025-06-02", "2025-07-03", "2025-08-04"]
    assert [fields["date"] for fields in app.fields().values()] == days
    visits = model.predict(tmp_path / "roll", "paddocks", keep_unfamiliar=True, cropped=True)
    assert sorted(visits["date"].astype(str)) == days

    app.call("PUT", "fields", {"photos": ids[1:2], "name": "date", "value": "2025-06-01"})
    app.call("POST", "photos/dates", {"photos": ids})
    assert app.fields()["backup 2025-09-30/East/b.jpg"]["date"] == "2025-06-01"


def test_a_large_mosaic_is_shown_rightly_from_far_and_near(app, tmp_path):
    pixels = np.full((64, 9000, 3), (200, 60, 60), np.uint8)
    pixels[:, 6000:] = (60, 60, 200)
    photo = app.add(write_mosaic(tmp_path / "long.tif", pixels))
    for box, side in [("3000,0,9000,64", 600), ("5950,0,6050,64", 100)]:
        answer = app.client.get(f"/api/photos/{photo}/part?box={box}&side={side}")
        shown = np.asarray(Image.open(io.BytesIO(answer.data)).convert("RGB"))
        assert shown.shape[1] == side and np.mean(shown[..., 0] > 130) == pytest.approx(0.5, abs=0.02)


def test_paddock_outlines_give_areas_and_earlier_results_join_the_season(app, model, rows, tmp_path):
    def attach(kind, path):
        app.call("POST", f"attachments/{kind}", data={"files": (io.BytesIO(path.read_bytes()), path.name)})

    earlier = pd.DataFrame({"photo": rows["photo"][:1], "paddock": "Nørth", "date": "2025-04-01"})
    model.predict(earlier, output=tmp_path / "april.csv")
    attach("history", tmp_path / "april.csv")
    attach("paddocks", next(FORMAT_1.rglob("paddocks.geojson")))
    app.add(rows["photo"][1], paddock="Nørth", date="2025-05-01")
    app.measure("biomass")
    walks = app.call("GET", "biomass/tables/farm")["rows"]
    assert [walk["date"] for walk in walks] == ["2025-04-01", "2025-05-01"]
    assert walks[1]["area_ha"] == pytest.approx(222.1 * 165.7 / 1e4, abs=0.02)  # 0.002° a side, at 42° south


def test_an_import_reads_framing_as_the_command_line_does(app, rows):
    app.add(rows["photo"][0], "a.jpg"), app.add(rows["photo"][1], "b.jpg")

    def imported(step, table):
        data = {"files": (io.BytesIO(table), "frames.csv"), "roles": "{}"}
        return app.call("POST", f"biomass/import/{step}", data=data)

    imported("apply", b"photo,framing,corners\na.jpg,Cropped,\nb.jpg,,10 10 90 10 90 60 10 60\n")
    assert app.fields() == {"a.jpg": {"framing": "cropped"}, "b.jpg": {"corners": "10 10 90 10 90 60 10 60"}}
    assert "Did you mean 'cropped'" in imported("preview", b"photo,framing\na.jpg,croped\n")["problem"]


def test_an_imported_no_keeps_a_fall_from_being_taken_for_grazing(app, rows):
    light, *_, heavy = rows.sort_values("total_g")["photo"]
    app.add(heavy, "a.jpg", paddock="North", date="2025-05-01")
    app.add(light, "b.jpg", paddock="North", date="2025-05-11")
    table = io.BytesIO(b"photo,grazed\na.jpg,no\nb.jpg,no\n")
    app.call("POST", "biomass/import/apply", data={"files": (table, "walks.csv"), "roles": "{}"})
    app.measure("biomass")
    before, now = app.call("GET", "biomass/tables/paddocks")["rows"]
    assert now["growth_kg_ha_day"] == pytest.approx(
        (now["total_kg_ha"] - before["total_kg_ha"]) / 10, abs=0.1
    )


def test_imported_cuts_become_dry_grams_of_their_own_frame(app, model, rows):
    app.add(rows["photo"][0], "North/a.jpg")
    app.add(rows["photo"][1], "South/a.jpg")
    table = b"paddock,area (acres),photo,frame,total (kg/ha),grazed\nSouth,10,a.jpg,80x40,2000,yes\n"
    app.call("POST", "biomass/import/apply", data={"files": (io.BytesIO(table), "cuts.csv"), "roles": "{}"})
    south = {"paddock": "South", "total_g": "64", "frame_cm": "80x40", "grazed": "yes"}
    assert app.fields() == {"North/a.jpg": {"paddock": "North"}, "South/a.jpg": south}
    assert float(app.bench.project.paddock_areas()["South"]) == pytest.approx(4.047, abs=0.001)
    app.measure("biomass")
    wanted = [model.predict(rows["photo"][0]), model.predict(rows["photo"][1], frame="80x40")]
    got = app.call("GET", "biomass/tables/photos")["rows"]
    assert [row["total_g"] for row in got] == [table["total_g"][0] for table in wanted]


def test_a_removed_photo_takes_only_its_own_file(app, rows):
    first, _ = app.add(rows["photo"][0], "../../a.jpg"), app.add(rows["photo"][1], "A.jpg")
    assert list(app.fields()) == ["a.jpg", "A (2).jpg"]
    app.call("DELETE", "photos", {"photos": [first]})
    (kept,) = app.folder.glob("photos/*/*")
    assert kept.read_bytes() == Path(rows["photo"][1]).read_bytes()


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "rough: no frame; give its corners or --camera-height",
            "rough: no frame; give its corners or “Camera height”",
        ),
        ("One photo does not fit the memory. Try --device cpu.", "One photo does not fit the memory."),
        ("'Bag': it has no unit. Add --column bag_g=Bag or --column ignore=Bag", "'Bag': it has no unit."),
        ("It is too dark; use --keep-unfamiliar", "It is too dark"),
        ("north--east.jpg is dark.", "north--east.jpg is dark."),
    ],
)
def test_options_become_the_page_s_words_or_go(message, shown):
    assert for_page(message) == shown


def test_scripts_keep_their_type_whatever_the_registry_says(tmp_path):
    mimetypes.add_type("text/plain", ".js")
    with closing(App(tmp_path / "farm")) as app, app.client.get("/static/main.js") as response:
        assert response.mimetype == "text/javascript"


def ask(port, method, path, body=None, headers=()):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read()


def test_other_hosts_other_origins_and_large_uploads_are_refused(app):
    port, as_json = app.serve().port, {"Content-Type": "application/json"}
    assert ask(port, "GET", "/api/pulse")[0] == 200
    assert ask(port, "GET", "/api/pulse", headers={"Host": "farm.example"})[0] == 400
    assert ask(port, "GET", "/api/pulse", headers={"Sec-Fetch-Site": "cross-site"})[0] == 403
    assert ask(port, "POST", "/api/photos", headers={"Origin": "http://farm.example"})[0] == 403
    assert ask(port, "POST", "/api/photos", headers={"Content-Length": str(LARGEST_UPLOAD + 1)})[0] == 413
    assert ask(port, "PUT", "/api/settings", b" " * (LARGEST_MESSAGE + 1), as_json)[0] == 413
    assert ask(port, "GET", "/api/downloads/../../project.sqlite")[0] == 404


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_it_stops_cleanly_and_reopens_the_last_project_even_after_a_kill(tmp_path, rows):
    folder, command = (
        tmp_path / "farm",
        [sys.executable, "-m", "quadrat", "app", "--port", "0", "--no-browser"],
    )
    for number, stop in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]):
        arguments = [] if number else [folder]
        with subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r"http://127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
                ask(
                    port,
                    "POST",
                    f"/api/photos?name=North/{number}.jpg",
                    Path(rows["photo"][number]).read_bytes(),
                )
                photos = json.loads(ask(port, "GET", "/api/biomass/state")[1])["photos"]
            finally:
                server.send_signal(stop)
            said = server.stderr.read()
        assert [photo["fields"] for photo in photos] == [{"paddock": "North"}] * (number + 1)
        if stop != signal.SIGKILL:
            assert (server.returncode, said) == (0, "Stopped. Everything is saved.\n")
            assert not (folder / "cache/scratch").exists()
