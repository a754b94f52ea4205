"""The weights in a table, whatever its form: a row per photo, or a row per photo and target."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.biomass.data.columns import Measure, is_plant, without_unit
from quadrat.biomass.data.targets import COMPETITION_NAMES, TOTAL
from quadrat.biomass.data.units import (
    CSIRO_FRAME,
    Frame,
    Unit,
    Units,
    frame_label,
    kg_ha_per_gram,
    parse_frame,
)
from quadrat.errors import QuadratError, suggest
from quadrat.io.table import PHOTO_COLUMNS, Table, column_key


@dataclass(frozen=True)
class Weights:
    """Dry weights as given, with the cell that each came from."""

    table: Table
    photos: "pd.Series[int]"  # each photo's first row
    cells: pd.DataFrame  # photo, name, unit, value, row, column
    frame: Frame | None

    @property
    def units(self) -> Units:
        return Units(frame_cm=self.frame, labelled_in="g" if "g" in set(self.cells["unit"]) else "kg_ha")

    def in_unit(self, unit: Unit) -> pd.DataFrame:
        """A row per photo and a column per name. Converted only where the frame is known."""
        cells = self.cells[self.cells["unit"] == unit]
        if self.frame:
            others = self.cells[self.cells["unit"] != unit]
            factor = kg_ha_per_gram(self.frame) ** (1 if unit == "kg_ha" else -1)
            cells = pd.concat([cells, others.assign(value=others["value"] * factor)])
        wide = cells.drop_duplicates(["photo", "name"]).pivot(index="photo", columns="name", values="value")
        return wide.reindex(index=self.photos.index, columns=cells["name"].unique())

    def complain(self, photo: str, name: str, problem: str) -> None:
        cell = self.cells[(self.cells["photo"] == photo) & (self.cells["name"] == name)].iloc[0]
        self.table.complain(cell["row"], cell["column"], problem)


def read_weights(table: Table, frame: Frame | None = None, components: Sequence[str] = ()) -> Weights:
    """Problems are left on the table, for the caller to add to and check."""
    photo_key = table.find(*PHOTO_COLUMNS) or "sample_id"
    photos = table.text[photo_key].map(lambda cell: cell.replace("\\", "/"))
    spelt = table.text.get("target_name")
    if photo_key == "sample_id":  # a submission
        pieces = photos.str.rpartition("__")
        photos, spelt = pieces[0], pieces[2]
    for row in photos.index[photos == ""]:
        table.complain(row, photo_key, "no photo is named")

    sources = _long_form(table, spelt, components) if spelt is not None else _wide_form(table, components)
    found = list(sources)
    cells = pd.concat([_dried(table, *source) for source in found] or [pd.DataFrame({"value": []})])
    cells = cells.dropna(subset="value")
    if cells.empty:
        table.check()
        raise QuadratError(
            f"{table.name} has no dry weights. Name their columns with the unit, such as total_g or "
            f"clover_kg_ha, or give fresh_g with dm_percent. "
            f"Its columns are: {', '.join(table.headers.values())}."
        )
    cells = cells.assign(photo=photos.reindex(cells["row"]).to_numpy()).reset_index(drop=True)
    cells = cells[cells["photo"] != ""]
    _check_repeats(table, cells)
    _check_total_is_knowable(table, [measure for measure, *_ in found], set(cells["name"]), components)
    cells = cells.sort_values("fresh", kind="stable")  # an oven weight outranks one worked out from fresh

    names = set(spelt) if spelt is not None else set(table.headers.values())
    is_competition = COMPETITION_NAMES[TOTAL] in names and COMPETITION_NAMES["gdm"] in names
    frame = table_frame(table, frame) or (CSIRO_FRAME if is_competition else None)
    first_rows = photos[photos != ""].drop_duplicates()
    return Weights(table, pd.Series(first_rows.index, index=first_rows.to_numpy()), cells, frame)


_Source = tuple[Measure, str, "pd.Series[float]"]  # what is measured, in which column, with values by row


def _numbers(table: Table, key: str, unit: str) -> "pd.Series[float]":
    return pd.Series(table.numbers(key, unit), index=table.text.index)


def _is_wanted(measure: Measure, components: Sequence[str]) -> bool:
    return measure.name in (*components, TOTAL) or (not components and measure.of_the_cut)


def _check_total_is_knowable(
    table: Table, measures: list[Measure], dry: set[str], components: Sequence[str]
) -> None:
    """With no total to check them against, the parts must be surely parts, and surely all there."""
    for component in components:
        if component not in dry:
            raise QuadratError(
                f"{table.name} has no dry weights for '{component}'. {suggest(component, sorted(dry))}"
            )
    if TOTAL in dry or components:
        return
    problems = [
        f"'{m.name}' is fresh weight, with no dm_percent"
        for m in measures
        if m.fresh and m.name not in {*dry, TOTAL}
    ]
    problems += [f"'{name}' may not be part of the cut" for name in sorted(dry) if not is_plant(name)]
    for key, header in table.headers.items():
        if without_unit(key) not in (None, *dry) and table.text[key].str.fullmatch(r"[\d.,]+").any():
            problems.append(f"column '{header}' has no unit")
    if problems:
        raise QuadratError(
            f"{table.name} has no total with a unit, and its parts may not make one: {'; '.join(problems)}. "
            "Add a column such as total_g, or name the parts with --set components=A,B."
        )


def _long_form(table: Table, spelt: "pd.Series[str]", components: Sequence[str]) -> Iterator[_Source]:
    values = _numbers(table, table.column("target"), "")
    for name, rows in values.groupby(spelt, sort=False):
        if measure := Measure.named(column_key(str(name))):
            if _is_wanted(measure, components):
                yield measure, "target", rows
            continue
        for row in rows.index:
            problem = f"'{name}' names no weight with its unit, as Dry_Total_g does"
            table.complain(row, table.find("target_name") or "sample_id", problem)


def _wide_form(table: Table, components: Sequence[str]) -> Iterator[_Source]:
    measures = {key: measure for key in table.headers if (measure := Measure.named(key))}
    for key, measure in measures.items():
        if _is_wanted(measure, components):
            written = {"g": "g", "kg_ha": r"kg ?(dm)?/ha"}[measure.unit] if measure.factor == 1 else ""
            yield measure, key, _numbers(table, key, written)


def _dried(table: Table, measure: Measure, key: str, values: "pd.Series[float]") -> pd.DataFrame:
    values = values * measure.factor
    if measure.fresh:
        values = (values * _dry_share(table, measure.name)).loc[values.index]
    facts = {"name": measure.name, "unit": measure.unit, "fresh": measure.fresh, "column": key}
    return pd.DataFrame({"value": values, "row": values.index, **facts})


def _dry_share(table: Table, name: str) -> "pd.Series[float] | float":
    """The component's own dry-matter percentage, else the cut's, as a share."""
    pattern = r"(?:percent_)?(?:dm|dry_matter)(?:_percent|_pct|_percentage)?"
    keys = [
        key for prefix in (f"{name}_", "") for key in table.headers if re.fullmatch(prefix + pattern, key)
    ]
    if not keys:
        return np.nan
    percent = _numbers(table, keys[0], "%")
    for row, value in percent[(percent <= 1) | (percent > 100)].items():
        table.complain(row, keys[0], f"{value:g} is not a dry-matter percentage: for 18%, write 18")
    return percent / 100


def _check_repeats(table: Table, cells: pd.DataFrame) -> None:
    both = cells[cells["fresh"]].merge(
        cells[~cells["fresh"]], on=["photo", "name", "unit"], suffixes=("_fresh", "")
    )
    for pair in both[~np.isclose(both["value"], both["value_fresh"], rtol=0.1, atol=1)].to_dict("records"):
        problem = f"it is {pair['value']:g}, but fresh weight × DM % is {pair['value_fresh']:g}"
        table.complain(pair["row"], pair["column"], problem)
    first = cells.groupby(["photo", "name", "unit", "fresh"])[["value", "row", "column"]].transform("first")
    for place in cells.index[~np.isclose(cells["value"], first["value"], rtol=1e-3)]:
        cell, earlier = cells.loc[place], first.loc[place]
        where = f"row {earlier['row']}, column '{table.headers[str(earlier['column'])]}'"
        table.complain(
            cell["row"], str(cell["column"]), f"{cell['photo']} has another {cell['name']} weight in {where}"
        )


def table_frame(table: Table, given: Frame | None) -> Frame | None:
    """The one frame size that the option and the table's `frame` column agree on."""
    if not (key := table.find("frame", "frame_cm", "frame_size", "frame_size_cm")):
        return given
    frames = table.parse(key, lambda cell: parse_frame(cell) if cell else None, None)
    frame = given or next(filter(None, frames), None)
    for row, other in zip(table.text.index, frames, strict=True):
        if frame and other and other != frame:
            problem = f"{frame_label(other)} is not {frame_label(frame)}, and one run has one frame size"
            table.complain(row, key, problem)
    return frame
