"""Run the tutorials, and put their real output and pictures in: python scripts/tutorials/write.py [NAME...]

A `text` block gets what the `sh` block before it printed. The pictures of reports need Chromium.
"""

import io
import os
import re
import shlex
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from inputs import DRAW, label_points
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import sync_playwright

import quadrat
from quadrat.cli.main import main as command_line
from quadrat.io.photos.outline import Outline

DOCS = Path(__file__).resolve().parents[2] / "docs"
PANEL, GAP, CAPTION = (360, 270), 12, 52


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def run(line: str) -> str:
    """What a command prints on a terminal, without its progress or colours."""
    words = shlex.split(line, comments=True)[1:]
    with redirect_stdout(printed := Terminal()):
        try:
            command_line(words)
        except SystemExit as stop:
            if stop.code:
                raise SystemExit(f"This failed: {line}") from None
    if words[0] == "points":
        label_points(Path(words[-1]))
    return re.sub(r"\x1b\[[\d;]*m| +(?=\n)", "", printed.getvalue())


def with_real_output(match: re.Match) -> str:
    skipped, commands, shows_output = match.groups()
    if skipped:
        return match[0]
    lines = commands.replace("\\\n", "").splitlines()
    output = "".join(run(line) for line in lines if line.startswith("quadrat "))
    output = "\n".join(line.rstrip() for line in output.splitlines())
    return f"```sh\n{commands}```" + (f"\n\n```text\n{output}\n```" if shows_output else "")


def save_row(name: str, panels: list[tuple[Image.Image, str]]) -> None:
    sheet = Image.new("RGB", (len(panels) * (PANEL[0] + GAP) - GAP, PANEL[1] + CAPTION), "white")
    for place, (picture, caption) in enumerate(panels):
        left = place * (PANEL[0] + GAP)
        sheet.paste(ImageOps.pad(picture.convert("RGB"), PANEL, Image.Resampling.LANCZOS, "white"), (left, 0))
        ImageDraw.Draw(sheet).text((left + 2, PANEL[1] + 6), caption, "black", font_size=17)
    sheet.save(DOCS / "pictures" / name, quality=82)


def save_screenshot(report: str, name: str, height: int) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 900, "height": height})
        page.goto(Path(report).resolve().as_uri())
        page.screenshot(path=DOCS / "pictures" / name, quality=80)


def farm_walk_pictures() -> None:
    model = quadrat.load("my-farm")
    row = model.predict(photo := "walks/Hill/IMG_0003.jpg").iloc[0]
    image = Image.open(photo).convert("RGB")
    outline = Outline.of([(row[f"x{corner}"], row[f"y{corner}"]) for corner in range(1, 5)])
    low, total, high = (row[f"total_kg_ha{end}"] for end in ("_low", "", "_high"))
    panels = [
        (image, "A photo off the phone (synthetic)"),
        (outline.drawn_on(image), "The frame, as found"),
        (
            Image.open(f"maps/{Path(photo).name}"),
            f"{total:,.0f} kg DM/ha\n90% interval {low:,.0f} to {high:,.0f}",
        ),
    ]
    save_row("photo-to-answer.jpg", panels)
    save_screenshot("farm.html", "farm-report.jpg", 1000)


def permanent_plots_pictures() -> None:
    photo, points = Image.open("plots/A-2025.jpg"), pd.read_csv("clicks.csv")
    marked = photo.copy()
    for point in points[points["photo"].str.endswith("A-2025.jpg")].itertuples():
        ImageDraw.Draw(marked).circle((point.x, point.y), 6, "white", "black", 2)
    panels = [(photo, "Plot A in 2025 (synthetic)"), (marked, "The labelled points")]
    save_row("points-to-map.jpg", [*panels, (Image.open("maps/A-2025.png"), "The map")])
    save_screenshot("plots.html", "plots-report.jpg", 1000)


PICTURES = {
    "farm-walk": farm_walk_pictures,
    "permanent-plots": permanent_plots_pictures,
    "drone-trial": lambda: save_screenshot("trial.html", "trial-report.jpg", 1100),
    "competition": lambda: save_screenshot("training.html", "training-report.jpg", 1150),
}

if __name__ == "__main__":
    os.environ["COLUMNS"] = "120"
    for tutorial in sys.argv[1:] or DRAW:
        page = DOCS / "tutorials" / f"{tutorial}.md"
        with TemporaryDirectory() as scratch:
            DRAW[tutorial](Path(scratch) / tutorial)
            with chdir(Path(scratch) / tutorial):
                blocks = r"(?s)(<!-- not run[^\n]*\n)?```sh\n(.*?)```(\n\n```text\n.*?```)?"
                page.write_text(re.sub(blocks, with_real_output, page.read_text("utf-8")), "utf-8")
                PICTURES[tutorial]()
