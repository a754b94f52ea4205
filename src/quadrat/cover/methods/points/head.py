"""The point head: a logistic regression on every product of a network feature and a colour value.

The network's features say what is near, and the pixel's own colour says which of those things it is.
The head is linear in the features, so it is applied on their coarse grid, and only then enlarged.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from quadrat.cover.methods.points.features import Descriptors, Features, Floats
from quadrat.io.models.model_folder import Tensors, prefixed, under

LEAST_PRIOR = 0.02  # however sure the network is of another class, so that points can overrule it


@dataclass(frozen=True)
class Palette:
    """Turns a pixel's colour, and any earlier answer, into the values that the head multiplies by."""

    mean: Floats
    scale: Floats  # a matrix
    centres: Floats  # some typical colours, scaled

    def basis(self, colour: Floats, prior: Floats) -> Floats:
        """(value, pixel): 1, the scaled colour, its nearness to each centre, and the prior."""
        scaled = self.scale @ (colour - self.mean[:, None])
        return np.concatenate([np.ones_like(scaled[:1]), scaled, self.nearness(scaled), prior])

    def nearness(self, scaled: Floats) -> Floats:
        """A Gaussian of the distance to each centre."""
        exponents = 2 * self.centres @ scaled
        exponents -= np.einsum("vp,vp->p", scaled, scaled)
        exponents -= (self.centres**2).sum(axis=1, keepdims=True)
        return np.exp(exponents, out=exponents)


def prior_logits(prior: Floats, classes: int) -> Floats:
    """What the head adds to, from (class, ...) probabilities. The network's classes are the first."""
    missing = np.zeros((classes - len(prior), *prior.shape[1:]), np.float32)
    return np.log(np.concatenate([prior, missing]) + np.float32(LEAST_PRIOR))


@dataclass(frozen=True)
class TrainingSet:
    """What a head is fitted to. A model keeps it, so that more points can be added without the photos."""

    points: Descriptors
    labels: NDArray[np.int64]
    background: Descriptors  # unlabelled pixels around the points


@dataclass(frozen=True)
class PointHead:
    palette: Palette
    weights: Floats  # feature, class, value of the palette's basis
    bias: Floats  # class, value
    training_set: TrainingSet

    @property
    def classes(self) -> int:
        return len(self.bias)

    def logits(self, window: Features) -> Floats:
        """(class, row, column)."""
        height, width = window.pixels.shape[:2]
        prior = window.prior()
        prior = prior.reshape(len(prior), height * width)
        basis = self.palette.basis(window.colour().reshape(-1, height * width), prior)
        rows, columns, channels = window.grid.shape
        factors = self._factors(window.grid.reshape(-1, channels)).reshape(self.classes, -1, rows, columns)
        logits = prior_logits(prior, self.classes).reshape(-1, height, width)
        for logit, grids in zip(logits, factors, strict=True):
            for values, grid in zip(basis.reshape(-1, height, width), grids, strict=True):
                cv2.accumulateProduct(cv2.resize(grid, (width, height)), values, logit)
        return logits

    def logits_at(self, pixels: Descriptors) -> Floats:
        """(class, pixel)."""
        basis = self.palette.basis(pixels.colour.T, pixels.prior.T)
        added = np.einsum("cbp,bp->cp", self._factors(pixels.context), basis)
        return prior_logits(pixels.prior.T, self.classes) + added

    def _factors(self, context: NDArray[np.floating]) -> Floats:
        """(class, value, place), from (place, feature)."""
        factors = self.weights.reshape(len(self.weights), -1).T @ context.astype(np.float32, copy=False).T
        return factors.reshape(*self.bias.shape, -1) + self.bias[..., None]

    def tensors(self) -> Tensors:
        tensors = prefixed("palette", vars(self.palette)) | {"weights": self.weights, "bias": self.bias}
        tensors |= prefixed("points", vars(self.training_set.points)) | {"labels": self.training_set.labels}
        tensors |= prefixed("background", vars(self.training_set.background))
        return {name: np.ascontiguousarray(values) for name, values in tensors.items()}

    @classmethod
    def of(cls, tensors: dict[str, Any]) -> Self:
        points, background = (Descriptors(**under(name, tensors)) for name in ("points", "background"))
        training_set = TrainingSet(points, tensors["labels"], background)
        return cls(Palette(**under("palette", tensors)), tensors["weights"], tensors["bias"], training_set)
