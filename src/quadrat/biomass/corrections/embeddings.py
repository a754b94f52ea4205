"""A photo's embedding: the mean of a frozen backbone's patch tokens at a few blocks.

The corrections take photos with near embeddings to be alike.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quadrat.biomass.methods.arrays import Array, like
from quadrat.biomass.methods.ridge import feature_scaling
from quadrat.vision.graph import POOLINGS


def embedding_of(pooled: Any) -> Any:
    """From pooled taps (..., block, pooling, channel) to (..., block, channel)."""
    return pooled[..., POOLINGS.index("mean"), :]


@dataclass(frozen=True)
class EmbeddingSpace:
    centre: Array
    spread: Array
    training: Array  # the training photos', standardised; kept only for a model that uses field readings

    @classmethod
    def fit(cls, embeddings: Array) -> EmbeddingSpace:
        flat = embeddings.reshape(len(embeddings), -1)
        centre, spread = feature_scaling(flat)
        return cls(centre, spread, ((flat - centre) / spread).astype(np.float16))

    def standardised(self, embeddings: Array) -> Array:
        """From (photo, block, channel) to a row for each photo."""
        flat = embeddings.reshape(len(embeddings), -1)
        return (flat - like(flat, self.centre)) / like(flat, self.spread)
