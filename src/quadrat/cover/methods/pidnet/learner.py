"""Training PIDNet on one fresh crop of each photo an epoch."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks import augment
from quadrat.cover.methods.networks.branch import votes
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.pidnet.losses import boundaries, pidnet_loss
from quadrat.cover.methods.pidnet.network import TRAINING_HEADS, Pidnet
from quadrat.cover.metrics import dice
from quadrat.cover.recipe import PidnetRecipe
from quadrat.io.models.model_folder import Tensors
from quadrat.messages import log
from quadrat.run.pipeline import Measured, read_ahead
from quadrat.vision.tiling import Tiles


class PidnetLearner(CoverLearner):
    def __init__(self, pieces: Pieces, recipe: PidnetRecipe) -> None:
        super().__init__(pieces, recipe)
        self.recipe = recipe
        torch.manual_seed(recipe.seed)
        self.network: Pidnet = Pidnet(recipe.backbone, pieces.classes, recipe.head, training_heads=True)
        if recipe.checkpoint:
            self.network.start_from(Path(recipe.checkpoint))
        else:
            log.warning(
                "PIDNet starts from random weights. "
                "To start from ImageNet, as published: --set checkpoint=FILE"
            )
        self.network.to(memory_format=torch.channels_last)

    def weights(self) -> Tensors:
        return {
            name: value for name, value in super().weights().items() if not name.startswith(TRAINING_HEADS)
        }

    def samples(self, pieces: Sequence[int]) -> list[int]:
        # Whole batches: batch normalisation cannot learn from a single window.
        batch = self.recipe.batch_size * self.recipe.devices * self.recipe.nodes
        return np.resize(pieces, math.ceil(len(pieces) / batch) * batch).tolist()

    def _crop(self, piece: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        pixels, labels = augment.view(
            *self.pieces.load(piece), self.pieces.spot(piece, rng), self.recipe, rng
        )
        return pixels, labels, boundaries(labels)

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        generators = self._generator().spawn(len(samples))
        crops = read_ahead(lambda pair: self._crop(*pair), zip(samples, generators, strict=True))
        pixels, labels, edges = map(self._batch, zip(*crops, strict=True))
        outputs = self.network.outputs(pixels)
        return pidnet_loss(outputs, labels.long(), edges.float(), self.class_weights, self.recipe)

    def validation_loss(self, samples: Sequence[int], epoch: int) -> float:
        def infer(windows: Iterable[Tiles]) -> Iterator[Measured]:
            for window in windows:
                yield Measured(None, [votes(self.network(self._batch(window)))[0].numpy(force=True)])

        return 1 - dice(self.pieces.confusions(samples, infer, self.recipe))
