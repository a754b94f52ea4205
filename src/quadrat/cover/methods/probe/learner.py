"""Training the probe. The backbone sees a fixed set of views once, and the decoder random crops of them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.methods.probe.network import Decoder
from quadrat.cover.methods.probe.sampling import Sampler
from quadrat.cover.methods.probe.views import Views
from quadrat.cover.recipe import ProbeRecipe
from quadrat.learn.trainer import upload
from quadrat.messages import progress
from quadrat.run.pipeline import Pipeline
from quadrat.run.threads import read_ahead

_VIEWS_PER_WINDOW = 10  # more views of the same pixels add little
_FEWEST_VIEWS = 64
_CROP = 128  # pixels a side
_COARSE_LOSS = 0.4  # of the loss on the patches' own logits
_EXPOSURE, _WHITE_BALANCE = 0.12, 0.025  # standard deviations of a gain's logarithm


class ProbeLearner(CoverLearner):
    def __init__(self, pieces: Pieces, recipe: ProbeRecipe, backbone: Pipeline) -> None:
        """`backbone` gives a window's patch tokens."""
        super().__init__(pieces, recipe)
        self.recipe = recipe
        sampler, rng = Sampler(pieces, recipe), np.random.default_rng(recipe.seed)
        windows = sum(max(1, area / recipe.size**2) for area in pieces.areas.sum(axis=1))
        wanted = min(recipe.views, max(_FEWEST_VIEWS, round(windows * _VIEWS_PER_WINDOW)))
        self.sources = pieces.draw(wanted, rng)  # each view's piece
        draws = zip(self.sources, rng.spawn(wanted), strict=True)
        views = list(read_ahead(lambda draw: sampler.view(*draw), draws))

        results = backbone.run_tiles(pixels[None] for pixels, _ in views)
        tokens = (result.outputs[0] for result in progress(results, wanted, "Reading photos", "window"))
        self.views = Views.of(views, tokens, torch.tensor(sampler.emphasis))

        torch.manual_seed(recipe.seed)
        self.network: Decoder = Decoder(self.views.tokens.shape[-1], recipe.width, pieces.classes)
        self.network.to(memory_format=torch.channels_last)

    def samples(self, pieces: Sequence[int]) -> list[int]:
        return np.resize(np.flatnonzero(np.isin(self.sources, pieces)), self.recipe.views).tolist()

    @cached_property
    def _placed_views(self) -> Views:
        return self.views.on(self.class_weights.device)

    def leave_device(self) -> None:
        vars(self).pop("_placed_views", None)

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        step, views = self.recipe.pixels_per_patch, self._placed_views
        crops = views.crops(upload(samples, views.tokens.device), min(_CROP, self.recipe.size) // step)
        pixels, labels, tokens = (crop.to(self.class_weights.device) for crop in crops)
        logits, coarse_logits = self.network.outputs(_relit(pixels), tokens.float())

        centres = labels[:, step // 2 :: step, step // 2 :: step]
        fine = entropy_and_iou(logits, labels, self.class_weights, self.recipe.overlap_weight)
        coarse = entropy_and_iou(coarse_logits, centres, self.class_weights, iou_weight=0)
        return fine + _COARSE_LOSS * coarse


def _relit(pixels: Tensor) -> Tensor:
    """Exposure and white balance change for the pixels alone, which costs no backbone pass."""
    exposure = _EXPOSURE * torch.randn(len(pixels), 1, 1, 1, device=pixels.device)
    balance = _WHITE_BALANCE * torch.randn(len(pixels), 1, 1, 3, device=pixels.device)
    return pixels * (exposure + balance).exp()
