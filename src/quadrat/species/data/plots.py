"""Which plot, site and cluster each photo shows, and when: from its table, its folders or its name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import partial

from quadrat.io.photos.folders import photo_id
from quadrat.io.photos.photo import Photo
from quadrat.run.framing import FramedEntry, framed, given_frame
from quadrat.run.groups import Unit, group_photos, labels_of, one_spelling
from quadrat.run.sources import Entry
from quadrat.run.visits import Visit, column_of, read_visits
from quadrat.species.data.columns import CLUSTER
from quadrat.task.options import Options

_CAMERA_PREFIXES = {"img", "dsc", "pxl", "photo", "image"}


@dataclass(frozen=True)
class Plot(Visit):
    """A photo's visit, and the cluster of like plots that the priors put it in."""

    cluster: str = ""

    @property
    def year(self) -> int | None:
        if self.day:
            return self.day.year
        return int(found[0]) if (found := re.search(r"(?<!\d)(19|20)\d\d(?!\d)", self.period)) else None


def plot_photos(entries: Sequence[Entry], options: Options) -> list[FramedEntry]:
    """The entries, with what the options say of their ground."""
    frame_cm = given_frame(options.frame)
    return framed(entries, cropped=options.cropped, camera_height=options.camera_height, frame_cm=frame_cm)


def from_name(name: str) -> Plot:
    """CBN-Pla-B1-20130724 is plot CBN-Pla-B1 of site CBN-Pla, on that day, as PlantCLEF names photos."""
    match = re.fullmatch(r"(.+)-((?:19|20)\d{6})", photo_id(name))
    if match and match[1].casefold() not in _CAMERA_PREFIXES:
        with suppress(ValueError):
            site = re.match(r"[^-]+(-[^\W\d]+(?=-))*", match[1])
            day = date.fromisoformat(match[2])
            return Plot(day=day, farm=site[0] if site else "", plot=match[1], plot_name=match[1])
    return Plot()


def check_plots(entries: Sequence[Entry]) -> None:
    """Stop at a mistake in a table now, since `read_plots` must wait for the photos' EXIF."""
    read_visits(entries)
    _clusters(entries)


def read_plots(
    entries: Sequence[Entry], photos: Sequence[Photo | None] | None = None, by: Unit | None = "plot_name"
) -> list[Plot]:
    """A table outranks a photo's name, and its name outranks its EXIF. `by` is as for `group_photos`."""
    named = [from_name(entry.name) for entry in entries]
    dated = [
        replace(photo, taken=datetime.combine(plot.day, time(12))) if photo and plot.day else photo
        for photo, plot in zip(photos or [None] * len(entries), named, strict=True)
    ]
    plots = []
    for visit, typed, name, cluster in zip(
        group_photos(entries, dated, by), read_visits(entries), named, _clusters(entries), strict=True
    ):
        plot = replace(Plot(**vars(visit)), cluster=cluster, day=typed.day or name.day or visit.day)
        if name.plot and not plot.plot:
            plot = replace(plot, plot=name.plot, farm=plot.farm or name.farm)
        plots.append(plot)
    return _with_full_names(plots)


def _clusters(entries: Sequence[Entry]) -> list[str]:
    return one_spelling(column_of(entries, partial(labels_of, roles=[CLUSTER])))


def _with_full_names(plots: list[Plot]) -> list[Plot]:
    """A plot that only a file's name gives is one plot, unless it is in two places on one day."""
    places: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for plot in plots:
        places.setdefault((plot.plot, plot.when), set()).add((plot.farm, plot.paddock))
    repeated = {name for (name, _), found in places.items() if len(found) > 1}

    def full_name(plot: Plot) -> str:
        around = [plot.farm, plot.paddock] if plot.plot and plot.plot in repeated else []
        return plot.plot_name or "/".join(filter(None, [*around, plot.plot]))

    return [replace(plot, plot_name=full_name(plot)) for plot in plots]
