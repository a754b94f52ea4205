"""The report on cover results."""

from contextlib import suppress
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
from PIL import Image

from quadrat.cover.data.classes import Legend
from quadrat.cover.outputs.maps import legend_of
from quadrat.errors import PhotoError
from quadrat.io.photo import opened
from quadrat.io.scene import is_mosaic
from quadrat.io.table import Table
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import SIDE, Finder, about_gallery, gallery, small
from quadrat.run.rows import OK, is_trusted

_CHARTED = 40
_NAME_COLUMNS = ("paddock", "plot", "name", "polygon")


def page(results: Table, find: Finder) -> Page:
    text = results.text.reset_index(drop=True)
    maps = [find(cell) if cell else None for cell in text.get("map", pd.Series([""] * len(text)))]
    legend = _legend(results, maps)
    shares = pd.DataFrame({name: results.numbers(results.column(f"{name}_percent")) for name in legend.names})
    results.check()
    colours = {own.name: "#" + bytes(legend.colours()[own.id]).hex() for own in legend.classes}
    key = results.find(*_NAME_COLUMNS) if results.find("polygon") else None
    names = text[key] if key else text["photo"].map(lambda name: PureWindowsPath(name).name)
    trusted = text["status"].map(is_trusted).astype(bool)
    means = shares[trusted].mean().sort_values(ascending=False)
    facts = [(f"{number(share, '.1f')}%", f"{name}, mean") for name, share in means.head(3).items()]
    facts.append((f"{trusted.sum()} of {len(text)}", "polygons used" if key else "pictures used"))

    sections = []
    if len(charted := shares[trusted].head(_CHARTED)):
        chart = charts.stacked(names[charted.index].tolist(), dict(charted.items()), colours, "% of the area")  # type: ignore[arg-type]
        sections.append(
            Section(
                "Shares", f"The first {_CHARTED}." * (len(charted) < int(trusted.sum())), chart, key=colours
            )
        )
    order = (
        text.drop_duplicates("photo")
        .query("photo != ''")
        .sort_values("status", key=lambda own: own == OK, kind="stable")
        .index.tolist()
    )
    side = 3 * SIDE if len(order) < 4 else SIDE

    def caption(row: int) -> tuple[str, str, str]:
        largest = {} if key else shares.iloc[row].dropna().nlargest(3).to_dict()
        words = ", ".join(f"{name} {share:.0f}%" for name, share in largest.items())
        return (
            PureWindowsPath(text["photo"][row]).name,
            words,
            "" if text["status"][row] == OK else text["status"][row],
        )

    pictures = gallery(
        order,
        lambda row: _overlay(
            small(find(text["photo"][row]), side, channels=find.channels), maps[row], legend
        ),
        caption,
    )
    note = "" if any(maps) else "For overlays, predict with --maps or --report. "
    sections.append(
        Section(
            "Maps",
            note + about_gallery(pictures, len(order)),
            pictures=pictures,
            key=colours if any(maps) else {},
        )
    )
    areas = {"area m²": results.numbers("area_m2")} if results.find("area_m2") else {}
    rows = [["polygon" if key else "picture", *(f"{name} %" for name in shares), *areas, "status"]]
    for row, name in enumerate(names):
        figures = [number(own, ",.1f") for own in [*shares.loc[row], *(own[row] for own in areas.values())]]
        rows.append([name, *figures, text["status"][row]])
    return Page("Cover report", facts, [*sections, Section("Table", table=rows)])


def _legend(results: Table, maps: list[Path | None]) -> Legend:
    for path in filter(None, maps):
        with suppress(PhotoError):
            if legend := legend_of(path):
                return legend
    keys = [
        key
        for key in results.headers
        if key.endswith("_percent") and not key.startswith(("input_", "mapped_"))
    ]
    return Legend.of([results.headers[key].removesuffix("_percent") for key in keys])


def _overlay(image: Image.Image, path: Path | None, legend: Legend) -> Image.Image:
    if path is None or not path.is_file():
        return image
    if is_mosaic(path):
        from quadrat.io.raster import read_overview

        ids = read_overview(path, image.size)
    else:
        with opened(path) as file:
            ids = np.asarray(file.resize(image.size, Image.Resampling.NEAREST))
    colours = legend.colours()
    palette = np.array([colours.get(value, (255, 255, 255)) for value in range(256)], np.uint8)
    return Image.blend(image, Image.fromarray(palette[ids]), 0.5)
