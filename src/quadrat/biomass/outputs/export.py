"""A whole biomass model as one ONNX graph: resized photos in, masses out."""

import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
from PIL import Image
from torch import Tensor, cat, nn

from quadrat.biomass.data.synthetic import draw_sward
from quadrat.biomass.model import BiomassModel
from quadrat.errors import QuadratError
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx
from quadrat.vision.tiling import FLIP_AXES, Tiling

_TOLERANCE = 2e-3  # of the total


def _input_name(tiling: Tiling) -> str:
    crop = f"_top{100 - 100 * tiling.crop_bottom:g}" if tiling.crop_bottom else ""
    return f"photo_{tiling.rows * tiling.size}x{tiling.columns * tiling.size}{crop}"


class _Whole(nn.Module):
    def __init__(self, pipeline: Pipeline, masses: Callable[..., Any], factor: float) -> None:
        super().__init__()
        self.pipeline, self.masses, self.factor = pipeline, masses, factor
        self.tilings = [cast(Tiling, step.tiling) for step in pipeline.passes]
        self.inputs = {_input_name(tiling): tiling for tiling in self.tilings}
        self.networks = nn.ModuleDict({step.graph.key: step.graph.build() for step in pipeline.passes})

    def forward(self, *photos: Tensor) -> Tensor:
        by_name, results = dict(zip(self.inputs, photos, strict=True)), []
        for step, tiling in zip(self.pipeline.passes, self.tilings, strict=True):
            grid = by_name[_input_name(tiling)].reshape(
                tiling.rows, tiling.size, tiling.columns, tiling.size, 3
            )
            grid = grid.float().transpose(1, 2)
            tiles = (grid.flip(FLIP_AXES[tiling.flip]) if tiling.flip != "none" else grid).flatten(0, 1)
            if tiling.upright < tiling.count:
                tiles = cat([tiles[: tiling.upright], tiles[tiling.upright :].flip(1, 2)])
            results.append([output[0] for output in self.networks[step.graph.key](tiles[None])])
        return self.masses(self.pipeline.by_request(results)) * self.factor


def _in_float32(model: BiomassModel) -> BiomassModel:
    if model.record.calibration:
        raise QuadratError("A local calibration cannot be exported. Export the model that it was made from.")
    runtime = Runtime.choose("cpu", "torch", "float32", cache=False)
    return BiomassModel(record=model.record, tensors=model.tensors, runtime=runtime)


def whole_network(model: BiomassModel) -> _Whole:
    exact = _in_float32(model)
    return _Whole(exact.pipeline, exact.masses, next(iter(model.record.units.factors.values())))


def export(model: BiomassModel, path: Path) -> float:
    """Write the graph, if it gives the model's own answer on a synthetic sward. Returns the largest gap."""
    exact, whole = _in_float32(model), whole_network(model)
    unit = next(iter(model.record.units.factors))
    columns = [f"{name}_{unit}" for name in model.record.labels.names]

    sward, _ = draw_sward({"green": 30, "dead": 10, "clover": 8}, 1.0, np.random.default_rng(0))
    sward = sward.resize((round(sward.height * model.record.members[0].preprocessing[0].shape), sward.height))
    sward = sward.rotate(90 * model.record.members[0].preprocessing[0].turns(sward), expand=True)
    with TemporaryDirectory() as folder:
        sward.save(Path(folder) / "sward.png")
        expected = exact.predict(folder)[columns].to_numpy()[0]
    photos = {
        name: np.asarray(
            sward.resize(
                (t.columns * t.size, t.rows * t.size), Image.Resampling.BICUBIC, t.region(sward.size)
            )
        )
        for name, t in whole.inputs.items()
    }
    metadata = {"columns": json.dumps(columns), "card": model.card}
    return export_onnx(
        whole.eval(), photos, "masses", metadata, expected, _TOLERANCE * expected[-1] + 0.02, path
    )
