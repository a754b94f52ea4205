"""The app as its users meet it: a real server on loopback, and one headless Chromium."""

import io
import os
import re
import shutil
import threading
import time
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from drawing import COVER, draw_cover, write_mosaic
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.ndimage import binary_erosion
from serving import App

import quadrat
from quadrat.app.workflows import cover, pasture
from quadrat.messages import watcher

COMMAND_LINE_WORDS = re.compile(r"--[a-z]|row \d|column '|/tmp|[\\/]photos[\\/]")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def models(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("models")
    model.save(folder / "biomass")
    return folder


@pytest.fixture
def app(tmp_path, models):
    with closing(App(tmp_path / "farm", models).serve()) as app:
        app.choose("biomass")
        yield app


@pytest.fixture
def page(browser, app, request):
    with browser.new_context(base_url=app.home, reduced_motion="reduce") as context:
        asked, errors = [], []
        context.on("request", lambda request: asked.append(request.url))
        context.on("weberror", lambda error: errors.append(error.error))
        yield (page := context.new_page())
        if folder := os.environ.get("QUADRAT_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{request.node.name}.png")
    assert not errors and all(url.startswith((app.home, "data:")) for url in asked)


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def open_screen(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def measure(page):
    page.click("#measure")
    expect(page.locator("#measure")).to_be_disabled()
    expect(page.locator(".job.active")).to_have_count(0)


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path()


def saved(page):
    expect(page.locator(".saved")).to_have_text("Saved")


def drop(page, *paths):
    """As from the desktop: a folder arrives as an entry to walk, not as a file."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    page.locator("main").wait_for()
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})


def on_screen(page, x, y):
    """Where a pixel of the open picture is."""
    expect(page.locator(".canvas > g")).not_to_have_attribute("transform", re.compile(r"^translate\(0 0\)"))
    place = "(g, [x, y]) => new DOMPoint(x, y).matrixTransform(g.getScreenCTM()).toJSON()"
    point = page.locator(".canvas > g").evaluate(place, [x, y])
    return point["x"], point["y"]


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=2)
    page.mouse.up()


def test_twelve_filled_cards_survive_a_reload_a_restart_and_a_second_tab(page, app, model, rows):
    rows = rows[:12]
    for number, path in enumerate(rows["photo"]):
        app.add(path, f"{number:02}/IMG_1.jpg")  # all of one name
    page.goto("/")
    press(page, "Show as a list")
    weights = [f"{weight:.1f}".replace(".", ",") for weight in rows["total_g"]]
    for place, weight in enumerate(weights):
        page.locator("[name=total_g]").nth(place).fill(weight)
    page.locator("[name=paddock]").last.fill("<b>North</b>")
    page.reload()  # at once
    expect(page.locator(".photo")).to_have_count(12)

    other = page.context.new_page()
    other.goto("/")
    app.close()
    page.locator("[name=ruler_height_cm]").first.fill("7")  # while it is stopped
    expect(page.locator(".offline")).to_be_visible()
    app.open()
    app.serve(app.port)
    other.locator("[name=date]").first.fill("2025-05-01")
    expect(other.locator("[name=ruler_height_cm]").first).to_have_value("7")
    expect(page.locator("[name=date]").first).to_have_value("2025-05-01")
    assert [fields["total_g"] for fields in app.fields().values()] == weights

    measure(page)
    open_screen(page, "Results")
    expect(page.get_by_role("cell", name="<b>North</b>")).to_be_visible()
    results = pd.read_csv(downloaded(page, "CSV"))
    assert results["photo"].tolist() == [f"{number:02}/IMG_1.jpg" for number in range(12)]
    assert results["total_g"].tolist() == pytest.approx(model.predict(rows["photo"])["total_g"].tolist())


def test_a_dropped_folder_gives_paddocks_and_a_repeat_counts_once(page, app, model, rows, tmp_path):
    walk = tmp_path / "2025-05-01"
    for path, name in zip(rows["photo"], ["North/a.jpg", "North/b.jpg", "Río/DCIM/a.jpg"], strict=False):
        (walk / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, walk / name)
    (walk / "North/broken.jpg").write_text("no photo")
    (walk / "North/.hidden.jpg").write_text("no photo")
    page.goto("/")
    drop(page, walk)
    expect(page.locator(".adding")).to_contain_text("Added 3 photos")
    expect(page.locator(".adding .error")).to_have_text(
        re.compile("^2025-05-01/North/broken.jpg: not a photo")
    )
    assert sorted(fields["paddock"] for fields in app.fields().values()) == ["North", "North", "Río"]
    assert {fields["date"] for fields in app.fields().values()} == {"2025-05-01"}

    page.set_input_files("#add-photos", shutil.copy(walk / "North/a.jpg", tmp_path / "again.jpg"))
    expect(page.locator(".adding .note")).to_have_text(
        "again.jpg is already here, as 2025-05-01/North/a.jpg."
    )
    measure(page)
    north = app.call("GET", "biomass/tables/paddocks")["rows"][0]
    assert north["photos"] == 2
    each = model.predict(rows["photo"][:2])["total_kg_ha"]
    assert north["total_kg_ha"] == pytest.approx(each.mean(), abs=0.1)


def test_a_run_never_passes_for_what_changed_during_it(page, app, rows, monkeypatch):
    app.add(rows["photo"][0])
    app.add(rows["photo"][1])
    has_started, may_end, real = threading.Event(), threading.Event(), pasture.Pasture.measure

    def held_up(*arguments):
        has_started.set()
        may_end.wait(60)
        return real(*arguments)

    monkeypatch.setattr(pasture.Pasture, "measure", held_up)
    page.goto("/")
    press(page, "Show as a list")
    page.click("#measure")
    expect(page.locator(".job.active")).to_be_visible()
    assert has_started.wait(60)
    page.locator("[name=plate_height_cm]").first.fill("9")
    drop(page, rows["photo"][2])
    expect(page.locator(".photo")).to_have_count(3)
    may_end.set()
    expect(page.locator(".headline.current")).to_have_count(1)
    expect(page.locator(".headline.stale")).to_have_count(1)
    open_screen(page, "Results")
    expect(page.locator(".banner")).to_contain_text("2 photos")
    expect(page.locator("tbody tr")).to_have_count(1)

    page.get_by_label("Model").select_option("pasture")
    expect(page.locator(".empty")).to_contain_text("No photo has a result that is up to date")
    expect(page.get_by_role("button", name="CSV")).to_be_disabled()


def test_jobs_queue_and_a_stalled_download_can_be_cancelled(page, app, rows, monkeypatch):
    def stalled(model):
        while True:
            watcher.get()("Downloading (MB)", 3, 300)
            time.sleep(0.05)

    app.add(rows["photo"][0])
    monkeypatch.setattr(quadrat, "fetch", stalled)
    page.goto("/")
    page.click("#measure")
    expect(page.locator(".job.active")).to_contain_text("Downloading")
    monkeypatch.undo()
    page.click("#measure")
    expect(page.locator(".job.active").last).to_contain_text("Waiting its turn")
    press(page, "Cancel")
    expect(page.locator(".headline.current")).to_have_count(1)
    assert app.bench.jobs.all()[0].state == "cancelled"


def test_calibrating_with_ruler_heights(page, app, rows):
    rows = rows[:8]
    for path, day, total in zip(rows["photo"], rows["date"], rows["total_g"], strict=True):
        app.add(path, date=day, total_g=round(1.5 * total, 1), ruler_height_cm=round(total / 5, 1))
    assert app.measure("biomass")["notes"][0].startswith("“Ruler height” is not used")
    page.goto("/#/biomass/models")
    page.get_by_label("Name of the new model").fill("my farm")
    press(page, "Calibrate")
    card = page.get_by_role("region", name="my farm")
    expect(card).to_contain_text("In use")
    before, after = (
        float(text.split()[0].replace(",", "")) for text in card.locator(".figure b").all_inner_texts()
    )
    assert after < before / 2 and card.locator("circle.before").count() == 8
    assert not any("not used" in note for note in app.bench.jobs.all()[-1].notes)

    page.reload()
    expect(page.get_by_label("Model", exact=True)).to_have_value("my farm")
    measure(page)
    results = pd.DataFrame(app.call("GET", "biomass/tables/photos")["rows"])
    assert results["total_g"].sum() == pytest.approx(1.5 * rows["total_g"].sum(), rel=0.1)
    assert results["readings_used"].str.contains("height").all()

    with page.expect_response("**/teach") as response:
        press(page, "Redo")  # on the same cuts, which a calibrated model would refuse
    app.finish(response.value.json())
    expect(page.locator(".job.active")).to_have_count(0)
    card.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_label("Model", exact=True)).to_have_value("biomass")
    assert [job.state for job in app.bench.jobs.all()] == ["done"] * 4
    assert not (app.folder / "models/my farm").exists()
    assert all(
        "ruler_height_cm" in fields and "plate_height_cm" not in fields for fields in app.fields().values()
    )


def test_messages_speak_of_the_page_and_stand_at_their_field(page, app, rows, cover_model, tmp_path):
    for path in rows["photo"][:5]:
        app.add(path, total_g=30)
    page.goto("/")
    press(page, "Show as a list")
    page.locator("[name=total_g]").nth(2).fill("-3")
    expect(page.locator(".photo").nth(2).locator(".error")).to_have_text("Type a number from 0 to 20000.")
    page.fill("[name=frame]", "big")
    expect(page.locator(".settings .error")).to_contain_text("such as 50x50")
    page.fill("[name=frame]", "")
    open_screen(page, "Models")
    page.get_by_label("Name of the new model").fill("mine")
    press(page, "Calibrate")
    expect(page.locator("main .error")).to_contain_text(
        f"{Path(rows['photo'][2]).name}, Dry weight of the cut:"
    )

    app.bench.project.photos.set_fields({photo["id"]: {"total_g": "900"} for photo in app.photos()})
    press(page, "Calibrate")
    expect(page.locator("main .error")).to_contain_text("times the estimates")
    assert not COMMAND_LINE_WORDS.search(page.inner_text("main"))
    press(page, "All is right")
    expect(page.get_by_role("region", name="mine")).to_be_visible()

    five_bands = np.random.default_rng(0).integers(1, 255, (64, 64, 5), np.uint8)
    app.call("DELETE", "photos", {"photos": [photo["id"] for photo in app.photos()]})
    mosaic = app.add(write_mosaic(tmp_path / "bands.tif", five_bands, photometric="minisblack"))
    cover_model.save(app.folder / "models/discs")
    app.call("PUT", "cover/model", {"name": "discs"})
    page.goto(f"/#/cover/photos/{mosaic}")
    expect(page.get_by_label("Bands", exact=True)).to_be_visible()
    measure(page)
    expect(page.locator(".answer .note")).to_contain_text("3,2,1 under “Bands”")
    assert not COMMAND_LINE_WORDS.search(page.inner_text("body"))
    page.get_by_label("Bands", exact=True).fill("3,2,1")
    expect(page.locator(".answer")).to_contain_text("Out of date")
    measure(page)
    expect(page.locator(".headline.current")).to_contain_text("%")


def test_corners_move_by_mouse_and_by_keyboard(page, app, model, rows):
    photo = app.add(rows["photo"][0])
    page.goto(f"/#/biomass/photos/{photo}/frame")
    expect(page.locator(".tip")).to_have_text("Click corner 1 of 4")
    for corner in [(50, 50), (900, 440), (900, 60), (50, 440)]:  # in any order
        page.mouse.click(*on_screen(page, *corner))
    drag(page, (900, 60), (900, 30))
    page.get_by_role("button", name="Corner 1").focus()
    page.keyboard.press("Shift+ArrowRight")
    saved(page)
    (fields,) = app.fields().values()
    x1, *others = map(int, fields["corners"].split())
    assert 58 <= x1 <= 72 and others == pytest.approx([50, 900, 30, 900, 440, 50, 440], abs=3)

    measure(page)
    marked = pd.DataFrame({"photo": rows["photo"][:1], "corners": fields["corners"]})
    total = model.predict(marked)["total_kg_ha"][0]
    expect(page.locator(".answer .headline")).to_have_text(
        re.compile(rf"^{total:,.0f} kg/ha [\d,]+ to [\d,]+")
    )
    press(page, "Result")
    expect(page.locator(".map image")).to_be_attached()
    page.get_by_label("Opacity").fill("20")
    expect(page.locator(".map")).to_have_attribute("opacity", "0.2")


def test_a_phone_shows_the_total_and_measure_is_a_few_tabs_away(page, app, rows):
    photos = [app.add(path) for path in rows["photo"][:12]]
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto("/")
    page.locator(".photo").first.wait_for()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".headline.current").first).to_be_in_viewport(ratio=1)
    for screen in ("photos", f"photos/{photos[0]}", "season", "results", "models", "project"):
        page.goto(f"/#/biomass/{screen}")
        page.locator("main :is(.headline, .figure, td, .model-card, code)").first.wait_for()
        assert page.evaluate(
            "[...document.querySelectorAll('html, main')].every(e => e.scrollWidth <= 390)"
        ), screen


def test_a_table_s_roles_are_shown_and_changed_and_many_photos_take_one_value(page, app, rows, tmp_path):
    for number in range(3):
        app.add(rows["photo"][number], f"IMG_{number}.jpg")
    (tmp_path / "walk.csv").write_text(
        "Pic,Break,Date/Time,Height (mm),Dry weight (g),Notes\n"
        "IMG_0,A,25/03/2025 09:00,80,41.5,=wet\n"
        "IMG_1,B,25/03/2025 09:10,95,52,\nIMG_9,B,25/03/2025 09:20,70,30,\n"
    )
    page.goto("/")
    drop(page, tmp_path / "walk.csv")
    expect(page.get_by_label("Role of Date/Time")).to_have_value("date")
    expect(page.locator("dialog .error")).to_have_text("Choose what 'Height (mm)' holds.")
    page.get_by_label("Role of Height (mm)").select_option("Ruler height")
    expect(page.locator("dialog .note")).to_contain_text("IMG_9")
    page.get_by_label("Role of Break").select_option("Paddock")
    press(page, "Import 2 rows")
    expect(page.locator("dialog")).to_have_count(0)
    typed = {
        "paddock": "A",
        "date": "2025-03-25",
        "ruler_height_cm": "8",
        "total_g": "41.5",
        "column:Notes": "=wet",
    }
    assert app.fields()["IMG_0.jpg"] == typed

    page.get_by_label("Select all").check()
    page.get_by_label("Value").fill("Hill")
    page.keyboard.press("Enter")
    expect(page.locator(".selection")).to_contain_text("Set for 3 photos")
    assert {fields["paddock"] for fields in app.fields().values()} == {"Hill"}


def test_the_season_weighs_by_area_and_leaves_out_grazed_paddocks(page, app, rows):
    light, middling, *_, heavy, heaviest = rows.sort_values("total_g")["photo"]
    walks = [(light, "Big", "01"), (heavy, "Big", "11"), (heaviest, "Small", "01"), (middling, "Small", "11")]
    for path, paddock, day in walks:
        app.add(path, paddock=paddock, date=f"2025-05-{day}")
    app.measure("biomass")
    big_before, big, _, small_now = (
        row["total_kg_ha"] for row in app.call("GET", "biomass/tables/photos")["rows"]
    )

    page.goto("/#/biomass/season")
    for label, text in {
        "Area of Big": "20",
        "Area of Small": "1",
        "Residual": "100",
        "Daily demand": "500",
    }.items():
        page.get_by_label(label).last.fill(text)
    page.get_by_label("Small was grazed").check()
    expect(page.get_by_role("row", name="Small")).to_contain_text("grazed")

    def figure(name):
        return float(page.get_by_role("group", name=name).locator("b").inner_text().replace(",", ""))

    expect(page.get_by_role("group", name="Days of feed")).to_contain_text(re.compile(r"\d days"))
    cover_now = (20 * big + small_now) / 21
    assert figure("Farm cover") == pytest.approx(cover_now, abs=1)
    assert figure("Growth since the last walk") == pytest.approx((big - big_before) / 10, abs=1)
    assert figure("Days of feed") == pytest.approx((cover_now - 100) * 21 / 500, abs=1)
    assert page.locator(".chart circle").count() == 2
    with page.expect_popup() as report:
        open_screen(page, "Open the report")
    expect(report.value.locator("body")).to_contain_text("Feed wedge")
    assert not COMMAND_LINE_WORDS.search(report.value.inner_text("body"))


def test_labelling_cover_by_clicks(page, app, backbones, tmp_path, monkeypatch):
    tiny = {
        "backbone": backbones["dinov2"],
        "size": 64,
        "pixels_per_patch": 16,
        "taps": [-1],
        "precision": "float32",
    }
    real = cover.LabellingSession
    monkeypatch.setattr(
        cover, "LabellingSession", lambda photos, start, _, runtime: real(photos, start, tiny, runtime)
    )
    picture, mask = draw_cover(3, (192, 160))
    picture.save(tmp_path / "plot.png")
    truth, photo = np.asarray(mask), app.add(tmp_path / "plot.png")
    page.goto(f"/#/cover/photos/{photo}/label")
    for name in COVER:
        page.get_by_label("New class").fill(name)
        page.keyboard.press("Enter")
        expect(page.get_by_label("New class")).to_have_value("")
    page.locator(".canvas").focus()
    for value in range(3):
        page.keyboard.press(str(value + 1))
        for place, (x, y) in enumerate(well_inside(truth == value), start=1):
            page.mouse.click(*on_screen(page, x + 0.5, y + 0.5))
            expect(page.locator("circle.point")).to_have_count(3 * value + place)
    expect(page.locator(".map image")).to_be_attached()
    page.keyboard.press("u")
    expect(page.locator("circle.point")).to_have_count(8)

    page.keyboard.press("n")
    target = page.locator("circle.target")
    x, y = (int(float(target.get_attribute(name))) for name in ("cx", "cy"))
    page.keyboard.press(str(truth[y, x] + 1))
    expect(page.locator("circle.point")).to_have_count(9)
    assert all(truth[point.y, point.x] + 1 == point.class_id for point in app.bench.project.points.all())

    open_screen(page, "Save as a model")
    page.get_by_label("Name of the new model").fill("mine")
    press(page, "Save as a model")
    expect(page.get_by_label("Model", exact=True)).to_have_value("mine")
    app.measure("cover")
    (row,) = app.call("GET", "cover/tables/photos")["rows"]
    assert row["water_percent"] == pytest.approx(100 * np.mean(truth == 2), abs=5)

    page.goto(f"/#/cover/photos/{photo}/sample")
    press(page, "25 random points")
    for done in range(25):
        expect(page.locator(".tool")).to_contain_text(f"{done} of 25 labelled")
        x, y = (int(float(target.get_attribute(name))) for name in ("cx", "cy"))
        page.keyboard.press(str(truth[y, x] + 1))
    expect(page.locator(".answer")).to_contain_text("Out of date")
    expect(page.locator(".tool")).to_contain_text("25 of 25 labelled")
    measure(page)
    (row,) = app.call("GET", "cover/tables/photos")["rows"]
    assert row["water_percent_low"] < 100 * np.mean(truth == 2) < row["water_percent_high"]


def well_inside(region):
    """Three pixels, far apart and far from the region's edge."""
    rows, columns = np.nonzero(binary_erosion(region, iterations=5))
    return [(int(columns[place]), int(rows[place])) for place in (0, len(rows) // 2, -1)]


def test_a_mosaic_s_plots_and_its_download_for_qgis(page, app, cover_model, tmp_path):
    cover_model.save(app.folder / "models/discs")
    app.call("PUT", "cover/model", {"name": "discs"})
    mosaic = write_mosaic(tmp_path / "trial.tif", draw_cover(5, (240, 160))[0])
    page.goto(f"/#/cover/photos/{app.add(mosaic)}/plots")
    expect(page.locator(".tip")).to_contain_text("plot 1")
    for corner in [(20, 20), (220, 20), (220, 140), (20, 140)]:
        page.mouse.click(*on_screen(page, *corner))
    page.get_by_label("Rows").fill("4")
    page.get_by_label("Ranges").fill("2")
    press(page, "Make the grid")
    expect(page.locator("path.plot")).to_have_count(8)
    measure(page)
    ZipFile(downloaded(page, "Download for QGIS")).extractall(folder := tmp_path / "qgis")

    cover_model.predict(mosaic, maps=tmp_path / "maps")
    with (
        rasterio.open(folder / "trial-cover.tif") as got,
        rasterio.open(tmp_path / "maps/trial.tif") as wanted,
    ):
        assert (got.crs, got.transform) == (wanted.crs, wanted.transform)
        assert np.array_equal(classes := got.read(1), wanted.read(1))
    # Rasterio gives no category names, so GDAL is asked to write down what it read.
    rasterio.shutil.copy(folder / "trial-cover.tif", folder / "read.vrt", driver="VRT")
    assert re.findall(r"<Category>(\w+)<", (folder / "read.vrt").read_text()) == list(COVER)

    plots = geopandas.read_file(folder / "trial-plots.geojson").to_crs(32755)
    assert plots.area.tolist() == pytest.approx([1.0 * 1.2] * 8, rel=0.02)
    assert plots["plant_percent"][0] == pytest.approx(100 * np.mean(classes[20:80, 20:70] == 1), abs=1)
    assert set(geopandas.read_file(folder / "trial-cover.gpkg")["class"]) == set(COVER)

    press(page, "Result")
    shown = Image.open(io.BytesIO(page.request.get(page.locator(".map image").get_attribute("href")).body()))
    assert np.array_equal(np.asarray(shown), classes)
    expect(page.locator(".key")).to_have_text("".join(COVER))

    app.add(write_mosaic(tmp_path / "later.tif", draw_cover(6, (240, 160))[0]), date="2025-06-01")
    press(page, "Plots")
    press(page, "Use these plots on 1 other mosaic")
    expect(page.get_by_role("button", name="Use these plots")).to_have_count(0)
    measure(page)
    assert app.call("GET", "cover/tables/trial")["count"] == 16
    assert page.request.get("/api/cover/report.html").ok


def test_correcting_a_species_list_and_boxing_a_plant(page, app, species_model, plots):
    species_model.save(app.folder / "models/flora")
    app.call("PUT", "species/model", {"name": "flora"})
    photo = app.add(plots.parent / "Alp-3-20210701.png")
    page.goto(f"/#/species/photos/{photo}")
    measure(page)
    expect(page.locator(".map image")).to_be_attached()
    page.get_by_label("Salvia × sylvestris L. is here").uncheck()
    page.get_by_label("Add a species").fill("Bellis perennis")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Bellis perennis is here")).to_be_checked()
    press(page, "Box a plant")
    drag(page, (62, 6), (106, 50))
    page.get_by_label("Species in the box").fill("Bellis perennis")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Remove the box of Bellis perennis")).to_be_visible()
    assert app.bench.project.species.lists() == {photo: ["Poa annua L.", "Bellis perennis"]}

    open_screen(page, "Teach the model")
    page.get_by_label("Name of the new model").fill("meadow")
    press(page, "Teach")
    expect(page.get_by_label("Model", exact=True)).to_have_value("meadow")
    measure(page)
    listed = {row["species"] for row in app.call("GET", "species/tables/photos")["rows"]}
    assert listed == {"Poa annua L.", "Bellis perennis"}
    assert {row["species"] for row in app.call("GET", "species/tables/checked")["rows"]} == listed


def test_two_thousand_photos_are_drawn_a_screenful_at_a_time(page, app, rows):
    app.add(rows["photo"][0])
    copy = "INSERT INTO photos SELECT NULL, ?, ?, file, width, height, 0 FROM photos WHERE id = 1"
    with app.bench.project.database.transaction() as connection:
        connection.executemany(copy, [(str(number), f"IMG_{number}.jpg") for number in range(1999)])
    page.route("**/thumbnail*", lambda route: route.abort())
    page.goto("/")
    expect(page.locator(".select-all")).to_have_text("2,000 photos")
    assert page.locator(".photo").count() < 100
    page.get_by_label("Select all").check()
    page.get_by_label("Value").fill("Hill")
    page.keyboard.press("Enter")
    expect(page.locator(".selection")).to_contain_text("Set for 2,000 photos")
    page.get_by_label("Search").fill("IMG_1234")
    expect(page.locator(".photo")).to_have_text([re.compile("HillIMG_1234.jpg")])
