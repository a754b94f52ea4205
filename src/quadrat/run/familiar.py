"""Whether a photo is like those that a model learned from. One mechanism serves all three tasks.

A photo is a few feature vectors. It is unfamiliar if they are typically far from every remembered one, or if
it is far darker, softer, greyer or more crimson than the training photos. A model that is meant for any field
remembers towns too, and doubts only a picture that is mostly nearer to those, or far from both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quadrat.io.models.model_folder import Tensors
from quadrat.run.rows import UNFAMILIAR
from quadrat.vision.clarity import FAULTS
from quadrat.vision.graph import FeatureRequest
from quadrat.vision.tiling import Tiles

Vectors = NDArray[np.floating]  # a row each

_REMEMBERED = 768  # vectors of the training photos
_ASKED = 64  # vectors of a new photo
_BEYOND_USUAL = 1.3  # times the distance that nine in ten held-out training photos stay within
_TOWARDS_NOTHING = 0.58  # of the distance to a blank or a noise picture
_MOST = 0.7  # of a picture
# The least score for each of `FAULTS`: as a share of the poorer training photos', and with none to go by.
_OF_POOREST = (0.35, 0.35, 0.1, 0.7, 0)
_FOR_ANY_MODEL = (20, 0, 1, 0.3, 0)


def unit_length(vectors: Vectors) -> NDArray[np.float32]:
    values = vectors.astype(np.float32)
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-9)


def thinned(vectors: NDArray[Any], most: int = _ASKED) -> NDArray[Any]:
    """A random sample of the rows, the same each time."""
    if len(vectors) <= most:
        return vectors
    return vectors[np.random.default_rng(0).choice(len(vectors), most, replace=False)]


def _distances(vectors: Vectors, known: NDArray[np.float32]) -> NDArray[np.float32]:
    """From each of a sample of the vectors to the nearest known one."""
    nearest = (unit_length(thinned(vectors)) @ known.T).max(axis=1)
    return np.sqrt((2 - 2 * nearest).clip(0))


def _distance(vectors: Vectors, known: NDArray[np.float32]) -> float:
    return float(np.median(_distances(vectors, known)))


def _levels(clarity: Vectors) -> NDArray[np.float64]:
    """A photo is as bright and as sharp as its better tiles."""
    return np.quantile(clarity, 0.75, axis=0)


def quality_fault(clarity: Vectors, least: ArrayLike = _FOR_ANY_MODEL) -> str | None:
    """The status of a photo whose clarity falls short. A stored model may lack the last limits."""
    checks = zip(FAULTS, _levels(clarity), np.asarray(least), strict=False)
    return next((f"{UNFAMILIAR}: {fault}" for fault, level, limit in checks if level < limit), None)


def blank_and_noise(request: FeatureRequest) -> list[Tiles]:
    """A blank and a noise picture, to learn how far away nothing at all is."""
    noise = np.random.default_rng(0).integers(0, 256, request.graph.input_shape, np.uint8)
    return [np.zeros_like(noise), noise]


@dataclass(frozen=True)
class Familiar:
    known: NDArray[np.float16]  # unit vectors
    limits: NDArray[np.float64]  # the furthest distance, and the least of each level of clarity
    towns: NDArray[np.float16] | None = None  # unit vectors of streets and buildings

    @classmethod
    def learn(
        cls,
        photos: Sequence[Vectors],
        groups: Sequence[int],
        clarities: Sequence[Vectors],
        nothing: Sequence[Vectors],
    ) -> Familiar:
        """From each photo's vectors, group and clarity, and the vectors of `blank_and_noise`."""
        owners = np.repeat(groups, [len(vectors) for vectors in photos])
        kept = thinned(np.arange(len(owners)), _REMEMBERED)
        known, owners = unit_length(np.concatenate(photos)[kept]), owners[kept]
        usual = [
            _distance(photos[n], known[owners != groups[n]])
            for n in thinned(np.arange(len(photos)), _REMEMBERED)
            if (owners != groups[n]).any()
        ]
        # A few similar visits would set too tight a limit, so it is also part of the way to a blank.
        furthest = max(
            _BEYOND_USUAL * np.quantile(usual or [0.0], 0.9),
            _TOWARDS_NOTHING * np.mean([_distance(vectors, known) for vectors in nothing]),
        )
        least = np.quantile([_levels(scores) for scores in clarities], 0.1, axis=0) * _OF_POOREST
        return cls(known.astype(np.float16), np.array([furthest, *least]))

    @cached_property
    def _known(self) -> NDArray[np.float32]:
        return self.known.astype(np.float32)

    @cached_property
    def _towns(self) -> NDArray[np.float32]:
        return np.asarray(self.towns, np.float32)

    def distance(self, vectors: Vectors) -> float:
        """As a share of the limit."""
        return _distance(vectors, self._known) / max(self.limits[0], 1e-9)

    def doubt(self, vectors: Vectors, clarity: Vectors) -> str | None:
        """The status of a photo that is not familiar."""
        if fault := quality_fault(clarity, self.limits[1:]):
            return fault
        if self.towns is not None:
            return self._no_field(vectors, self._towns)
        return f"{UNFAMILIAR}: unlike the training photos" if self.distance(vectors) > 1 else None

    def _no_field(self, vectors: Vectors, towns: NDArray[np.float32]) -> str | None:
        """A mosaic of a field takes in its roads and sheds too, so most of it must be something else."""
        to_fields = _distances(vectors, self._known)
        is_other = to_fields > _distances(vectors, towns).clip(max=self.limits[0])
        return f"{UNFAMILIAR}: not ground or plants from above" if is_other.mean() > _MOST else None

    def including(self, photos: Sequence[Vectors]) -> Familiar:
        added = unit_length(thinned(np.concatenate(photos), _REMEMBERED)).astype(np.float16)
        return replace(self, known=np.concatenate([self.known, added]))

    def tensors(self) -> Tensors:
        tensors: Tensors = {"familiar/known": self.known, "familiar/limits": self.limits}
        if self.towns is not None:
            tensors["familiar/towns"] = self.towns
        return tensors

    @classmethod
    def of(cls, tensors: dict[str, Any]) -> Familiar | None:
        if "familiar/known" not in tensors:
            return None
        return cls(tensors["familiar/known"], tensors["familiar/limits"], tensors.get("familiar/towns"))
