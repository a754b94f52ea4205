"""A table of species results, read back: what was seen in each photo, and in each plot on each visit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from quadrat.io.tables.roles import Role
from quadrat.io.tables.table import Table
from quadrat.run.framing import framed
from quadrat.run.groups import Unit
from quadrat.run.rows import is_trusted
from quadrat.run.sources import Entry
from quadrat.species.data.plots import Plot, read_plots

_BEST_BOX = Role("best_box", ("best_box",))
_PRIOR = Role("prior", ("prior",))


@dataclass(frozen=True)
class Census:
    """What one photo shows, or several photos of one plot on one visit."""

    shares: dict[str, float]  # by species, its mean `tiles_percent`
    unknown_percent: float  # NaN if the model cannot tell

    @property
    def richness(self) -> int:
        return len(self.shares)

    @property
    def shannon(self) -> float:
        """In natural logarithms."""
        amounts = np.array([share for share in self.shares.values() if share > 0])
        proportions = amounts / amounts.sum()
        return float(np.sum(proportions * np.log(1 / proportions)))

    def beyond(self, other: Census) -> list[str]:
        """The species that it has and the other lacks."""
        return sorted(self.shares.keys() - other.shares.keys())


@dataclass(frozen=True)
class Sightings:
    """The lists have an item for each photo."""

    entries: Sequence[Entry]  # with the outline of any frame, and the columns of the photo's first row
    plots: list[Plot]
    statuses: list[str]
    unknown_percents: list[float]
    rows: pd.DataFrame  # one for each species in a photo: place, species, score, tiles_percent, best_box
    models: list[str]

    @cached_property
    def trusted(self) -> list[bool]:
        return [is_trusted(status) for status in self.statuses]

    @cached_property
    def by_photo(self) -> list[list[dict[str, str | float]]]:
        """Each photo's rows."""
        found: list[list[dict[str, str | float]]] = [[] for _ in self.entries]
        for row in self.rows.to_dict("records"):
            found[row["place"]].append({str(key): value for key, value in row.items()})
        return found

    def census(self, places: Sequence[int]) -> Census:
        shares: dict[str, float] = {}
        for row in (row for place in places for row in self.by_photo[place]):
            name = str(row["species"])
            shares[name] = shares.get(name, 0) + float(row["tiles_percent"]) / len(places)
        return Census(shares, float(pd.Series([self.unknown_percents[place] for place in places]).mean()))


def read_sightings(results: Table, by: Unit | None = "plot_name") -> Sightings:
    """`by` is None for a caller that pools no photos."""
    text = results.text
    for role in (_BEST_BOX, _PRIOR):  # so that neither is taken for the name of a place
        results.get(role)

    entries = framed(_entries(results))
    plots = read_plots(entries, by=by)
    # Tables of several visits may each have a photo of one name.
    photos = [(entry.name, entry.outline, plot) for entry, plot in zip(entries, plots, strict=True)]
    places = pd.factorize(pd.Series(photos))[0]
    firsts = np.unique(places, return_index=True)[1]
    rows = pd.DataFrame(
        {
            "place": places,
            "species": text[results.column("species")],
            "score": results.optional_numbers("score"),
            "tiles_percent": results.optional_numbers("tiles_percent"),
            "best_box": text.get("best_box", ""),
        }
    )
    unknown = results.optional_numbers("unknown_percent")
    return Sightings(
        entries=[entries[row] for row in firsts],
        plots=[plots[row] for row in firsts],
        statuses=text["status"].iloc[firsts].tolist(),
        unknown_percents=unknown[firsts].tolist(),
        rows=rows[rows["species"] != ""].drop_duplicates(["place", "species"]),
        models=[name for name in dict.fromkeys(text.get("model", ())) if name],
    )


def _entries(results: Table) -> list[Entry]:
    """The photos need not be at hand."""
    rows = results.text.rename(columns=results.headers).to_dict("records")
    return [
        Entry(name, Path(name), {str(header): cell for header, cell in cells.items()}, results, row)
        for row, name, cells in zip(results.rows, results.text["photo"], rows, strict=True)
    ]
