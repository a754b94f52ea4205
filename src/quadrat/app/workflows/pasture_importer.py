"""Importing heights and cuts. Cuts are kept as dry grams, however the table gave them."""

from collections.abc import Mapping, Sequence

from quadrat.app.fields import Field
from quadrat.app.wording import PageError
from quadrat.app.workflows.importer import Importer, as_texts
from quadrat.biomass.data.columns import MASS
from quadrat.biomass.data.frame_size import table_frame
from quadrat.biomass.data.labels import read_labels
from quadrat.biomass.data.masses import CUT_ROLES, MassTable, read_masses
from quadrat.biomass.data.readings import HEIGHT_ROLE, centimetres
from quadrat.biomass.data.units import frame_text
from quadrat.biomass.season.places import read_areas, read_grazing
from quadrat.io.tables.columns import Column
from quadrat.io.tables.shared_roles import AREA, CAMERA_HEIGHT, GRAZED, PHOTO
from quadrat.io.tables.table import Table
from quadrat.run.framing.sizes import given_frame

_METERS = {"plate_height_cm": ("plate", "rpm"), "ruler_height_cm": ("ruler",)}  # the words that name each
_ANSWERS: dict[object, str] = {True: "yes", False: "no", None: ""}  # any other is the day of the grazing


class PastureImporter(Importer):
    roles = CUT_ROLES

    def choices(self, fields: Sequence[Field]) -> dict[str, str]:
        return {
            "plate_height_cm": "Plate height",
            "ruler_height_cm": "Ruler height",
            MASS.name: "A weight, as its header says",
            **{field.name: f"{field.label}, g" for field in fields if field.is_label},
            "total_kg_ha": "Dry weight of the cut, kg/ha",
            "fresh_g": "Fresh weight of the cut, g",
            "dm_percent": "Dry matter, %",
            "frame": "Frame size",
            "target_name": "Name of the weight beside it",
            "target": "Weight named beside it",
            CAMERA_HEIGHT.name: "Camera height",
            GRAZED.name: "Grazed or cut",
            "area_ha": "Paddock area, ha",
            "area_acres": "Paddock area, acres",
        }

    def library_role(self, choice: str) -> str:
        return HEIGHT_ROLE.name if choice in _METERS else choice  # so that the header's unit still counts

    def choice_for(self, column: Column, role: str) -> str | None:
        if role == AREA.name:
            return {"ha": "area_ha", "ac": "area_acres"}.get(column.unit)
        if role != HEIGHT_ROLE.name:
            return role
        return next((meter for meter, words in _METERS.items() if column.has_word(*words)), None)

    def read(
        self, table: Table, choices: Mapping[str, str], settings: Mapping[str, str]
    ) -> dict[str, list[str]]:
        lengths = {choices[column.header]: column for column in table.all(HEIGHT_ROLE)}
        if camera_height := table.get(CAMERA_HEIGHT):
            lengths["camera_height_cm"] = camera_height
        cells = {name: as_texts(centimetres(table, column)) for name, column in lengths.items()}
        cells[GRAZED.name] = [_ANSWERS.get(when, str(when)) for when in read_grazing(table)]
        cells["area_ha"] = as_texts(read_areas(table, needed=True))
        usual = given_frame(settings.get("frame"))
        if any(column.values for column in table.all(MASS)) or "target" in choices.values():
            masses = read_masses(table.name, usual=usual)
            frame, cells = masses.frame, cells | _cuts(table, masses)
        else:
            frame = table_frame(table, None, usual)
        if frame and frame != usual:
            cells["frame_cm"] = [frame_text(frame)] * len(table.rows)
        return cells


def _cuts(table: Table, masses: MassTable) -> dict[str, list[str]]:
    if "g" not in masses.units.factors:
        raise PageError("These cuts are in kg/ha. Set “Frame size” first.")
    targets, grams = read_labels(masses)
    masses.table.check()
    photos = table.text[table.need(PHOTO).key].str.replace("\\", "/")
    names = dict.fromkeys([*targets.components, "total"])
    return {f"{name}_g": as_texts(grams[name].reindex(photos)) for name in names}
