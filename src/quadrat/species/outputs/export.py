"""A species model as an ONNX graph: one tile in, each of its windows' scores out."""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

from quadrat.run.pipeline import Pipeline
from quadrat.species.methods.head import Head
from quadrat.species.methods.kernel import Kernel
from quadrat.species.methods.likeness import PHOTO_WEIGHT
from quadrat.species.methods.scorer import TILE_WEIGHT, UNKNOWN_FACTOR
from quadrat.species.model import SpeciesModel
from quadrat.vision.engines import Runtime
from quadrat.vision.onnx import export_onnx, trial_tile

_LARGEST_GAP = 0.01
_OF_BEST_SCORE = 0.05


class TileScorer(nn.Module):
    """The backbone, and the steps of `Scorer` in PyTorch."""

    def __init__(self, model: SpeciesModel) -> None:
        super().__init__()
        self.network = model.request.graph.build()
        self.scorer, self.species = model.scorer, len(model.flora.names)

    def forward(self, tile: Tensor) -> Tensor:
        rows, *whole = (output[0].float() for output in self.network(tile[None, None]))
        scorer, features, green = self.scorer, rows[:, :-1], rows[:, -1:]
        logits = [_logits(head, features) for head in scorer.heads]
        scores = torch.stack(logits).softmax(-1).mean(0)[:, : self.species]
        if close_ups := scorer.close_ups:
            together = (1 - TILE_WEIGHT) * logits[0] + TILE_WEIGHT * _logits(close_ups.head, whole[0])
            odds = together.softmax(-1)[:, : self.species].logit(1e-6)
            scores = scores.maximum((odds + rows.new_tensor(close_ups.offsets)).sigmoid())
        if scorer.likeness:
            likeness = (
                _similarities(scorer.likeness.kernel, features) @ rows.new_tensor(scorer.likeness.weight) - 1
            )
            likeness = (1 - PHOTO_WEIGHT) * likeness + PHOTO_WEIGHT * likeness.mean()
            scores = torch.where(likeness[:, None] < scorer.least_likeness, scores * UNKNOWN_FACTOR, scores)
        return scores * (green >= rows.new_tensor(scorer.least_green[: self.species]))


def _logits(head: Head, features: Tensor) -> Tensor:
    inputs = _similarities(head.kernel, features) if head.kernel else features
    return inputs @ features.new_tensor(head.weight) + features.new_tensor(head.bias)


def _similarities(kernel: Kernel, features: Tensor) -> Tensor:
    standardised = (features - features.new_tensor(kernel.centre)) / features.new_tensor(kernel.spread)
    cosines = nn.functional.normalize(standardised) @ features.new_tensor(kernel.examples).T
    return (float(kernel.sharpness[0]) * (cosines - 1)).exp()


def export(model: SpeciesModel, path: Path) -> float:
    """Write the graph, if it gives the model's own scores on a synthetic tile. Returns the largest gap."""
    tile = trial_tile(model.tiler.size)
    exact = Pipeline([model.request], Runtime.choose("cpu", "torch", "float32", cache=False))
    windows = model.tiler.joined(next(exact.run_tiles([tile[None]])).outputs, None)
    expected = model.scorer(windows)[:, : len(model.flora.names)]
    metadata = {
        "species": json.dumps(model.flora.names),
        "thresholds": json.dumps(model.thresholds.tolist()),
        "card": model.card,
    }
    # A synthetic tile may score near 0 for every species, and any graph would then meet a fixed bound.
    tolerance = min(_LARGEST_GAP, _OF_BEST_SCORE * float(expected.max()))
    return export_onnx(
        TileScorer(model).eval(), {"tile": tile}, "scores", metadata, expected, tolerance, path
    )
