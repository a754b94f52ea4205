"""The door to the cover task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from quadrat.cover.data.points import holds_points
from quadrat.cover.data.resolution import RESOLUTION
from quadrat.cover.methods.points.recipe import METHOD
from quadrat.cover.model import CoverModel
from quadrat.cover.outputs.card import score_sheet
from quadrat.cover.outputs.results import class_names
from quadrat.cover.outputs.visits import CHANGE, PLOTS, Visits
from quadrat.errors import QuadratError
from quadrat.io.models.card import ScoreSheet
from quadrat.io.models.recipes import read_settings
from quadrat.io.tables.joining import join_tables
from quadrat.io.tables.table import Table, TableSource
from quadrat.task.interface import Match, Task
from quadrat.task.options import AdaptOptions, EvaluateOptions, PredictOptions, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder

_GROUND = ("frame", "cropped", "camera_height")


class CoverTask(Task[CoverModel]):
    name = "cover"
    model_class = CoverModel
    accepts: ClassVar = {
        PredictOptions: (*_GROUND, "polygons", "map_polygons", "points", "indices"),
        TrainOptions: (*_GROUND, "polygons"),
        EvaluateOptions: (*_GROUND, "polygons", "settings"),
        AdaptOptions: _GROUND,
        SummaryOptions: ("polygons",),
    }
    roles = (RESOLUTION,)
    formats = (PLOTS, CHANGE)
    report_needs_maps = True

    def train(self, data: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> CoverModel:
        if options.polygons:
            options = replace(options, settings={**options.settings, "polygons": options.polygons})
        is_points = holds_points(data, str(options.settings.get("polygons", "")))
        if options.recipe and is_points != (read_settings(options.recipe).get("method") == METHOD):
            found, needed = (
                ("points", "masks or polygons") if is_points else ("not points", "photo,x,y,class")
            )
            raise QuadratError(
                f"The recipe {options.recipe} learns from {needed}, and these labels are {found}."
            )
        if is_points:
            from quadrat.cover.points.training import train_on_points

            return train_on_points(data, options, runtime)
        from quadrat.cover.training import train

        return train(data, options, runtime)

    def evaluate(
        self, truth: TableSource, source: CoverModel | TableSource, options: EvaluateOptions
    ) -> Evaluated:
        from quadrat.cover.evaluation.evaluate import evaluate

        return evaluate(truth, source, options)

    def score_sheet(self, scores: Mapping[str, Any]) -> ScoreSheet:
        from quadrat.cover.evaluation.evaluate import Evaluation

        return score_sheet(Evaluation(**scores), scores["optimistic"])

    def adapt(self, data: Sequence[TableSource], model: CoverModel, options: AdaptOptions) -> CoverModel:
        from quadrat.cover.points.training import adapt_to_points

        return adapt_to_points(data, model, options)

    def summarise(self, results: Sequence[Table], options: SummaryOptions) -> pd.DataFrame:
        if options.polygons:
            raise QuadratError("Polygons have no effect on a summary of cover. Give them to predict.")
        if len({frozenset(class_names(table)) for table in results}) > 1:
            raise QuadratError("These results have different classes. Predict every visit with one model.")
        return Visits(join_tables(results)).table(options.format or PLOTS)

    def network(self, model: CoverModel) -> nn.Module:
        from quadrat.cover.outputs.export import whole_network

        return whole_network(model)

    def export(self, model: CoverModel, path: Path) -> float:
        from quadrat.cover.outputs.export import export

        return export(model, path)

    def recognises(self, predictions: Table | Path) -> Match:
        if isinstance(predictions, Path):
            return Match.CERTAIN
        has_shares = bool(class_names(predictions))
        if has_shares and predictions.find("status") and not predictions.find("raw_score", "tiles_percent"):
            return Match.CERTAIN
        return Match.POSSIBLE if has_shares or predictions.find("map", "mask") else Match.NONE

    def results_page(self, results: Table, find: Finder, options: SummaryOptions) -> Page:
        from quadrat.cover.outputs.page import page

        return page(results, find, options.polygons)

    def held_out_sections(self, model: CoverModel, find: Finder) -> list[Section]:
        from quadrat.cover.outputs.training_page import held_out_sections

        return held_out_sections(model, find)
