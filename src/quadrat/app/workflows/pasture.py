"""Pasture: a mass for each photo, calibration on cuts, and the season."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

import quadrat
from quadrat.app.catalogue import Catalogue, Offer
from quadrat.app.contents import Contents
from quadrat.app.fields import CORNERS, DATE, FARM, FRAMING, PADDOCK, Field, number
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Result, Row
from quadrat.app.wording import PageError
from quadrat.app.workflows.base import Headline, Overlay, Share, Trained, TrainingSet, Workflow
from quadrat.app.workflows.orders import Order, records, table_of
from quadrat.app.workflows.pasture_importer import PastureImporter
from quadrat.biomass.corrections.adaptation import FEWEST_CUTS
from quadrat.biomass.data.units import UNIT_LABELS, frame_label, frame_text
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.season.budget import USUAL_TARGET
from quadrat.errors import QuadratError
from quadrat.messages import count
from quadrat.run.framing.sizes import parse_frame

_COLOURS = {"green": "#3f9d5a", "dead": "#c9a35c", "clover": "#8e6bbf"}
_MAP_HEADROOM = 1.5  # a photo's heaviest part, over its mean


def _height(name: str, label: str, is_common: bool = True) -> Field:
    return Field(name, label, "number", number(0, 300), unit="cm", is_input=True, is_common=is_common)


def _cut(name: str, label: str, is_common: bool = False) -> Field:
    return Field(name, label, "number", number(0, 20_000), unit="g", is_label=True, is_common=is_common)


def _frame(text: str) -> str:
    try:
        return frame_text(parse_frame(text))
    except ValueError:
        raise ValueError("Give both sides in cm, such as 50x50.") from None


_CAMERA_HEIGHT = Field("camera_height_cm", "Camera height", "number", number(15, 1000), "cm", is_input=True)
_FRAME = Field("frame", "Frame size", read=_frame, unit="cm", hint="50x50", is_input=True)
_OTHER_FRAME = replace(_FRAME, name="frame_cm", label="Frame size, if another", hint="")
_TARGETS = (
    Field("before_grazing", "Target before grazing", "number", number(100, 20_000), "kg/ha", panel="season"),
    Field(
        "residual",
        "Residual after grazing",
        "number",
        number(0, 20_000),
        "kg/ha",
        default=f"{USUAL_TARGET[1]:g}",
        panel="season",
    ),
)
_DEMAND = Field("demand", "Daily demand", "number", number(0.1, 1_000_000), "kg a day", panel="season")


class Pasture(Workflow[BiomassModel]):
    task = "biomass"
    title = "Pasture"
    default_model = "pasture"
    screens = ("photos", "season", "results", "models", "project")
    tools = ("result", "frame")
    teaching = "Calibrate"
    # Each meter has its own field, so that no change of model can turn one's heights into another's.
    fields = (
        PADDOCK,
        DATE,
        _height("plate_height_cm", "Plate height"),
        _height("ruler_height_cm", "Ruler height"),
        _cut("total_g", "Dry weight of the cut", is_common=True),
        FRAMING,
        _CAMERA_HEIGHT,
        _OTHER_FRAME,
        FARM,
        Field("grazed", "Grazed or cut since the last walk", "flag"),
        CORNERS,
    )
    settings = (_FRAME, replace(_CAMERA_HEIGHT, label="Camera height, if no frame"), *_TARGETS, _DEMAND)
    importer = PastureImporter()
    attachments = ("paddocks", "history")
    summaries: ClassVar = {"paddocks": "Paddocks", "farm": "Farm"}

    def form(self, catalogue: Catalogue, offer: Offer | None) -> tuple[Sequence[Field], Sequence[Field]]:
        with suppress(QuadratError):  # Measure says what is wrong with a model
            if offer and isinstance(model := catalogue.open(offer), BiomassModel):
                usual = frame_label(model.usual_frame).removesuffix(" cm") if model.usual_frame else ""
                return [*self.fields, *self._fields_of(model)], [
                    replace(_FRAME, default=usual),
                    *self.settings[1:],
                ]
        return self.fields, self.settings

    def _fields_of(self, model: BiomassModel) -> list[Field]:
        """Any other meter that it learned, and its components."""
        known = {field.name for field in self.fields}
        meters = [name for name in model.height_columns if name not in known]
        parts = [name for name in model.record.labels.components if f"{name}_g" not in known]
        return [
            *(_height(name, f"Height as '{name}'") for name in meters),
            *(_cut(f"{name}_g", f"{name.capitalize()} in the cut") for name in parts),
        ]

    def order(self, photo: StoredPhoto, inputs: dict[str, str], contents: Contents) -> Order:
        settings = self.setting_values(contents)
        if _CAMERA_HEIGHT.name in settings and FRAMING.name not in inputs:
            inputs = {_CAMERA_HEIGHT.name: settings[_CAMERA_HEIGHT.name]} | inputs
        frame = inputs.pop(_OTHER_FRAME.name, None) or settings.get(_FRAME.name)
        return Order(photo, inputs, {"frame": frame})

    def summarise(
        self, results: Sequence[pd.DataFrame | Path], name: str, contents: Contents
    ) -> pd.DataFrame:
        if name == "farm":
            return quadrat.summarise(results, name, **self.report_options(contents))
        return quadrat.summarise(results, name, polygons=_outlines(contents))

    def report_options(self, contents: Contents) -> dict[str, Any]:
        settings = self.setting_values(contents)
        before, residual = (settings.get(target.name) for target in _TARGETS)
        if before and not residual:
            residual = _TARGETS[1].default
        if before and residual and float(before) <= float(residual):
            raise PageError("The target before grazing must be above the residual.", _TARGETS[0].name)
        return {
            "target": f"{before},{residual}" if before else residual,
            "demand": float(settings[_DEMAND.name]) if _DEMAND.name in settings else None,
            "polygons": _outlines(contents),
        }

    def headline(self, result: Result) -> Headline | None:
        row = result.rows[0]
        if not (unit := _unit_of(row)):
            return None
        total, low, high = (row.get(f"total_{unit}{ending}") for ending in ("", "_low", "_high"))
        interval = "" if low is None or high is None else f"{low:,.0f} to {high:,.0f}"
        return Headline(f"{total:,.0f}", UNIT_LABELS[unit], interval)

    def shares(self, result: Result) -> list[Share]:
        row = result.rows[0]
        if not (unit := _unit_of(row)):
            return []
        names = [column.removesuffix(f"_{unit}_low") for column in row if column.endswith(f"_{unit}_low")]
        masses = {name: row[f"{name}_{unit}"] for name in names if name not in ("total", "gdm")}
        total = row[f"total_{unit}"] or 1
        return [
            Share(name, f"{mass:,.0f} {UNIT_LABELS[unit]}", mass / total, _COLOURS.get(name, ""))
            for name, mass in masses.items()
            if mass is not None
        ]

    def shown_columns(self, columns: list[str]) -> list[str]:
        if "total_kg_ha" in columns:
            columns = [name for name in columns if not name.endswith("_g")]
        shown = [name for name in columns if not name.startswith(("gdm_", "visit_sd_", "frame_cm"))]
        place = ("photo", "farm", "paddock", "date")
        return sorted(shown, key=lambda name: (name not in place, not name.startswith("total_")))

    def overlay_options(self, subject: str, results: Sequence[Result]) -> dict[str, Any]:
        """One colour scale for all the photos, in round figures so that it seldom changes."""
        totals = [result.rows[0][f"total_{unit}"] for result in results if (unit := _unit_of(result.rows[0]))]
        return {"top": float(f"{_MAP_HEADROOM * max([1, *totals]):.1g}")}

    def overlay(self, model: BiomassModel, order: Order, options: dict[str, Any]) -> Overlay:
        if not (drawn := model.overlay(table_of([order]), **order.options, **options)):
            raise PageError("This photo has no estimate to map.")
        return Overlay(
            drawn.image, {"scale": drawn.colours, "low": "0", "high": f"{drawn.top:,.0f} {drawn.unit}"}
        )

    def training_set(self, orders: Sequence[Order], contents: Contents) -> TrainingSet:
        cuts = [order for order in orders if any(name.endswith("_g") for name in order.columns)]
        text = (
            f"{count(len(cuts), 'photo')} with the dry weight of a cut. Calibration needs {FEWEST_CUTS}, "
            "and does best with cuts from several walks."
        )
        return TrainingSet(cuts, text, is_enough=len(cuts) >= FEWEST_CUTS)

    def teach(
        self,
        base: BiomassModel | None,
        training_set: TrainingSet,
        contents: Contents,
        hardware: dict[str, Any],
    ) -> Trained:
        assert base
        usual = frame_text(base.usual_frame) if base.usual_frame else None
        frame, *others = {order.options["frame"] or usual for order in training_set.orders}
        if others:
            raise PageError("These cuts are of frames of different sizes. A calibration takes one size.")
        cuts = table_of(training_set.orders).drop(columns=_OTHER_FRAME.name, errors="ignore")
        # The library takes a column whose role it is told as checked.
        weighed = [name for name in cuts.columns if name.endswith("_g") and training_set.is_confirmed]
        vouched = {name.removesuffix("_g") + "_dry_g": name for name in weighed}
        model = quadrat.adapt(cuts, base, frame=frame, columns=vouched)
        assert isinstance(model, BiomassModel) and model.record.validation and model.calibration_errors
        assert model.calibration_cuts is not None
        (before, after), unit = model.calibration_errors, UNIT_LABELS[model.record.validation.unit]
        names = {str(order.photo.path): order.photo.name for order in training_set.orders}
        summary = {
            "score": "Typical error",
            "before": f"{before:,.0f} {unit}",
            "after": f"{after:,.0f} {unit}",
            "method": f"On {model.record.validation.method}.",
            "unit": unit,
            "cuts": records(model.calibration_cuts.replace({"photo": names})),
        }
        return Trained(model, summary, is_better=bool(model.calibration_helped))

    def exported_columns(self, contents: Contents) -> dict[str, str]:
        frame = self.setting_values(contents).get(_FRAME.name)
        return {_OTHER_FRAME.name: frame} if frame else {}

    def label_tables(self, training_set: TrainingSet, contents: Contents) -> dict[str, pd.DataFrame]:
        usual = self.exported_columns(contents)
        cuts = [replace(order, columns=usual | order.columns) for order in training_set.orders]
        return {"cuts.csv": table_of(cuts)} if cuts else {}


def _outlines(contents: Contents) -> Path | None:
    return paddocks.path if (paddocks := contents.attached("paddocks")) else None


def _unit_of(row: Row) -> str | None:
    return next((unit for unit in ("kg_ha", "g") if row.get(f"total_{unit}") is not None), None)
