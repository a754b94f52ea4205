"""Species lists from a table: names joined by ';', a row per photo and species, or a submission."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.cells import is_blank
from quadrat.io.table import Table, TableSource, read_table
from quadrat.learn.folds import Labels
from quadrat.run.rows import is_measured
from quadrat.run.sources import NAME_COLUMNS, Entry
from quadrat.run.visits import cell_of
from quadrat.species.data.names import BACKGROUND, Flora
from quadrat.species.data.plots import from_name
from quadrat.species.metrics import Presence

SPECIES_COLUMNS = ("species", "species_ids", "species_id", "scientificname", "scientific_name")

_BETWEEN_NAMES = re.compile(r"[;\n]|,\s*(?=[A-Z][a-z]+ (?:× ?)?[a-z]{4})")  # authorities have commas too
PRESENCE_COLUMNS = (
    "present",
    "presence",
    "occurrencestatus",
    "cover",
    "cover_percent",
    "abundance",
    "count",
)


def one_entry_a_photo(entries: list[Entry]) -> list[Entry]:
    """A table of species lists may have a row for each photo and species."""
    if any(cell_of(entry, *SPECIES_COLUMNS) for entry in entries):
        return list({entry.path: entry for entry in entries}.values())
    return entries


def absences(table: Table) -> "pd.Series[bool]":
    """The rows that record a species as not there."""
    cells = table.text[[key for key in PRESENCE_COLUMNS if key in table.headers]]
    said = cells.map(
        lambda cell: bool(re.fullmatch(r"(?i)0([.,]0*)?(e[-+]?\d+)? ?%?|no?|false|absent", cell))
    )
    return said.any(axis="columns").astype(bool)


@dataclass(frozen=True)
class SpeciesLists:
    table: Table
    photos: list[str]
    first_rows: list[int]
    sightings: pd.DataFrame  # photo (its place), row, name, id, score

    def presence(self, flora: Flora) -> tuple[Presence, np.ndarray]:
        """By photo and by species of `flora`, which gains the names that it lacked; and their scores."""
        column, classes = str(self.table.find(*SPECIES_COLUMNS)), {}
        known = len(flora.names)
        for row, name, id in self.sightings[["row", "name", "id"]].drop_duplicates(["name", "id"]).to_numpy():
            # By name first: in a corrected table the id may be the old one.
            found = flora.find(name) or [flora.add(name, id)]
            if found[0] >= known and any(
                flora.find(part) for part in name.split(",") if part.strip() and "," in name
            ):
                self.table.complain(row, column, f"separate the species in '{name}' with ';'")
            if len(found) > 1:
                options = " or ".join(flora.names[place] for place in found)
                self.table.complain(row, column, f"'{name}' could be {options}")
            classes[name] = found[0]
        self.table.check()
        cells = self.sightings["photo"].to_numpy(int), self.sightings["name"].map(classes).to_numpy(int)
        present, scores = (
            np.zeros((len(self.photos), len(flora.names)), bool),
            np.zeros((len(self.photos), len(flora.names)), np.float32),
        )
        present[cells] = True
        scores[cells] = self.sightings["score"]
        return present, scores

    def groups(self) -> tuple[Labels, str]:
        """The official metric's transects, or the nearest thing to them; and which that is."""
        if key := self.table.find("transect"):
            cells = self.table.text.loc[self.first_rows, key]
            for row in cells.index[cells == ""]:
                self.table.complain(row, key, "it is blank, and the score needs a transect for every photo")
            self.table.check()
            return pd.factorize(cells.str.casefold())[0], "transect"
        plots = [from_name(name).name for name in self.photos]
        if all(plots):
            return pd.factorize(pd.Series(plots))[0], "the plot in each name"
        return np.zeros(len(plots), np.int64), "one group"


def read_lists(source: TableSource, scored: bool = False) -> SpeciesLists:
    """Photos whose `status` says that they failed are left out: nothing is known of them."""
    table = read_table(source, NAME_COLUMNS)
    photo_column, key = str(table.find(*NAME_COLUMNS)), table.find(*SPECIES_COLUMNS)
    if not key:
        raise QuadratError(f"{table.name} has no 'species' column.")
    text = table.text
    scores = table.numbers("score") if scored and table.find("score") else np.full(len(text), np.nan)
    rows = text.assign(
        _score=scores,
        _id=text.get("species_id", ""),
        _status=text.get("status", "") if table.find("score") else "",
    )  # Quadrat's own, not the user's
    rows.loc[absences(table), key] = ""
    rows[photo_column] = rows[photo_column].str.replace("\\", "/")
    places: dict[str, int] = {}
    first_rows, sightings = [], []
    for row, photo, cell, score, id, status in rows[
        [photo_column, key, "_score", "_id", "_status"]
    ].itertuples():
        if not photo:
            table.complain(row, photo_column, "no photo is named")
        if status and not is_measured(status) and is_blank(cell):
            continue
        if photo not in places:
            places[photo] = len(places)
            first_rows.append(row)
        parts = re.split(r"[,;]", cell.strip("[]")) if key == "species_ids" else _BETWEEN_NAMES.split(cell)
        for name in (part.strip(" \r'\"") for part in parts):
            if not is_blank(name) and name.casefold() != BACKGROUND:
                sightings.append((places[photo], row, name, id if len(parts) == 1 else "", score))
    table.check()
    if not places:
        raise QuadratError(f"No photo in {table.name} was measured.")
    return SpeciesLists(
        table,
        list(places),
        first_rows,
        pd.DataFrame(sightings, columns=["photo", "row", "name", "id", "score"]),
    )


def widened(array: np.ndarray, flora: Flora) -> np.ndarray:
    """With columns of zeros for the names that `flora` has gained since."""
    return np.pad(array, [(0, 0), (0, len(flora.names) - array.shape[1])])
