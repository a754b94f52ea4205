"""The door to the biomass task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from quadrat.biomass.data.frame_size import FRAME
from quadrat.biomass.data.readings import HEIGHT_ROLE, NDVI_ROLE
from quadrat.biomass.model import BiomassModel
from quadrat.biomass.outputs.card import score_sheet
from quadrat.biomass.season.summary import summarise
from quadrat.errors import QuadratError
from quadrat.io.models.card import ScoreSheet
from quadrat.io.tables.joining import join_tables
from quadrat.io.tables.table import Table, TableSource
from quadrat.task.interface import BlendWeights, Match, Task
from quadrat.task.options import AdaptOptions, EvaluateOptions, PredictOptions, SummaryOptions, TrainOptions
from quadrat.task.scoring import Evaluated
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from torch import nn

    from quadrat.reports.page import Page, Section
    from quadrat.reports.pictures import Finder

_FRAMING = ("frame", "cropped", "camera_height")


class BiomassTask(Task[BiomassModel]):
    name = "biomass"
    model_class = BiomassModel
    accepts: ClassVar = {
        PredictOptions: (*_FRAMING, "polygons", "target", "demand", "keep_unfamiliar"),
        TrainOptions: _FRAMING,
        EvaluateOptions: _FRAMING,
        AdaptOptions: _FRAMING,
        SummaryOptions: ("polygons", "target", "demand"),
    }
    roles = (FRAME, HEIGHT_ROLE, NDVI_ROLE)
    formats = ("paddocks", "farm", "submission")
    fixed_formats = ("submission",)

    def train(self, data: Sequence[TableSource], options: TrainOptions, runtime: Runtime) -> BiomassModel:
        from quadrat.biomass.training import train

        return train(self.only(data), options, runtime)

    def evaluate(
        self, truth: TableSource, source: BiomassModel | TableSource, options: EvaluateOptions
    ) -> Evaluated:
        from quadrat.biomass.evaluation import evaluate

        return evaluate(truth, source, options)

    def score_sheet(self, scores: Mapping[str, Any]) -> ScoreSheet:
        from quadrat.biomass.evaluation import Evaluation

        evaluation = Evaluation(**scores)
        sheet = score_sheet(evaluation)
        rough = f" The scale of {evaluation.rough} of them is unknown." if evaluation.rough else ""
        return replace(sheet, headline=sheet.headline + rough)

    def adapt(self, data: Sequence[TableSource], model: BiomassModel, options: AdaptOptions) -> BiomassModel:
        from quadrat.biomass.corrections.adaptation import adapt

        return adapt(self.only(data), model, options)

    def blend(self, models: Sequence[BiomassModel], weights: BlendWeights) -> BiomassModel:
        from quadrat.biomass.methods.blend import blend

        return blend(models, weights)

    def network(self, model: BiomassModel) -> nn.Module:
        from quadrat.biomass.outputs.export import WholeModel

        return WholeModel(model)

    def export(self, model: BiomassModel, path: Path) -> float:
        from quadrat.biomass.outputs.export import export

        return export(model, path)

    def recognises(self, predictions: Table | Path) -> Match:
        if isinstance(predictions, Path):
            return Match.NONE
        keys = [key for key in predictions.headers if not key.startswith("input_")]
        if any(key.endswith(("_g_low", "_kg_ha_low")) for key in keys):
            return Match.CERTAIN
        has_masses = "target" in keys or any(key.endswith(("_g", "_kg_ha")) for key in keys)
        return Match.POSSIBLE if has_masses else Match.NONE

    def summarise(self, results: Sequence[Table], options: SummaryOptions) -> pd.DataFrame:
        for name, value in [("target", options.target), ("demand", options.demand)]:
            if value is not None and options.format != "farm":
                raise QuadratError(f"--{name} has no effect without --format farm.")
        return summarise(join_tables(results), options)

    def results_page(self, results: Table, find: Finder, options: SummaryOptions) -> Page:
        from quadrat.biomass.outputs.page import page

        return page(results, find, options)

    def held_out_sections(self, model: BiomassModel, find: Finder) -> list[Section]:
        from quadrat.biomass.outputs.training_page import held_out_sections

        return held_out_sections(model, find)
