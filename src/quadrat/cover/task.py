"""The door to the cover task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from quadrat.cover.model import CoverModel
from quadrat.cover.outputs.card import score_sheet
from quadrat.errors import QuadratError
from quadrat.io.card import ScoreSheet
from quadrat.io.table import Table, TableSource
from quadrat.task.interface import Match, Task
from quadrat.task.options import AdaptOptions, EvaluateOptions, PredictOptions, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder


class CoverTask(Task[CoverModel]):
    name = "cover"
    model_class = CoverModel
    accepts: ClassVar = {
        PredictOptions: ("polygons", "map_polygons"),
        TrainOptions: ("polygons",),
        EvaluateOptions: ("settings",),
    }
    report_needs_maps = True

    def train(self, data: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> CoverModel:
        from quadrat.cover.training import train

        settings = {**options.settings, **({"polygons": options.polygons} if options.polygons else {})}
        return train(data, options.recipe, settings, options.folds, runtime)

    def evaluate(
        self, truth: TableSource, source: CoverModel | TableSource, options: EvaluateOptions
    ) -> Evaluated:
        from quadrat.cover.evaluation import evaluate

        return evaluate(truth, source, options.settings)

    def score_sheet(self, scores: Mapping[str, Any]) -> ScoreSheet:
        from quadrat.cover.evaluation import Evaluation

        return score_sheet(Evaluation(**scores))

    def adapt(self, data: Sequence[TableSource], model: CoverModel, options: AdaptOptions) -> CoverModel:
        raise QuadratError("A cover model cannot be adapted. Train a new one.")

    def network(self, model: CoverModel) -> "nn.Module":
        from quadrat.cover.outputs.export import whole_network

        return whole_network(model)

    def export(self, model: CoverModel, path: Path) -> float:
        from quadrat.cover.outputs.export import export

        return export(model, path)

    def recognises(self, predictions: Table | Path) -> Match:
        if isinstance(predictions, Path):
            return Match.CERTAIN
        has_shares = any(
            key.endswith("_percent") and not key.startswith("input_") for key in predictions.headers
        )
        if has_shares and predictions.find("status") and not predictions.find("raw_score", "tiles_percent"):
            return Match.CERTAIN
        return Match.POSSIBLE if has_shares or predictions.find("map", "mask") else Match.NONE

    def results_page(self, results: Table, find: "Finder", options: SummaryOptions) -> "Page":
        from quadrat.cover.outputs.page import page

        return page(results, find)

    def held_out_sections(self, model: CoverModel, find: "Finder") -> "list[Section]":
        from quadrat.cover.outputs.training_page import held_out_sections

        return held_out_sections(model, find)
