"""Training the probe. The backbone sees a fixed set of views once, and the decoder random crops of them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from quadrat.cover.data.masks import Mask
from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks import augment
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.networks.losses import entropy_and_iou
from quadrat.cover.methods.probe.network import Decoder
from quadrat.cover.recipe import ProbeRecipe
from quadrat.io.scene import Pixels
from quadrat.messages import progress
from quadrat.run.pipeline import Pipeline, read_ahead

_VIEWS_PER_WINDOW = 10  # more views of the same pixels add little
_FEWEST_VIEWS = 64
_CROP = 128  # pixels a side
_COARSE_LOSS = 0.4  # of the loss on the patches' own logits


class ProbeLearner(CoverLearner):
    def __init__(self, pieces: Pieces, recipe: ProbeRecipe, backbone: Pipeline) -> None:
        """`backbone` gives a window's patch tokens."""
        super().__init__(pieces, recipe)
        self.recipe = recipe
        self._emphasis = self.class_weights.numpy() ** 2  # rare classes are looked at more often

        rng = np.random.default_rng(recipe.seed)
        windows = sum(max(1, area / recipe.size**2) for area in pieces.areas.sum(axis=1))
        wanted = min(recipe.views, max(_FEWEST_VIEWS, round(windows * _VIEWS_PER_WINDOW)))
        self.sources = pieces.draw(wanted, rng)  # each view's piece
        generators = rng.spawn(len(self.sources))
        self.views = list(
            read_ahead(lambda pair: self._view(*pair), zip(self.sources, generators, strict=True))
        )

        results = backbone.run_tiles(pixels[None] for pixels, _ in self.views)
        results = progress(results, len(self.views), "Reading photos", "window")
        self.tokens = [result.outputs[0] for result in results]
        self._chances = [self._cumulative_emphasis(labels) for _, labels in self.views]

        torch.manual_seed(recipe.seed)
        self.network: Decoder = Decoder(self.tokens[0].shape[-1], recipe.width, pieces.classes)
        self.network.to(memory_format=torch.channels_last)

    def _view(self, piece: int, rng: np.random.Generator) -> tuple[Pixels, Mask]:
        spot = self.pieces.spot(piece, rng, self._emphasis)
        return augment.view(*self.pieces.load(piece), spot, self.recipe, rng)

    def _cumulative_emphasis(self, labels: Mask) -> np.ndarray:
        """Over a view's patches, row by row."""
        step = self.recipe.pixels_per_patch
        side = len(labels) // step
        return self._emphasis[labels].reshape(side, step, side, step).sum(axis=(1, 3)).ravel().cumsum()

    def samples(self, pieces: Sequence[int]) -> list[int]:
        return np.resize(np.flatnonzero(np.isin(self.sources, pieces)), self.recipe.views).tolist()

    def _crop(self, view: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Pixels, labels and tokens around a labelled patch, more likely one of a rare class."""
        (pixels, labels), tokens, chances = self.views[view], self.tokens[view], self._chances[view]
        side, step = len(tokens), self.recipe.pixels_per_patch
        patches = min(side, _CROP // step)
        spot = divmod(int(np.searchsorted(chances, rng.random() * chances[-1])), side)
        top, left = (int(np.clip(place - rng.integers(patches), 0, side - patches)) for place in spot)
        part = np.s_[top * step : (top + patches) * step, left * step : (left + patches) * step]
        return pixels[part], labels[part], tokens[top : top + patches, left : left + patches]

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        rng = self._generator()
        crops = [self._crop(view, rng) for view in samples]
        pixels, labels, tokens = map(self._batch, zip(*crops, strict=True))

        # Light and white balance change for the pixels alone, which costs no backbone pass.
        exposure = rng.lognormal(0, 0.12, (len(samples), 1, 1, 1))
        balance = rng.lognormal(0, 0.025, (len(samples), 1, 1, 3))
        gains = self._batch((exposure * balance).astype(np.float32))
        logits, coarse_logits = self.network.outputs(pixels * gains, tokens.float())

        step = self.recipe.pixels_per_patch
        centres = labels[:, step // 2 :: step, step // 2 :: step]
        fine = entropy_and_iou(logits, labels, self.class_weights, self.recipe.overlap_weight)
        coarse = entropy_and_iou(coarse_logits, centres, self.class_weights, iou_weight=0)
        return fine + _COARSE_LOSS * coarse
