"""Each recipe's network with its data, as the trainer wants them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks import augment, losses
from quadrat.cover.methods.networks.branch import votes
from quadrat.cover.methods.networks.pidnet import TRAINING_HEADS, Pidnet
from quadrat.cover.methods.networks.probe import Decoder
from quadrat.cover.metrics import dice
from quadrat.cover.recipe import PidnetRecipe, ProbeRecipe, Recipe
from quadrat.io.model_folder import Tensors
from quadrat.learn.trainer import Learner
from quadrat.messages import progress
from quadrat.run.pipeline import Measured, Pipeline, read_ahead
from quadrat.vision.tiling import Tiles

_VIEWS_PER_WINDOW = 10  # more views of the same pixels add little
_FEWEST_VIEWS = 64
_CROP_PATCHES = 16


class CoverLearner(Learner):
    network: nn.Module
    class_weights: Tensor

    def __init__(self, pieces: Pieces, recipe: Recipe) -> None:
        super().__init__()
        self.pieces = pieces
        shares = pieces.areas.sum(axis=0) / pieces.areas.sum()
        weights = np.zeros(256, np.float32)
        weights[np.flatnonzero(shares)] = shares[shares > 0] ** -recipe.class_weight_power
        self.register_buffer("class_weights", torch.tensor(weights), persistent=False)

    def samples(self, pieces: Sequence[int]) -> list[int]:
        """What one epoch on these pieces is made of."""
        raise NotImplementedError

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        return {"head": list(self.network.parameters())}

    def weights(self) -> Tensors:
        state = self.network.state_dict().items()
        return {
            name: value.numpy(force=True).copy()
            for name, value in state
            if not name.startswith(TRAINING_HEADS)
        }

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(int(torch.randint(2**62, ())))  # the trainer seeds torch for each step

    def _batch(self, arrays: Iterable[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(list(arrays))).to(self.class_weights.device)


class PidnetLearner(CoverLearner):
    def __init__(self, pieces: Pieces, recipe: PidnetRecipe) -> None:
        super().__init__(pieces, recipe)
        self.recipe = recipe
        torch.manual_seed(recipe.seed)
        self.network: Pidnet = Pidnet(recipe.backbone, pieces.classes, recipe.head, training_heads=True)
        if recipe.checkpoint:
            self.network.start_from(Path(recipe.checkpoint))
        self.network.to(memory_format=torch.channels_last)

    def samples(self, pieces: Sequence[int]) -> list[int]:
        # Whole batches: batch normalisation cannot learn from a single window.
        batch = self.recipe.batch_size * self.recipe.devices * self.recipe.nodes
        return np.resize(pieces, -(-len(pieces) // batch) * batch).tolist()

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        def draw(job: tuple[int, np.random.Generator]) -> tuple[np.ndarray, ...]:
            pixels, labels = augment.view(
                *self.pieces.load(job[0]), self.pieces.spot(*job), self.recipe, job[1]
            )
            return pixels, labels, losses.boundaries(labels)

        drawn = read_ahead(draw, zip(samples, self._generator().spawn(len(samples)), strict=True))
        pixels, labels, edges = map(self._batch, zip(*drawn, strict=True))
        outputs = self.network.outputs(pixels)
        return losses.pidnet_loss(outputs, labels.long(), edges.float(), self.class_weights, self.recipe)

    def validation_loss(self, samples: Sequence[int], epoch: int) -> float:
        def infer(windows: Iterable[Tiles]) -> Iterator[Measured]:
            return (
                Measured(None, [votes(self.network(self._batch(own)))[0].numpy(force=True)])
                for own in windows
            )

        return 1 - dice(self.pieces.confusions(samples, infer, self.recipe))


class ProbeLearner(CoverLearner):
    """The backbone sees a fixed set of views once. The decoder then trains on random crops of them."""

    def __init__(self, pieces: Pieces, recipe: ProbeRecipe, tokens: Pipeline) -> None:
        super().__init__(pieces, recipe)
        self.recipe, rng = recipe, np.random.default_rng(recipe.seed)
        room = sum(max(1, area / recipe.size**2) for area in pieces.areas.sum(axis=1))
        self.sources = pieces.draw(
            min(recipe.views, max(_FEWEST_VIEWS, round(room * _VIEWS_PER_WINDOW))), rng
        )

        def draw(job: tuple[int, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
            return augment.view(*pieces.load(job[0]), pieces.spot(*job, self._emphasis), recipe, job[1])

        self._emphasis = self.class_weights.numpy() ** 2
        self.views = list(read_ahead(draw, zip(self.sources, rng.spawn(len(self.sources)), strict=True)))
        results = tokens.run_tiles(pixels[None] for pixels, _ in self.views)
        self.tokens = [
            own.outputs[0] for own in progress(results, len(self.views), "Reading photos", "window")
        ]
        side = len(self.tokens[0])
        self.interest = [
            self._emphasis[labels]
            .reshape(side, -1, side, recipe.pixels_per_patch)
            .sum(axis=(1, 3))
            .ravel()
            .cumsum()
            for _, labels in self.views
        ]
        torch.manual_seed(recipe.seed)
        self.network: Decoder = Decoder(self.tokens[0].shape[-1], recipe.width, pieces.classes)
        self.network.to(memory_format=torch.channels_last)

    def samples(self, pieces: Sequence[int]) -> list[int]:
        return np.resize(np.flatnonzero(np.isin(self.sources, pieces)), self.recipe.views).tolist()

    def _crop(self, view: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Around a labelled patch, more likely one of a rare class."""
        side, step, interest = len(self.tokens[view]), self.recipe.pixels_per_patch, self.interest[view]
        patches = min(side, _CROP_PATCHES)
        spot = divmod(int(np.searchsorted(interest, rng.random() * interest[-1])), side)
        top, left = (int(np.clip(place - rng.integers(patches), 0, side - patches)) for place in spot)
        part = np.s_[top * step : (top + patches) * step, left * step : (left + patches) * step]
        return (
            self.views[view][0][part],
            self.views[view][1][part],
            self.tokens[view][top : top + patches, left : left + patches],
        )

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        rng = self._generator()
        pixels, labels, tokens = map(
            self._batch, zip(*(self._crop(view, rng) for view in samples), strict=True)
        )
        # Light and white balance change for the pixels alone, which costs no backbone pass.
        gains = rng.lognormal(0, 0.12, (len(samples), 1, 1, 1)) * rng.lognormal(
            0, 0.025, (len(samples), 1, 1, 3)
        )
        logits, coarse = self.network.outputs(pixels * self._batch(gains.astype(np.float32)), tokens.float())
        step, weights = self.recipe.pixels_per_patch, self.class_weights
        fine = losses.probe_loss(
            logits.transpose(0, 1).flatten(1), labels.flatten(), weights, self.recipe.overlap_weight
        )
        centres = labels[:, step // 2 :: step, step // 2 :: step].flatten()
        return fine + 0.4 * losses.probe_loss(coarse.transpose(0, 1).flatten(1), centres, weights, 0)
