"""A network with its labelled pictures, as the trainer wants them."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.recipe import NetworkRecipe
from quadrat.io.models.model_folder import Tensors
from quadrat.learn.trainer import Learner, upload


class CoverLearner(Learner):
    network: nn.Module
    class_weights: Tensor  # by a label's value, so that IGNORE weighs 0

    def __init__(self, pieces: Pieces, recipe: NetworkRecipe) -> None:
        super().__init__()
        self.pieces = pieces
        class_weights = torch.tensor(pieces.rarity(recipe.class_weight_power))
        self.register_buffer("class_weights", class_weights, persistent=False)

    def samples(self, pieces: Sequence[int]) -> list[int]:
        """What one epoch on these pieces is made of."""
        raise NotImplementedError

    def leave_device(self) -> None:
        """Let go of all that a run kept on its device."""

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        return {"head": list(self.network.parameters())}

    def weights(self) -> Tensors:
        """Those that predicting needs."""
        return {name: value.numpy(force=True).copy() for name, value in self.network.state_dict().items()}

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(int(torch.randint(2**62, ())))  # the trainer seeds torch for each step

    def _batch(self, arrays: Iterable[np.ndarray]) -> Tensor:
        return upload(np.stack(list(arrays)), self.class_weights.device)
