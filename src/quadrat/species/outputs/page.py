"""The report on species results."""

from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from quadrat.io.photo import read_photo
from quadrat.io.table import Table
from quadrat.learn.precision import spread
from quadrat.reports import charts
from quadrat.reports.page import Page, Section, number
from quadrat.reports.pictures import SIDE, Finder, about_gallery, gallery
from quadrat.run.rows import OK, is_trusted
from quadrat.vision.tiling import reduction_for

_CHARTED, _CROPS_EACH = 30, 4
_AROUND = 5  # sides of a small window, so that its plant can be recognised


def page(results: Table, find: Finder) -> Page:
    rows = results.text.assign(score=results.numbers("score"))
    results.check()
    trusted = rows[rows["status"].map(is_trusted)]
    seen = trusted[trusted["species"] != ""]
    richness = seen.groupby("photo")["species"].nunique().reindex(trusted["photo"].unique(), fill_value=0)
    frequency = seen.groupby("species")["photo"].nunique().sort_values(ascending=False, kind="stable")
    facts = [
        (str(len(frequency)), "species"),
        (number(richness.mean(), ".1f"), "species per photo"),
        (f"{len(richness)} of {rows['photo'].nunique()}", "photos used"),
    ]
    sections = []
    if len(frequency):
        top = frequency.head(_CHARTED)
        chart = charts.stacked(
            top.index.tolist(), {"": 100 * top / len(richness)}, {"": charts.GREEN}, "% of photos"
        )
        sections += [
            Section("Commonest species", "Machine observations that no botanist has checked.", chart),
            _evidence(seen, frequency, find),
        ]
    lists = [["photo", "richness", "species"]]
    for name, own in rows.groupby("photo", sort=False):
        named, status = own[own["species"] != ""], own["status"].iloc[0]
        words = [
            f"{species} ({number(score, '.2f')})"
            for species, score in zip(named["species"], named["score"], strict=True)
        ]
        lists.append(
            [
                PureWindowsPath(str(name)).name,
                str(richness.get(name, "–")),
                "; ".join([status] * (status != OK) + words),
            ]
        )
    return Page(
        "Species report", facts, [*sections, Section("Lists", "With each species' score.", table=lists)]
    )


def _evidence(seen: Any, frequency: Any, find: Finder) -> Section:
    chosen = []
    for species in frequency.index:
        own = seen[seen["species"] == species].sort_values("score", ascending=False)
        chosen += spread(own.to_dict("records"), _CROPS_EACH)
    pictures = gallery(
        chosen,
        lambda row: _crop(row, find),
        lambda row: (
            row["species"],
            f"{number(row['score'], '.2f')} · {PureWindowsPath(row['photo']).name}",
            "",
        ),
    )
    text = "Where each species scored best in some of its photos, from the surest to the most doubtful. "
    return Section("Evidence", text + about_gallery(pictures, len(chosen)), pictures=pictures)


def _crop(row: dict[str, Any], find: Finder) -> Image.Image:
    photo = read_photo(find(row["photo"]))
    edges = row.get("best_box", "").split()
    box = np.array(
        edges if len(edges) == 4 and all(map(str.isdigit, edges)) else [0, 0, *photo.size], float
    ).reshape(2, 2)
    side = min(
        min(photo.size),
        max(
            1.3 * np.ptp(box, axis=0).max(), min(_AROUND * np.ptp(box, axis=0).max(), min(photo.size) / 4), 1
        ),
    )
    corner = (box.mean(axis=0) - side / 2).clip(0, np.array(photo.size) - side)
    image = photo.pixels(reduction_for(side / SIDE))
    scale = min(np.divide(image.size, photo.size))
    left, top = corner * scale
    crop = image.resize(
        (SIDE, SIDE),
        Image.Resampling.BICUBIC,
        (left, top, min(image.width, left + side * scale), min(image.height, top + side * scale)),
    )
    ImageDraw.Draw(crop).rectangle(
        np.sort((box - corner) * SIDE / side, axis=0).ravel().tolist(), outline="#ffd400", width=2
    )
    return crop
