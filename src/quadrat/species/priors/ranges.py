"""The geo filter: which species can occur at each plot, by a checklist or by occurrence records."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.errors import QuadratError
from quadrat.io.tables.headers import NoHeaderError
from quadrat.io.tables.positions import read_positions
from quadrat.io.tables.roles import Role
from quadrat.io.tables.shared_roles import LATITUDE, LONGITUDE, POSITION
from quadrat.io.tables.sheets import read_text
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.messages import count, log
from quadrat.species.data.columns import GENUS, PRESENCE, SPECIES, SPECIES_ID, absences, species_cells
from quadrat.species.data.names import Flora, name_list
from quadrat.species.data.plots import Plot
from quadrat.species.metrics import Presence
from quadrat.task.options import Checklist

_NAME = Role("name", ("name",))  # in a table of nothing but species, it can only be theirs
_NAMING = (SPECIES, _NAME, SPECIES_ID)
_EARTH_KM = 6371.0


def _names(table: Table, flora: Flora) -> pd.Series[str]:
    """Of the rows that record a presence. An id may be the user's own, so a name comes first."""
    columns = [column for role in _NAMING for column in table.all(role)] or [table.need(SPECIES)]
    names = species_cells(table) if table.get(SPECIES) else table.text[columns[0].key]
    if flora.ids and (ids := table.get(SPECIES_ID)):
        names = names.where(names != "", table.text[ids.key])
    return names.where(~absences(table), "")


def _matched(names: Sequence[str], flora: Flora, source: object, most: int) -> dict[str, list[int]]:
    found = {name: flora.find(name) for name in dict.fromkeys(names) if name}
    missing = [name for name, classes in found.items() if not classes]
    if len(missing) == len(found):
        raise QuadratError(f"{source} names none of the model's species (such as {flora.names[0]}).")
    if missing:
        log.warning(
            "%s: the model does not know %s: %s",
            source,
            count(len(missing), "name"),
            name_list(missing, most),
        )
    return found


def _read_checklist(source: Checklist, flora: Flora) -> NDArray[np.bool_]:
    """A table with a species column, a text file with a name on each line, or a list of names."""
    label = str(source) if isinstance(source, str | Path) else "the checklist"
    if isinstance(source, list | tuple | set):
        names = list(source)
    else:
        try:
            table = read_table(source, _NAMING, roles=[*_NAMING, GENUS, PRESENCE])  # type: ignore[arg-type]
            names = list(_names(table, flora))
        except NoHeaderError:
            if Path(label).suffix.lower() not in (".txt", ".csv"):
                raise
            names = [line.strip(' \t",;') for line in read_text(Path(label)).splitlines()]
    allowed = np.zeros(len(flora.names), bool)
    for classes in _matched(names, flora, label, most=len(names)).values():
        allowed[classes] = True
    return allowed


def _on_sphere(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    latitude, longitude = np.radians(degrees).T
    return np.stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], 1
    )


@dataclass(frozen=True)
class Occurrences:
    points: NDArray[np.float64]  # on the unit sphere
    species: NDArray[np.int64]
    unplaced: NDArray[np.bool_]  # species whose records all lack a position, and so could be anywhere

    def allowed(self, plots: Sequence[Plot], radius_km: float) -> Presence:
        from scipy.spatial import KDTree

        tree, chord = KDTree(self.points), 2 * np.sin(min(radius_km / _EARTH_KM, np.pi) / 2)
        allowed, unfiltered = np.ones((len(plots), len(self.unplaced)), bool), 0
        positions = pd.Series([plot.position for plot in plots], dtype=object)
        if positions.isna().all():
            raise QuadratError(
                "--occurrences has no effect, as no photo has a position. "
                "Give the columns latitude and longitude, or use --checklist."
            )
        for position, photos in positions.groupby(positions, sort=False).indices.items():
            if near := tree.query_ball_point(_on_sphere(np.array([position]))[0], chord):
                allowed[photos] = self.unplaced | (
                    np.bincount(self.species[near], minlength=len(self.unplaced)) > 0
                )
            else:
                unfiltered += len(photos)
        if unfiltered:
            log.warning(
                "No record lies within %g km of %s, which go unfiltered.",
                radius_km,
                count(unfiltered, "photo"),
            )
        if lost := int(positions.isna().sum()):
            log.warning("No position is known for %s, which go unfiltered.", count(lost, "photo"))
        return allowed


def _read_occurrences(source: TableSource, flora: Flora) -> Occurrences:
    table = read_table(source, _NAMING, only=(*_NAMING, GENUS, PRESENCE, LATITUDE, LONGITUDE, POSITION))
    if (positions := read_positions(table)) is None:
        raise QuadratError(f"{table.name} needs the columns latitude and longitude.")
    table.check()
    names = _names(table, flora).reset_index(drop=True)
    classes = names.map(_matched(list(names.unique()), flora, table.name, most=20)).explode().dropna()
    species, positions = classes.to_numpy(np.int64), positions[classes.index]
    placed = ~np.isnan(positions).any(axis=1)
    unplaced = np.isin(np.arange(len(flora.names)), np.setdiff1d(species, species[placed]))
    return Occurrences(_on_sphere(positions[placed]), species[placed], unplaced)


@dataclass(frozen=True)
class Ranges:
    checklist: NDArray[np.bool_] | None
    occurrences: Occurrences | None

    def allowed(self, plots: Sequence[Plot], radius_km: float) -> Presence | None:
        """None if nothing limits the species."""
        if self.occurrences is None:
            return None if self.checklist is None else np.tile(self.checklist, (len(plots), 1))
        near = self.occurrences.allowed(plots, radius_km)
        return near if self.checklist is None else near & self.checklist


def read_ranges(checklist: Checklist | None, occurrences: TableSource | None, flora: Flora) -> Ranges:
    return Ranges(
        None if checklist is None else _read_checklist(checklist, flora),
        None if occurrences is None else _read_occurrences(occurrences, flora),
    )
