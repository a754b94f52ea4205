"""The pictures of a species report: the evidence for each species, and the photos with their frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from quadrat.io.photos.photo import Photo, read_photo
from quadrat.learn.precision import spread
from quadrat.reports.page import Section, number
from quadrat.reports.pictures import SIDE, Finder, about_gallery, gallery, small
from quadrat.run.rows import OK
from quadrat.species.outputs.censuses import Sightings
from quadrat.species.outputs.maps import MARK
from quadrat.vision.tiling import reduction_for

_CROPS_EACH = 4
_AROUND = 5  # sides of a small window, so that its plant can be recognised


def evidence_section(
    sightings: Sightings, seen: pd.DataFrame, species: Sequence[str], names: Mapping[str, str], find: Finder
) -> Section:
    """`seen` are the rows of `sightings` that count."""
    surest_first = seen.sort_values("score", ascending=False).groupby("species")
    chosen: list[Any] = [
        row
        for name in species
        for row in spread(surest_first.get_group(name).to_dict("records"), _CROPS_EACH)
    ]

    def draw(row: Any) -> Image.Image:
        return _crop(read_photo(find(sightings.entries[row["place"]].name)), row["best_box"])

    def caption(row: Any) -> tuple[str, str, str]:
        return row["species"], f"{number(row['score'], '.2f')} · {_title(sightings, row['place'], names)}", ""

    pictures = gallery(chosen, draw, caption)
    text = "Where each species scored best in some of its photos, from the surest to the most doubtful. "
    return Section("Evidence", text + about_gallery(pictures, len(chosen)), pictures=pictures)


def photos_section(sightings: Sightings, names: Mapping[str, str], find: Finder) -> Section:
    def draw(place: int) -> Image.Image:
        entry = sightings.entries[place]
        return small(find(entry.name), outline=entry.outline)

    def caption(place: int) -> tuple[str, str, str]:
        species = "; ".join(str(row["species"]) for row in sightings.by_photo[place])
        status = sightings.statuses[place]
        return _title(sightings, place, names), species, "" if status == OK else status

    flagged_first = sorted(range(len(sightings.entries)), key=lambda place: sightings.statuses[place] == OK)
    pictures = gallery(flagged_first, draw, caption)
    has_frames = any(entry.outline for entry in sightings.entries)
    text = "Where an outline is drawn, only what lies inside it was measured. " if has_frames else ""
    return Section("Photos", text + about_gallery(pictures, len(flagged_first)), pictures=pictures)


def _title(sightings: Sightings, place: int, names: Mapping[str, str]) -> str:
    name, plot = names[sightings.entries[place].name], sightings.plots[place]
    where = "" if plot.plot_name in name else plot.plot_name
    return " · ".join(filter(None, [name, where, plot.when]))


def _crop(photo: Photo, best_box: str) -> Image.Image:
    """A square around the box, with the box drawn."""
    edges = best_box.split()
    is_box = len(edges) == 4 and all(map(str.isdigit, edges))
    box = np.array(edges if is_box else [0, 0, *photo.size], float).reshape(2, 2)
    longest = np.ptp(box, axis=0).max()
    with_surroundings = min(_AROUND * longest, min(photo.size) / 4)
    side = np.clip(max(1.3 * longest, with_surroundings), 1, min(photo.size))
    corner = (box.mean(axis=0) - side / 2).clip(0, np.array(photo.size) - side)
    image = photo.pixels(reduction_for(side / SIDE))
    scale = min(np.divide(image.size, photo.size))
    region = (*(corner * scale), *np.minimum((corner + side) * scale, image.size))
    crop = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, region)
    in_crop = np.sort((box - corner) * SIDE / side, axis=0)
    ImageDraw.Draw(crop).rectangle(in_crop.ravel().tolist(), outline=MARK, width=3)
    return crop
