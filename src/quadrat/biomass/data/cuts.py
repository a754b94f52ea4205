"""Cuts: a table's weights as targets that add up, and the photos that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from quadrat.biomass.data.masses import Weights
from quadrat.biomass.data.meters import height_columns, read_meters
from quadrat.biomass.data.targets import CSIRO, TOTAL, Masses, Targets
from quadrat.biomass.data.units import UNIT_LABELS, Units, frame_label
from quadrat.biomass.frames import outlined
from quadrat.biomass.methods.linear import Array
from quadrat.errors import QuadratError
from quadrat.io.photo import Photo
from quadrat.io.table import PHOTO_COLUMNS, Table
from quadrat.learn.photos import inspect_photos
from quadrat.messages import count, log
from quadrat.run.sources import Entry
from quadrat.vision.tiling import shape_of

FEWEST_CUTS = 10
_FEWEST_PER_TARGET = 5
_REMAINDER = "other"
_MOST_KG_HA = 100_000


@dataclass(frozen=True)
class Cuts:
    table: Table
    entries: list[Entry]
    photos: list[Photo]
    masses: Masses
    targets: Targets
    units: Units
    unreadable: dict[str, str]  # photos left out, with the reason
    readings: Array  # photo, meter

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


def read_labels(weights: Weights) -> tuple[Targets, pd.DataFrame]:
    """The targets that a table's weights amount to, and each photo's masses in the model's grams."""
    units = weights.units
    given = weights.in_unit(units.labelled_in) / units.factors[units.labelled_in]
    for cell in weights.cells[weights.cells["value"] < 0].to_dict("records"):
        weights.table.complain(cell["row"], cell["column"], "a weight cannot be negative")
    heaviest = weights.cells["unit"].map(
        {"kg_ha": _MOST_KG_HA, "g": _MOST_KG_HA / units.factors.get("kg_ha", 1)}
    )
    for cell in weights.cells[weights.cells["value"] > heaviest].to_dict("records"):
        stated = f"{cell['value']:g} {UNIT_LABELS[cell['unit']]}"
        problem = f"{stated} is more than any sward: check its unit and decimal mark"
        weights.table.complain(cell["row"], cell["column"], problem)
    if lost := set(weights.cells["name"]) - set(given.columns):
        raise QuadratError(
            f"{weights.table.name} has {min(lost)} in kg/ha and other weights in g. Give the frame's size."
        )
    _check_units_agree(weights)
    given = _split_gdm(weights, given)
    targets = _targets(given)
    masses = given.reindex(columns=targets.names)
    _check_sums(weights, targets, masses.where(masses >= 0))
    return targets, pd.DataFrame(targets.complete(masses.to_numpy()), masses.index, targets.names)


def _rounding(grams: Any) -> Any:
    """How far rounding and reweighing may leave a sum from its parts."""
    return np.maximum(0.03 * grams, 2.0)


def _check_units_agree(weights: Weights) -> None:
    if not weights.frame:
        return
    grams, factor = weights.in_unit("g"), weights.units.factors["kg_ha"]
    for cell in weights.cells[weights.cells["unit"] == "kg_ha"].to_dict("records"):
        weighed = grams[cell["name"]][cell["photo"]]
        if not cell["fresh"] and abs(cell["value"] / factor - weighed) > _rounding(weighed):
            problem = f"{weighed:g} g in a {frame_label(weights.frame)} frame is {weighed * factor:.0f} kg/ha"
            weights.table.complain(cell["row"], cell["column"], problem)


def _split_gdm(weights: Weights, given: pd.DataFrame) -> pd.DataFrame:
    """Green dry matter is green plus clover, so with one of those it gives the other."""
    for known, missing in [("green", "clover"), ("clover", "green")]:
        if "gdm" in given and known in given and missing not in given:
            rest = given["gdm"] - given[known]
            for photo in given.index[rest < -_rounding(given["gdm"])]:
                weights.complain(photo, "gdm", f"gdm is less than {known}, which is part of it")
            return given.assign(**{missing: rest.clip(lower=0)})
    return given


def _targets(given: pd.DataFrame) -> Targets:
    sums = (TOTAL, "gdm") if "green" in given else (TOTAL,)
    parts = [name for name in given.columns if name not in sums]
    if TOTAL not in given and len(parts) == 1:
        raise QuadratError(f"The only weight is '{parts[0]}'. If that is the whole cut, name it total.")
    if TOTAL in given and parts and _REMAINDER not in parts:
        rest = (given[TOTAL] - given[parts].sum(axis="columns", skipna=False)).dropna()
        # Parts that mostly fall short of the total were never meant to make it up.
        if len(parts) == 1 or (rest > _rounding(given[TOTAL])[rest.index]).mean() > 0.5:
            parts.append("dead" if "gdm" in given and "dead" not in given else _REMAINDER)
    return Targets.of(parts)


def _check_sums(weights: Weights, targets: Targets, masses: pd.DataFrame) -> None:
    unit = weights.units.labelled_in
    factor = weights.units.factors[unit]
    identities = list(targets.sums.items())
    if targets == CSIRO:
        identities.append((TOTAL, ["gdm", "dead"]))
    reported: set[str] = set()
    for name, parts in identities:
        added = masses[parts].sum(axis="columns")
        excess, whole = added - masses[name], masses[parts].notna().all(axis="columns")
        wrong = excess.where(~whole, excess.abs()) > _rounding(masses[name])
        for photo in masses.index[wrong].difference(pd.Index(list(reported))):
            known = " + ".join(masses.loc[[photo], parts].dropna(axis="columns").columns)
            stated = f"{masses[name][photo] * factor:.1f} {UNIT_LABELS[unit]}"
            weights.complain(photo, name, f"{name} is {stated}, but {known} is {added[photo] * factor:.1f}")
            reported.add(photo)


def read_cuts(weights: Weights, fewest: int = FEWEST_CUTS, every_target: bool = True) -> Cuts:
    """Check the whole table, then look at each photo. Nothing heavier happens before this passes."""
    table, photo_key = weights.table, str(weights.table.find(*PHOTO_COLUMNS))
    targets, masses = read_labels(weights)
    if unweighed := int(masses.isna().all(axis="columns").sum()):
        log.info("Leaving out %s with no weights.", count(unweighed, "photo"))
        masses = masses.dropna(how="all")
    for name in masses.index:
        if not table.path(name).is_file():
            table.complain(weights.photos[name], photo_key, f"there is no file {table.path(name)}")
    table.check()

    entries = outlined(entries_of(weights, list(masses.index)), weights.frame)
    readings = read_meters(entries, height_columns(table))
    readable, unreadable = inspect_photos(entries)
    first_with: dict[str, Entry] = {}
    for place, photo in readable.items():
        if (twin := first_with.setdefault(photo.key, entries[place])) is not entries[place]:
            table.complain(entries[place].row, photo_key, f"the same photo as {twin.name} in row {twin.row}")
    table.check()
    kept = list(readable)
    _check_enough(table, masses.iloc[kept], targets.names if every_target else [TOTAL], fewest)
    return Cuts(
        table,
        [entries[place] for place in kept],
        list(readable.values()),
        masses.iloc[kept].to_numpy(),
        targets,
        weights.units,
        unreadable,
        readings[kept],
    )


def entries_of(weights: Weights, names: Sequence[str]) -> list[Entry]:
    return [
        Entry(name, weights.table.path(name), listing=weights.table, row=weights.photos[name])
        for name in names
    ]


def _check_enough(table: Table, masses: pd.DataFrame, names: Sequence[str], fewest: int) -> None:
    if len(masses) < fewest:
        raise QuadratError(f"{table.name} has {count(len(masses), 'usable cut')}. Training needs {fewest}.")
    for name in names:
        if (known := int(masses[name].count())) < _FEWEST_PER_TARGET:
            raise QuadratError(
                f"{table.name} gives '{name}' for {count(known, 'cut')}, and training needs "
                f"{_FEWEST_PER_TARGET}. A blank is a missing weight: write 0 where there was none."
            )
