"""A whole biomass model as one ONNX graph: resized photos in, masses out."""

import json
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from quadrat.biomass.corrections.embeddings import embedding_of
from quadrat.biomass.data.synthetic import draw_sward
from quadrat.biomass.estimator import mean_of_runs
from quadrat.biomass.model import BiomassModel
from quadrat.run.pipeline import Pipeline
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx
from quadrat.vision.tiling import FLIP_AXES, Tiling

# Of the total. Tiles that overlap start on whole pixels in the graph, and between them in `predict`.
_TOLERANCE, _TOLERANCE_WITH_OVERLAP = 0.002, 0.03


def _input_size(tiling: Tiling) -> tuple[int, int]:
    """The width and height at which the photo has the scale of its tiles."""
    lengths, widths = tiling.extent or (1, 1)
    return round(lengths * tiling.columns * tiling.size), round(widths * tiling.rows * tiling.size)


def _input_name(tiling: Tiling) -> str:
    width, height = _input_size(tiling)
    crop = f"_top{100 - 100 * tiling.crop_bottom:g}" if tiling.crop_bottom else ""
    return f"photo_{height}x{width}{crop}"


def _tiles(photo: Tensor, tiling: Tiling) -> Tensor:
    """What `Tiling.tiles` does, on a photo that is already resized: (run, tile, height, width, RGB)."""
    (width, height), size = _input_size(tiling), tiling.size
    nominal = (round(1000 * tiling.shape), 1000)
    _, _, right, bottom = tiling.region(nominal)
    # A frame smaller than a tile is mirrored to fill it.
    xs, ys = (torch.tensor(np.pad(np.arange(side), (0, size), "symmetric")) for side in (width, height))
    crops = []
    for box in tiling.boxes(nominal):
        left, top = round(box[0] / right * width), round(box[1] / bottom * height)
        crops.append(photo[ys[top : top + size]][:, xs[left : left + size]])
    runs = []
    for grid in torch.stack(crops).reshape(-1, tiling.rows, tiling.columns, size, size, 3):
        tiles = (grid if tiling.flip == "none" else grid.flip(FLIP_AXES[tiling.flip])).flatten(0, 1)
        if tiling.upright < tiling.count:
            tiles = torch.cat([tiles[: tiling.upright], tiles[tiling.upright :].flip(1, 2)])
        runs.append(tiles)
    return torch.stack(runs)


class WholeModel(nn.Module):
    """The members and any calibration. `inputs` names the photos that it takes, in order."""

    def __init__(self, model: BiomassModel) -> None:
        super().__init__()
        self.model = replace(model, runtime=Runtime.choose("cpu", "torch", "float32", cache=False))
        self.estimator = self.model.estimator
        scale = self.estimator.scale(model.usual_frame)
        requests = [
            replace(request, tiling=scale.for_frame(cast(Tiling, request.tiling)))
            for request in self.estimator.requests
        ]
        self.pipeline = Pipeline(requests if model.record.calibration else requests[:-1], self.model.runtime)
        self.tilings = [cast(Tiling, step.tiling) for step in self.pipeline.passes]
        self.inputs = {_input_name(tiling): tiling for tiling in self.tilings}
        self.networks = nn.ModuleDict({step.graph.key: step.graph.build() for step in self.pipeline.passes})
        self.unit, self.factor = next(iter(model.record.units.factors_in(model.usual_frame).items()))

    def forward(self, *photos: Tensor) -> Tensor:
        by_name, results = dict(zip(self.inputs, photos, strict=True)), []
        for step, tiling in zip(self.pipeline.passes, self.tilings, strict=True):
            arrays = self.networks[step.graph.key](_tiles(by_name[_input_name(tiling)].float(), tiling))
            results.append([mean_of_runs(array.flatten(0, 1), tiling.runs) for array in arrays])
        outputs = self.pipeline.by_request(results)
        masses, corrections = self.estimator.masses(outputs), self.estimator.corrections
        if corrections.local:
            embeddings = corrections.space.standardised(embedding_of(outputs[-1])[None])
            masses = corrections.local.for_photos_alone().correct_by_embedding(masses[None], embeddings)
            masses = self.estimator.reconcile(masses)[0]
        return cast(Tensor, masses * self.factor)


def export(model: BiomassModel, path: Path) -> float:
    """Write the graph, if it gives the model's own answer on a synthetic sward. Returns the largest gap."""
    whole = WholeModel(model).eval()
    columns = [f"{name}_{whole.unit}" for name in model.targets]
    first = whole.tilings[0]
    sward, _ = draw_sward({"green": 30, "dead": 10, "clover": 8}, 1.0, np.random.default_rng(0))
    sward = sward.resize((round(sward.height * first.shape), sward.height))
    sward = sward.rotate(90 * first.turns(sward), expand=True)
    expected = whole.model.predict(sward, cropped=True, keep_unfamiliar=True)[columns].to_numpy(float)[0]
    photos = {
        name: np.asarray(
            sward.resize(_input_size(tiling), Image.Resampling.BICUBIC, tiling.region(sward.size))
        )
        for name, tiling in whole.inputs.items()
    }
    metadata = {"columns": json.dumps(columns), "card": model.card}
    tolerance = (_TOLERANCE_WITH_OVERLAP if first.extent else _TOLERANCE) * expected[-1] + 0.02
    return export_onnx(whole, photos, "masses", metadata, expected, tolerance, path)
