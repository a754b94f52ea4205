"""How the app answers in Chromium: with 2,000 measured photos, and after a labelling click."""

import shutil
import statistics
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from common import CSIRO, DATA, print_machine, print_table
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from quadrat.app.intake import take_in
from quadrat.app.project.folder import Project
from quadrat.app.project.results import Result
from quadrat.app.server import listen
from quadrat.app.workbench import Workbench
from quadrat.app.workflows import WORKFLOWS

PHOTOS, PADDOCKS, WALKS, REPEATS = 2000, 20, 20, 5
PASTURE = WORKFLOWS["biomass"]


def add(bench: Workbench, path: Path) -> int:
    with path.open("rb") as file:
        return take_in(bench.project, path.name, file).photo.id


def copy_first_photo(bench: Workbench, times: int) -> None:
    """Rows that share one file and one result, spread over paddocks and walks."""
    project = bench.project
    copy = "INSERT INTO photos SELECT NULL, ?, ?, file, width, height, 0 FROM photos WHERE id = 1"
    with project.database.transaction() as connection:
        connection.executemany(copy, [(str(number), f"IMG_{number}.jpg") for number in range(times)])
    days = np.datetime64("2025-01-01") + 7 * np.arange(WALKS)
    project.photos.set_fields(
        {
            photo.id: {"paddock": f"P{photo.id % PADDOCKS}", "date": str(days[photo.id // PADDOCKS % WALKS])}
            for photo in project.photos.all()
        }
    )
    items = bench.snapshot(PASTURE).items
    project.results.save(
        PASTURE.task, {photo: Result(item.inputs, items[1].result.tables) for photo, item in items.items()}
    )


def seconds(page: Page, action, condition: str) -> float:
    """From an action until a condition holds in the page."""
    started = time.perf_counter()
    action()
    page.wait_for_function(f"() => {condition}", timeout=300_000)
    return time.perf_counter() - started


def with_many_photos(bench: Workbench, page: Page) -> dict[str, list[float]]:
    add(bench, min((CSIRO / "train").iterdir()))
    page.goto("/#/biomass/photos")
    page.click("#measure")
    page.locator(".headline.current").wait_for(timeout=300_000)
    copy_first_photo(bench, PHOTOS - 1)
    page.get_by_role("button", name="Show as a list").click()

    opening, typing, season = [], [], []
    is_saved = "document.querySelector('.saved').textContent == 'Saved'"
    for repeat in range(REPEATS):
        opening.append(seconds(page, page.reload, "document.querySelector('.photo')"))
        page.locator("[name=total_g]").first.focus()
        typing.append(seconds(page, lambda: page.keyboard.press("1"), is_saved))
        bench.project.set("residual", str(1500 + repeat))
        page.reload()
        link = page.get_by_role("link", name="Season")
        link.wait_for()
        season.append(seconds(page, link.click, "document.querySelector('.wedge')"))
        page.goto("/#/biomass/photos")
    return {
        "open the page, 2,000 photos": opening,
        "a keystroke, until it is saved and the page is up to date": typing,
        f"the season, {PADDOCKS} paddocks and {WALKS} walks": season,
    }


def labelling(bench: Workbench, page: Page) -> dict[str, list[float]]:
    photo = add(bench, DATA / "peanut/images/0007.jpg")
    mask = np.asarray(Image.open(DATA / "peanut/masks/0007.png"))
    for name in ("soil", "peanut", "weed"):
        bench.project.points.add_class(name)
    page.goto(f"/#/cover/photos/{photo}/label")
    page.locator(".map image").wait_for(state="attached", timeout=300_000)

    on_screen = "(g, [x, y]) => new DOMPoint(x, y).matrixTransform(g.getScreenCTM()).toJSON()"
    rng, clicks = np.random.default_rng(0), []
    for value in [0, 1, 2] * REPEATS:
        y, x = rng.choice(np.argwhere(mask == value)).tolist()
        point = page.locator(".canvas > g").evaluate(on_screen, [x, y])
        page.keyboard.press(str(value + 1))
        started = time.perf_counter()
        with page.expect_response("**/sketch"):
            page.mouse.click(point["x"], point["y"])
        page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        clicks.append(time.perf_counter() - started)
    return {"a labelling click, until the map is redrawn": clicks}


def main() -> None:
    print_machine()
    times = {}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for trial in (with_many_photos, labelling):
            bench = Workbench(Project(Path(scratch, trial.__name__)), device="cpu")
            server = listen(bench, 0)
            threading.Thread(target=server.run, daemon=True).start()
            page = browser.new_page(base_url=f"http://127.0.0.1:{server.effective_port}")
            times |= trial(bench, page)
            page.close()
            server.task_dispatcher.shutdown()
            bench.close()
    rows = [[name, f"{statistics.median(taken):.2f}", f"{max(taken):.2f}"] for name, taken in times.items()]
    print_table(["", "median, s", "slowest, s"], rows)


if __name__ == "__main__":
    main()
