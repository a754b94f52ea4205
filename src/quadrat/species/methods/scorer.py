"""From a photo's windows to a score for every species in each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from quadrat.species.methods.head import Head, log_odds, probability, softmax
from quadrat.species.methods.likeness import Likeness
from quadrat.species.methods.windows import Array, Windows

TILE_WEIGHT = 0.7  # of the logits, where a whole tile is judged together with its windows
UNKNOWN_FACTOR = 1e-3  # on an unknown window's scores: under any tuned threshold, but still in their order


@dataclass(frozen=True)
class CloseUps:
    """A second head that judges whole tiles, learned where the training photos each fill one.

    It can only raise a window's score, so a small plant is never overruled by its surroundings.
    """

    head: Head
    offsets: Array  # in log odds, which put its scores on the scale of each species' threshold

    def scores(self, window_logits: Array, windows: Windows) -> Array:
        assert windows.tiles is not None and windows.tile_shares is not None
        tile_logits = windows.tile_shares @ self.head.logits(windows.tiles)
        odds = log_odds(together(window_logits, tile_logits)[:, : len(self.offsets)])
        # It was tuned on photos of one tile. More tiles are more chances to be wrong.
        return probability(odds + self.offsets - np.log(len(windows.tiles))).astype(np.float32)


def together(window_logits: Array, tile_logits: Array) -> Array:
    return softmax((1 - TILE_WEIGHT) * window_logits + TILE_WEIGHT * tile_logits)


@dataclass(frozen=True)
class Scorer:
    """Gives (window, class). The classes are the species, and then the background if there is one."""

    heads: Sequence[Head]  # averaged
    least_green: Array  # for each class, the share of green pixels that a window needs
    knows_background: bool = False
    close_ups: CloseUps | None = None
    likeness: Likeness | None = None
    least_likeness: float = -1.0

    def __call__(self, windows: Windows) -> Array:
        logits = [head.logits(windows.features) for head in self.heads]
        scores = np.mean([softmax(of_head) for of_head in logits], axis=0)
        species = scores[:, : scores.shape[1] - self.knows_background]  # a view
        if self.close_ups and windows.tiles is not None:
            np.maximum(species, self.close_ups.scores(logits[0], windows), out=species)
        if self.likeness:
            species[self.likeness.in_photo(windows.features) < self.least_likeness] *= UNKNOWN_FACTOR
        if self.least_green.any():
            scores *= windows.green[:, None] >= self.least_green
        return scores

    @property
    def unguarded(self) -> Scorer:
        """Its heads' answers, also for unknown and bare windows."""
        return replace(self, likeness=None, least_green=np.zeros_like(self.least_green))
