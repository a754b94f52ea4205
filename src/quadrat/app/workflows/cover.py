"""Cover: a class map for each photo or mosaic, the plots of a trial, and models made from clicks."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from quadrat.app.contents import Contents
from quadrat.app.fields import (
    CORNERS,
    DATE,
    FRAMING,
    PLOT,
    SITE,
    Field,
    number,
    read_corners,
    read_fields,
    whole_number,
)
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.results import Result, Row, Tables
from quadrat.app.wording import PageError
from quadrat.app.workflows.base import Headline, Share, Trained, TrainingSet, Workflow
from quadrat.app.workflows.orders import Order, records, rows_by_photo, table_of
from quadrat.cover.model import CoverModel
from quadrat.cover.outputs.overlay import colour_key
from quadrat.cover.points.point import Point, points_table
from quadrat.cover.points.session import LabellingSession
from quadrat.cover.trial.indices import is_plant
from quadrat.io.scene import Channels
from quadrat.messages import count
from quadrat.run.rows import is_measured
from quadrat.vision.engines import Runtime


def _bands(text: str) -> str:
    bands = re.split(r"[,;\s]+", text)
    if len(bands) != 3 or not all(band.isdecimal() and int(band) for band in bands):
        raise ValueError("Give the red, green and blue bands, such as 3,2,1.")
    return ",".join(bands)


_BANDS = Field("bands", "Bands", read=_bands, hint="red, green, blue", applies_to="mosaics", is_input=True)
_WHITE = Field(
    "white",
    "White",
    "number",
    number(1e-6, 1e9),
    hint="the brightest value",
    applies_to="mosaics",
    is_input=True,
)
_INDICES = Field(
    "indices",
    "Indices",
    "choice",
    choices={
        "": "None",
        "exg,vari": "ExG and VARI",
        "exg,vari,ndvi": "With NDVI",
        "exg,vari,ndvi,ndre": "With NDVI and NDRE",
    },
    applies_to="mosaics",
    is_input=True,
)
_CORRECTS = Field("corrects_model", "Start from the chosen model", "flag", panel="label")
TRIAL_CORNERS, ROWS, RANGES, BUFFER, STRAIGHT = _GRID = tuple(
    replace(field, panel="plots", applies_to="mosaics")
    for field in (
        Field("trial_corners", "Corners", "hidden", read_corners),
        Field("trial_rows", "Rows", "number", whole_number(500), hint="corner 1 to 2"),
        Field("trial_ranges", "Ranges", "number", whole_number(500), hint="corner 2 to 3"),
        Field("trial_buffer_m", "Buffer", "number", number(0, 100), unit="m", hint="0"),
        Field("trial_is_straight", "Number every range in the same direction", "flag"),
    )
)


class Cover(Workflow[CoverModel]):
    task = "cover"
    title = "Cover"
    default_model = "green-cover"
    tools = ("result", "label", "sample", "frame", "plots")
    teaching = "Save as a model"
    fields = (SITE, PLOT, DATE, FRAMING, _BANDS, _WHITE, _INDICES, CORNERS, *_GRID)
    settings = (_CORRECTS,)
    takes_mosaics = True
    summaries: ClassVar = {"plots": "By plot", "change": "Change"}

    def order(self, photo: StoredPhoto, inputs: dict[str, str], contents: Contents) -> Order:
        options = {
            field.name: inputs[field.name] for field in (_BANDS, _WHITE, _INDICES) if field.name in inputs
        }
        plots = contents.attached("plots", photo.id)
        return Order(
            photo,
            columns={name: value for name, value in inputs.items() if name not in options},
            options=options,
            files={"polygons": plots.path} if plots else {},
            points=contents.labelled(photo.id, is_random=True),
        )

    def measure(self, model: CoverModel, orders: Sequence[Order], maps: Path) -> list[Tables]:
        """A mosaic, or a photo with random points, comes alone."""
        first, photos = orders[0], table_of(orders)
        model = model.with_settings(_colour_settings(first.photo))
        options: dict[str, Any] = {"indices": first.options.get(_INDICES.name)}
        if first.points:
            options["points"] = points_table(
                [Point(first.photo.path, *point, "random") for point in first.points]
            )
        whole = model.predict(photos, maps=maps, map_polygons=first.photo.is_mosaic, **options)
        shared: Tables = {"classes": _classes_of(model)}
        if (plots := first.files.get("polygons")) and is_measured(whole["status"].iloc[0]):
            by_plot = model.predict(photos, polygons=plots, **options)
            shared["plots"] = records(by_plot.drop(columns="photo"))
        return [{"photo": rows, **shared} for rows in rows_by_photo(whole, orders)]

    def headline(self, result: Result) -> Headline | None:
        if not (shares := self.shares(result)):
            return None
        first = max(shares, key=lambda share: (is_plant(share.name), share.fraction))
        row = result.rows[0]
        others = [f"{share.name} {share.fraction:.0%}" for share in shares if share is not first]
        return Headline(f"{first.fraction:.1%}", first.name, _interval(row, first.name) or ", ".join(others))

    def shares(self, result: Result) -> list[Share]:
        row, shares = result.rows[0], []
        for known in result.tables["classes"]:
            name = known["name"]
            if (percent := row.get(f"{name}_percent")) is not None:
                area = row.get(f"{name}_m2")
                parts = [f"{percent:.1f}%", _interval(row, name), "" if area is None else f"{area:,.1f} m²"]
                shares.append(Share(name, " · ".join(filter(None, parts)), percent / 100, known["colour"]))
        return shares

    def training_set(self, orders: Sequence[Order], contents: Contents) -> TrainingSet:
        clicked = [
            replace(order, points=contents.labelled(order.photo.id, is_random=False)) for order in orders
        ]
        clicked = [order for order in clicked if order.points]
        names = [name for order in clicked for *_, name in order.points]
        corrects = _CORRECTS.name in self.setting_values(contents)
        text = (
            f"{count(len(names), 'labelled point')} on {count(len(clicked), 'picture')}. "
            "Open a photo or a mosaic and choose Label to add more."
        )
        return TrainingSet(
            clicked, text, is_enough=len(set(names)) >= (1 if corrects else 2), needs_base=corrects
        )

    def teach(
        self, base: CoverModel | None, training_set: TrainingSet, contents: Contents, hardware: dict[str, Any]
    ) -> Trained:
        with closing(open_session(training_set.orders, base, hardware)) as session:
            session.add(*clicked_points(training_set.orders))
            model = _in_colours(
                session.to_model(), {known.name: known.colour for known in contents.classes.values()}
            )
        return Trained(model, {"method": f"{model.score_sheet.headline} {model.score_sheet.method}"})

    def label_tables(self, training_set: TrainingSet, contents: Contents) -> dict[str, pd.DataFrame]:
        random = [
            Point(photo.path, *point, "random")
            for photo in contents.photos.values()
            for point in contents.labelled(photo.id, is_random=True)
        ]
        points = {"points.csv": clicked_points(training_set.orders), "random-points.csv": random}
        return {name: points_table(rows) for name, rows in points.items() if rows}


def open_session(
    orders: Sequence[Order], start: CoverModel | None, hardware: dict[str, Any]
) -> LabellingSession:
    settings, *others = [_colour_settings(order.photo) for order in orders if order.photo.is_mosaic] or [{}]
    if any(other != settings for other in others):
        raise PageError("Mosaics that are labelled for one model need the same “Bands” and “White”.")
    return LabellingSession(table_of(orders), start, settings, Runtime.choose(**hardware))


def clicked_points(orders: Sequence[Order]) -> list[Point]:
    return [Point(order.photo.path, *point) for order in orders for point in order.points]


def _in_colours(model: CoverModel, colours: dict[str, str]) -> CoverModel:
    """So that its maps look as they did while the user labelled."""
    legend = model.record.labels
    classes = [
        known.model_copy(update={"colour": colours.get(known.name, known.colour)}) for known in legend.classes
    ]
    labels = legend.model_copy(update={"classes": classes})
    return replace(model, record=model.record.model_copy(update={"labels": labels}))


def _classes_of(model: CoverModel) -> list[Row]:
    colours = colour_key(model.record.labels)
    return [{"id": id, "name": name, "colour": colours[name]} for id, name in model.classes.items()]


def channels_of(photo: StoredPhoto) -> Channels:
    return Channels(**_colour_settings(photo))


def _interval(row: Row, name: str) -> str:
    low, high = row.get(f"{name}_percent_low"), row.get(f"{name}_percent_high")
    return "" if low is None or high is None else f"{low:.0f} to {high:.0f}%"


def _colour_settings(photo: StoredPhoto) -> dict[str, Any]:
    values = read_fields((_BANDS, _WHITE), photo.fields)[0] if photo.is_mosaic else {}
    settings: dict[str, Any] = {}
    if bands := values.get(_BANDS.name):
        settings["bands"] = [int(band) for band in bands.split(",")]
    if white := values.get(_WHITE.name):
        settings["white"] = float(white)
    return settings
