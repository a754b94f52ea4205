"""The dry masses in a table, whatever its form: a row per photo, or a row per photo and target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quadrat.biomass.data.columns import DM_PERCENT, MASS, Kind, MassHeader
from quadrat.biomass.data.dry_matter import DryMatter, MassColumn
from quadrat.biomass.data.frame_size import FRAME, table_frame
from quadrat.biomass.data.readings import HEIGHT_ROLE, NDVI_ROLE
from quadrat.biomass.data.targets import COMPETITION_NAMES, TOTAL
from quadrat.biomass.data.units import CSIRO_FRAME, Unit, Units, kg_ha_per_gram
from quadrat.errors import QuadratError, suggest
from quadrat.io.tables.columns import Column, column_key
from quadrat.io.tables.roles import Role, column_option
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import Table, TableSource, read_table
from quadrat.run.framing.sizes import Frame

# The competition's long form, and its submissions.
_TARGET_NAME, _TARGET = Role("target_name", ("target_name",)), Role("target", ("target",))
CUT_ROLES = (FRAME, DM_PERCENT, MASS, HEIGHT_ROLE, NDVI_ROLE, _TARGET_NAME, _TARGET)
_UNITS_IN_CELLS = {"g": "g|gm|grams?", "kg_ha": r"kg ?(dm)?/ha", "t_ha": r"t ?(dm)?/ha", "kg": "kg"}


@dataclass(frozen=True)
class MassTable:
    """Dry masses as given, with the cell that each came from."""

    table: Table
    photos: pd.Series[int]  # each photo's first row
    cells: pd.DataFrame  # photo, name, unit, value, fresh, row, column
    frame: Frame | None
    columns: Sequence[MassColumn]  # that the cells came from

    @property
    def units(self) -> Units:
        return Units(frame_cm=self.frame, labelled_in="g" if "g" in set(self.cells["unit"]) else "kg_ha")

    def in_unit(self, unit: Unit) -> pd.DataFrame:
        """A row per photo and a column per name. Converted only where the frame is known."""
        cells = self.cells[self.cells["unit"] == unit]
        if self.frame:
            others = self.cells[self.cells["unit"] != unit]
            factor = kg_ha_per_gram(self.frame) if unit == "kg_ha" else 1 / kg_ha_per_gram(self.frame)
            cells = pd.concat([cells, others.assign(value=others["value"] * factor)])
        wide = cells.drop_duplicates(["photo", "name"]).pivot(index="photo", columns="name", values="value")
        return wide.reindex(index=self.photos.index, columns=cells["name"].unique())

    def complain(self, photo: str, name: str, problem: str) -> None:
        cell = self.cells[(self.cells["photo"] == photo) & (self.cells["name"] == name)].iloc[0]
        self.table.complain(cell["row"], cell["column"], problem)


def read_masses(
    source: TableSource,
    frame: Frame | None = None,
    components: Sequence[str] = (),
    usual: Frame | None = None,
) -> MassTable:
    """Weighed cuts. Problems in cells are left on the table, for the caller to add to and check."""
    table = read_table(source, (PHOTO, "sample_id"), roles=CUT_ROLES)
    photos, columns = _photos_and_columns(table)
    dry = DryMatter(table, columns, photos).columns(components)
    names = sorted({mass.name for mass in dry})
    if missing := [name for name in components if name not in names]:
        raise QuadratError(
            f"{table.name} has no dry weights for '{missing[0]}'. {suggest(missing[0], names)}"
        )
    if dry:
        taken = "; ".join(f"{mass.name} = {mass.formula}" for mass in dry)
        table.say(f"dry matter: {taken}.")
    return _mass_table(table, photos, dry, table_frame(table, frame, usual))


def read_predictions(source: TableSource, frame: Frame | None) -> MassTable:
    """Results or a submission, whose masses are all dry."""
    table = read_table(source, (PHOTO, "sample_id"), roles=CUT_ROLES)
    photos, columns = _photos_and_columns(table)
    masses = [mass for mass in columns if mass.header.kind == Kind.CUT and mass.header.unit]
    dry = [mass for mass in masses if not mass.header.is_fresh]
    return _mass_table(table, photos, dry, table_frame(table, None) or frame)


def _photos_and_columns(table: Table) -> tuple[pd.Series[str], list[MassColumn]]:
    photo_column, name_column = table.get(PHOTO), table.get(_TARGET_NAME)
    key = photo_column.key if photo_column else "sample_id"
    photos = table.text[key].map(lambda cell: cell.replace("\\", "/"))
    names = table.text[name_column.key] if name_column else None
    if not photo_column:  # a submission, whose ids are photo__target
        pieces = photos.str.rpartition("__")
        photos, names = pieces[0], pieces[2]
    table.complain_where(photos == "", key, "no photo is named")
    if names is None:
        return photos, _wide_form(table)
    return photos, _long_form(table, names, name_column.key if name_column else key)


def _wide_form(table: Table) -> list[MassColumn]:
    columns = []
    for column in table.all(MASS):
        header = MassHeader.of(column, list(table.columns.values()))
        if header is None:  # only the user can have given it this role
            table.doubt(column, "it has no unit", [f"{column.key}_g", f"{column.key}_kg_ha"])
        if header.kind != Kind.OTHER:
            # One with no unit is only ever asked about.
            numbers = (
                table.numbers(column.key, _UNITS_IN_CELLS.get(column.unit, "")) if header.unit else np.nan
            )
            values = pd.Series(numbers, table.text.index) * header.factor
            columns.append(MassColumn(column, header, values, table.is_chosen(column), f"'{column.header}'"))
    return columns


def _long_form(table: Table, names: pd.Series[str], names_key: str) -> list[MassColumn]:
    columns, numbers = [], pd.Series(table.numbers(table.need(_TARGET).key), table.text.index)
    for name, values in numbers.groupby(names, sort=False):
        column = Column(column_key(str(name)), str(name))
        if (header := MassHeader.of(column)) and header.unit:
            columns.append(MassColumn(column, header, values * header.factor, False, f"'{name}'"))
            continue
        for row in values.index:
            table.complain(row, names_key, f"'{name}' names no weight with its unit, as Dry_Total_g does")
    return columns


def _mass_table(
    table: Table, photos: pd.Series[str], columns: Sequence[MassColumn], frame: Frame | None
) -> MassTable:
    if not any(mass.values.notna().any() for mass in columns):
        table.check()
        raise QuadratError(
            f"{table.name} has no dry weights. Name their columns with the unit, such as total_g or "
            "clover_kg_ha, or add --column total_g=HEADER. "
            f"Its columns are: {', '.join(table.headers.values())}."
        )
    cells = pd.concat([_cells(table, mass, photos) for mass in columns], ignore_index=True)
    cells = cells[cells["value"].notna() & (cells["photo"] != "")]
    _check_repeats(table, cells)
    cells = cells.sort_values("fresh", kind="stable")  # a mass from the oven outranks one worked out

    headers = {mass.column.header for mass in columns}
    if not frame and {COMPETITION_NAMES[TOTAL], COMPETITION_NAMES["gdm"]} <= headers:
        frame = CSIRO_FRAME
    first_rows = photos[photos != ""].drop_duplicates()
    return MassTable(table, pd.Series(first_rows.index, index=first_rows.to_numpy()), cells, frame, columns)


def _cells(table: Table, mass: MassColumn, photos: pd.Series[str]) -> pd.DataFrame:
    rows = mass.values.index
    key = mass.column.key if mass.column.key in table.headers else table.need(_TARGET).key
    about = {"name": mass.name, "unit": mass.header.unit, "fresh": mass.header.is_fresh, "column": key}
    return pd.DataFrame({"photo": photos[rows], "value": mass.values, "row": rows, **about})


def _check_repeats(table: Table, cells: pd.DataFrame) -> None:
    """A mass that is given twice must agree with itself."""
    same_thing = ["photo", "name", "unit"]
    pairs = cells[cells["fresh"]].merge(cells[~cells["fresh"]], on=same_thing, suffixes=("_fresh", ""))
    for pair in pairs[~np.isclose(pairs["value"], pairs["value_fresh"], rtol=0.1, atol=1)].to_dict("records"):
        problem = f"it is {pair['value']:g}, but fresh weight × DM % is {pair['value_fresh']:g}"
        table.complain(pair["row"], pair["column"], problem)
    first = cells.groupby([*same_thing, "fresh"])[["value", "row", "column"]].transform("first")
    for place in cells.index[~np.isclose(cells["value"], first["value"], rtol=0.01)]:
        cell, earlier = cells.loc[place], first.loc[place]
        problem = f"{cell['photo']} has another {cell['name']} weight in row {earlier['row']}"
        if earlier["column"] != cell["column"]:
            other = table.headers[str(earlier["column"])]
            problem += f", column '{other}': drop one with {column_option('ignore', other)}"
        table.complain(cell["row"], str(cell["column"]), problem)
