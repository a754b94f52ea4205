"""Which plot, site and cluster each photo shows, and when: from a table or a PlantCLEF-style name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from quadrat.io.photo import Photo
from quadrat.run.sources import Entry, photo_id
from quadrat.run.visits import Visit, cell_of, column_of, read_visits

# Plots are often numbered within something else, so all of these together name one.
_AROUND_A_PLOT = ("paddock", "field", "block", "transect")
_PLOT_COLUMNS = ("plot", "plot_id", "subplot", "quadrat")
_CAMERA_PREFIXES = {"img", "dsc", "pxl", "photo", "image"}


@dataclass(frozen=True)
class Plot:
    """Empty text is unknown."""

    name: str = ""
    site: str = ""
    cluster: str = ""
    year: int | None = None
    visit: Visit = Visit()  # noqa: RUF009 (frozen)

    @property
    def key(self) -> tuple[str, str]:
        """Plot 1 of one site is not plot 1 of another."""
        return self.site.casefold(), self.name.casefold()

    def completed(self, photo: Photo | None) -> "Plot":
        visit = self.visit.completed(photo)
        return replace(self, visit=visit, year=self.year or (visit.day.year if visit.day else None))


def from_name(name: str) -> Plot:
    """CBN-Pla-B1-20130724 is plot CBN-Pla-B1 of site CBN-Pla, on that day."""
    match = re.fullmatch(r"(.+)-((?:19|20)\d{6})", photo_id(name))
    if match and match[1].casefold() not in _CAMERA_PREFIXES:
        with suppress(ValueError):
            site = re.match(r"[^-]+(-[^\W\d]+(?=-))*", match[1])
            return Plot(match[1], site[0] if site else "", visit=Visit(date.fromisoformat(match[2])))
    return Plot()


def read_plots(entries: Sequence[Entry]) -> list[Plot]:
    years = column_of(entries, lambda table: table.numbers("year") if table.find("year") else None)
    plots = []
    for entry, visit, year in zip(entries, read_visits(entries), years, strict=True):
        named = from_name(entry.name)
        parts = [cell for key in (*_AROUND_A_PLOT, *_PLOT_COLUMNS) if (cell := cell_of(entry, key))]
        plots.append(
            Plot(
                "/".join(parts) if any(cell_of(entry, key) for key in _PLOT_COLUMNS) else named.name,
                cell_of(entry, "site", "site_id", "locality") or named.site,
                cell_of(entry, "cluster"),
                int(year) if year is not None and year > 0 else None,
                replace(visit, day=visit.day or named.visit.day),
            )
        )
    return plots
