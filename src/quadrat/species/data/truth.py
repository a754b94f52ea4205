"""Species lists from a table: names joined by ';', a row per photo and species, or a submission."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.errors import QuadratError
from quadrat.io.tables.cells import is_blank
from quadrat.io.tables.roles import Role
from quadrat.io.tables.shared_roles import BLOCK, FARM, PHOTO
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.learn.folds import Labels, codes
from quadrat.run.groups import labels_of, one_spelling
from quadrat.run.rows import is_measured
from quadrat.run.sources import Entry, tables_of
from quadrat.species.data.columns import (
    LIST_ROLES,
    SCORE,
    SPECIES,
    SPECIES_ID,
    absences,
    check_for_absences,
    species_cells,
)
from quadrat.species.data.names import BACKGROUND, Flora
from quadrat.species.data.plots import from_name
from quadrat.species.metrics import Presence

_BETWEEN_NAMES = re.compile(r"[;\n]|,\s*(?=[A-Z][a-z]+ (?:× ?)?[a-z]{4})")  # authorities have commas too


@dataclass(frozen=True)
class SpeciesLists:
    table: Table
    photos: list[str]
    first_rows: list[int]
    sightings: pd.DataFrame  # photo (its place), row, name, id, score

    def presence(self, flora: Flora) -> tuple[Presence, np.ndarray]:
        """By photo and by species of `flora`, which gains the names that it lacked; and their scores."""
        key, known, classes = names_key(self.table), len(flora.names), {}
        for row, name, id in self.sightings[["row", "name", "id"]].drop_duplicates(["name", "id"]).to_numpy():
            # By name first: in a corrected table the id may be the old one.
            found = flora.find(name) or [flora.add(name, id)]
            parts = [part for part in name.split(",") if part.strip()] if "," in name else []
            if found[0] >= known and any(map(flora.find, parts)):
                self.table.complain(row, key, f"separate the species in '{name}' with ';'")
            if len(found) > 1:
                options = " or ".join(flora.names[place] for place in found)
                self.table.complain(row, key, f"'{name}' could be {options}")
            classes[name] = found[0]
        self.table.check()
        cells = self.sightings["photo"].to_numpy(int), self.sightings["name"].map(classes).to_numpy(int)
        present = np.zeros((len(self.photos), len(flora.names)), bool)
        scores = np.zeros(present.shape, np.float32)
        present[cells] = True
        scores[cells] = self.sightings["score"]
        return present, scores

    def groups(self) -> tuple[Labels, str]:
        """The official metric's transects, or the nearest thing to them; and which that is."""
        table = self.table
        if transects := [column.key for column in table.all(BLOCK) if column.has_word("transect")]:
            cells = table.text.loc[self.first_rows, transects[0]]
            for row in cells.index[cells == ""]:
                table.complain(
                    row, transects[0], "it is blank, and the score needs a transect for every photo"
                )
            table.check()
            sites = pd.Series(labels_of(table, [FARM]), table.rows)[self.first_rows]
            return codes(list(zip(one_spelling(sites), one_spelling(cells), strict=True))), "transect"
        plots = [from_name(name).plot for name in self.photos]
        if all(plots):
            return codes(plots), "the plot in each name"
        return np.zeros(len(plots), np.int64), "one group"


def read_list_table(source: TableSource, *roles: Role) -> Table:
    return read_table(source, roles=[*LIST_ROLES, *roles])


def names_key(table: Table) -> str:
    """Of the column that names the species, or else of the one with their ids."""
    return (table.get(SPECIES) or table.get(SPECIES_ID) or table.need(SPECIES)).key


def read_lists(table: Table, scored: bool = False, skipped: Sequence[int] = ()) -> SpeciesLists:
    """Photos whose `status` says that they failed are left out: nothing is known of them."""
    text, photo_key, key = table.text, table.need(PHOTO).key, names_key(table)
    check_for_absences(table)
    score, ids = table.get(SCORE), table.get(SPECIES_ID)
    rows = pd.DataFrame(
        {
            "photo": text[photo_key].str.replace("\\", "/"),
            "names": _listed_names(table),
            "score": table.numbers(score.key) if score and scored else np.nan,
            "id": text[ids.key] if ids else "",
            "status": text.get("status", "") if score else "",  # without scores, it is the user's column
        }
    )
    places: dict[str, int] = {}
    first_rows, sightings = [], []
    for row, photo, cell, value, id, status in rows.drop(index=list(skipped)).itertuples():
        if not photo:
            table.complain(row, photo_key, "no photo is named")
        if status and not is_measured(status) and is_blank(cell):
            continue
        if photo not in places:
            places[photo] = len(places)
            first_rows.append(row)
        names = _names_in(cell, are_ids=bool(ids and ids.key == key))
        sightings += [(places[photo], row, name, id if len(names) == 1 else "", value) for name in names]
    table.check()
    if not places:
        raise QuadratError(f"No photo in {table.name} was measured.")
    columns = ["photo", "row", "name", "id", "score"]
    return SpeciesLists(table, list(places), first_rows, pd.DataFrame(sightings, columns=columns))


def _listed_names(table: Table) -> pd.Series[str]:
    names = species_cells(table) if table.get(SPECIES) else table.text[names_key(table)]
    return names.mask(absences(table), "")


def _names_in(cell: str, are_ids: bool) -> list[str]:
    parts = re.split(r"[,;]", cell.strip("[]")) if are_ids else _BETWEEN_NAMES.split(cell)
    names = (part.strip(" \r'\"") for part in parts)
    return [name for name in names if not is_blank(name) and name.casefold() != BACKGROUND]


def without_repeats[E: Entry](entries: list[E]) -> list[E]:
    """A table of species lists may have a row for each photo and species."""
    tables = tables_of(entries)
    if any(table.all(SPECIES) + table.all(SPECIES_ID) for table in tables):
        return list({(entry.path, entry.outline): entry for entry in entries}.values())
    return entries


def widened(array: np.ndarray, flora: Flora) -> np.ndarray:
    """With columns of zeros for the names that `flora` has gained since."""
    return np.pad(array, [(0, 0), (0, len(flora.names) - array.shape[1])])
