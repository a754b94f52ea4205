"""Cuts to learn from: their masses, their readings, and the ground that they came from in each photo."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from quadrat.biomass.data.labels import read_labels
from quadrat.biomass.data.masses import MassTable
from quadrat.biomass.data.readings import HEIGHT, HEIGHT_ROLE, height_name, read_meters
from quadrat.biomass.data.targets import TOTAL, Masses, Targets
from quadrat.biomass.data.units import Units
from quadrat.biomass.methods.arrays import Array
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo
from quadrat.io.scene import is_mosaic
from quadrat.io.tables.roles import check_table_options
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table
from quadrat.learn.photos import inspect_photos
from quadrat.messages import count, log
from quadrat.run.copies import originals
from quadrat.run.framing import FramedEntry, Framer, Kind, framed
from quadrat.run.framing.sizes import Frame
from quadrat.run.sources import Entry
from quadrat.task.options import Options
from quadrat.vision.engines import Runtime
from quadrat.vision.tiling import shape_of

_FEWEST_CUTS, _FEWEST_PER_TARGET = 10, 5
_TALLEST_CM = 500


@dataclass(frozen=True)
class Cuts:
    table: Table
    entries: list[FramedEntry]
    photos: list[Photo]  # the inside of each frame
    masses: Masses
    targets: Targets
    units: Units
    readings: Array  # photo, meter
    height_column: str | None  # that the heights came from
    left_out: dict[str, str]  # photos, with the reason

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def rows(self) -> list[int]:
        """In the table."""
        return [entry.row for entry in self.entries]

    @property
    def shape(self) -> float:
        """The photos' usual long side over short side."""
        return round(float(np.median([shape_of(photo.size) for photo in self.photos])), 3)


def read_cuts(
    given: MassTable,
    options: Options,
    runtime: Runtime,
    fewest: int = _FEWEST_CUTS,
    every_target: bool = True,
) -> Cuts:
    """Check the whole table, then look at each photo. Nothing heavier happens before this passes."""
    table = given.table
    targets, masses = read_labels(given)
    if unweighed := int(masses.isna().all(axis="columns").sum()):
        log.info("Leaving out %s with no weights.", count(unweighed, "photo"))
        masses = masses.dropna(how="all")
    listed = entries_of(given, list(masses.index))
    for entry in listed:
        if not entry.path.is_file():
            table.complain(entry.row, table.need(PHOTO).key, f"there is no file {entry.path}")
    table.check()
    needed = targets.names if every_target else [TOTAL]
    _check_enough(table, masses, needed, fewest)
    heights = next((height_name(column) for column in table.all(HEIGHT_ROLE) if column.values), None)
    readings = read_meters(listed, [heights] if heights else [])
    entries = with_framing(listed, options, given.frame)
    check_table_options()

    entries = Framer(runtime).settle_all(entries)
    photos, left_out = inspect_photos(entries)
    photos, unusable = _usable(entries, photos, given.frame)
    kept = list(photos)
    _check_enough(table, masses.iloc[kept], needed, fewest)
    readings[:, HEIGHT] = possible_heights(entries, readings[:, HEIGHT])
    return Cuts(
        table=table,
        entries=[entries[place] for place in kept],
        photos=list(photos.values()),
        masses=masses.iloc[kept].to_numpy(),
        targets=targets,
        units=given.units,
        readings=readings[kept],
        height_column=heights,
        left_out=left_out | unusable,
    )


def entries_of(given: MassTable, names: Sequence[str]) -> list[Entry]:
    rows = [int(given.photos[name]) for name in names]
    return [
        Entry(name, given.table.photo_path(row), listing=given.table, row=row)
        for name, row in zip(names, rows, strict=True)
    ]


def with_framing(entries: Sequence[Entry], options: Options, frame: Frame | None) -> list[FramedEntry]:
    """The photos, with all that the user has said of the ground that they show."""
    for entry in entries:
        with suppress(PhotoError):  # which its row will report
            if is_mosaic(entry.path):
                raise QuadratError(
                    f"{entry.name} is a mosaic, and a biomass model measures close photos of the sward. "
                    "For a mosaic's cover, use -m green-cover."
                )
    return framed(
        entries,
        cropped=options.cropped,
        camera_height=options.camera_height,
        frame_cm=frame,
        needs_scale=True,
    )


def possible_heights(entries: Sequence[Entry], heights: Array) -> Array:
    """To learn from. People write 0 or 999 for a height that they did not take."""
    is_impossible = (heights == 0) | (heights > _TALLEST_CM)
    for place in np.flatnonzero(is_impossible).tolist():
        log.warning("The height of %g cm for %s is not learned from.", heights[place], entries[place].name)
    return np.where(is_impossible, np.nan, heights)


def _usable(
    entries: Sequence[FramedEntry], photos: dict[int, Photo], frame: Frame | None
) -> tuple[dict[int, Photo], dict[str, str]]:
    """The distinct photos whose scale is known, by their place; and by name, why the others are left out."""
    places = list(photos)
    doubts = {place: doubt for place in places if (doubt := _scale_doubt(entries[place], frame))}
    if 2 * len(doubts) > len(places):
        first = min(doubts)
        raise QuadratError(
            f"The scale of {len(doubts)} of the {len(places)} photos is not known. "
            f"{entries[first].name}: {doubts[first]}."
        )
    for place, original in zip(places, originals(list(photos.values())), strict=True):
        if places[original] != place:
            doubts[place] = f"the same photo as {entries[places[original]].name}"
    for place, doubt in sorted(doubts.items()):
        log.warning("Row %s: leaving out %s: %s.", entries[place].row, entries[place].name, doubt)
    usable = {
        place: _cut_ground(entries[place], photos[place], frame) for place in places if place not in doubts
    }
    return usable, {entries[place].name: doubt for place, doubt in doubts.items()}


def _scale_doubt(entry: FramedEntry, frame: Frame | None) -> str | None:
    framing = entry.framing
    assert framing  # as it has been read
    if framing.kind != Kind.CAMERA_HEIGHT or not framing.ground_cm:
        return framing.doubt
    if not frame:
        return "a camera's height is of use only with the size of the cut; give --frame"
    ground = sorted(framing.ground_cm, reverse=True)
    if ground[0] < 0.95 * frame[0] or ground[1] < 0.95 * frame[1]:
        return f"it shows {ground[0]:.0f}×{ground[1]:.0f} cm, which is less than the cut"
    return None


def _cut_ground(entry: FramedEntry, photo: Photo, frame: Frame | None) -> Photo:
    """Without a frame in the photo, the cut is taken to lie in its middle."""
    framing = entry.framing
    if not (frame and framing and framing.kind == Kind.CAMERA_HEIGHT and framing.ground_cm):
        return photo
    size = np.array(photo.size)
    sides = np.array(frame if size[0] >= size[1] else frame[::-1]) * size / framing.ground_cm
    corners = size / 2 + sides / 2 * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    outline = Outline.of(corners.tolist(), frame[0] / frame[1])
    return replace(photo, size=outline.size, outline=outline)


def _check_enough(table: Table, masses: pd.DataFrame, names: Sequence[str], fewest: int) -> None:
    if len(masses) < fewest:
        raise QuadratError(f"{table.name} has {count(len(masses), 'usable cut')}. Training needs {fewest}.")
    for name in names:
        if (known := int(masses[name].count())) < _FEWEST_PER_TARGET:
            raise QuadratError(
                f"{table.name} gives '{name}' for {count(known, 'cut')}, and training needs "
                f"{_FEWEST_PER_TARGET}. A blank is a missing weight: write 0 where there was none."
            )
