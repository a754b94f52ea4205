"""Quadrat's features inside scikit-learn."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from quadrat.api.embedding import embed, feature_names
from quadrat.api.loading import ModelSource, opened
from quadrat.errors import QuadratError, raise_all


class Embedder(TransformerMixin, BaseEstimator):
    """A transformer from photos to the features of `quadrat.embed`.

    It learns nothing, and features are cached, so cross-validation runs the backbone once for each photo.

    Args:
        model: The model whose backbone to use, or its name.
        size: The side of a tile, in pixels.
        poolings: How patch tokens are joined: "mean", "max", "min" or "gem".

    Example:
        >>> pipeline = make_pipeline(Embedder(), StandardScaler(), RidgeCV([1e2, 1e3, 1e4]))
        >>> cross_val_score(pipeline, table["photo"], table["protein"])
    """

    def __init__(
        self, model: ModelSource = "pasture", size: int = 280, poolings: Sequence[str] = ("mean", "max")
    ) -> None:
        self.model = model
        self.size = size
        self.poolings = poolings

    def fit(self, X: Any, y: Any = None) -> Self:
        """Does nothing, as the backbone is frozen."""
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row of features for each path, PIL image or array in `X`, or each row of a table of photos."""
        if isinstance(X, pd.DataFrame | np.ndarray) and X.shape[1:] == (1,):
            X = np.asarray(X)[:, 0]  # as a ColumnTransformer passes a column
        features = embed(X, self.model, size=self.size, poolings=self.poolings)
        raise_all(f"{name}: {problem}" for name, problem in features.attrs["unreadable"].items())
        if len(features) != len(X):
            raise QuadratError(f"{len(X)} samples name {len(features)} photos. Give one photo for each.")
        return features.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives."""
        return np.array(feature_names(opened(self.model).backbones[0], self.poolings), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        return tags
