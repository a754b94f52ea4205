"""Which windows of the training pictures a probe sees. Rare classes are looked at more often."""

import numpy as np

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.methods.networks import augment
from quadrat.cover.methods.networks.augment import View
from quadrat.cover.recipe import ProbeRecipe


class Sampler:
    def __init__(self, pieces: Pieces, recipe: ProbeRecipe) -> None:
        self._pieces, self._recipe = pieces, recipe
        self.emphasis = pieces.rarity(2 * recipe.class_weight_power)

    def view(self, piece: int, rng: np.random.Generator) -> View:
        spot = self._pieces.spot(piece, rng, self.emphasis)
        return augment.view(*self._pieces.load(piece), spot, self._recipe, rng)
