"""Fitting a point head, and choosing the pixels whose labels would teach it most."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.optimize import minimize

from quadrat.cover.inference.canvas import doubt_of, softmax
from quadrat.cover.methods.points.features import Descriptors, Floats
from quadrat.cover.methods.points.head import Palette, PointHead, TrainingSet, prior_logits

# Chosen on the training photos of three data sets, where the result barely depends on any of them.
_CENTRES = 12
_COLOUR_SHARPNESS = 0.5
_FEATURE_WEIGHT, _CONSTANT_WEIGHT, _LINEAR_WEIGHT = 0.5, 0.45, 1.0  # beside 1 for the nearness of colours
_PENALTY = 0.06
_RARITY_POWER = 0.25  # a class's odds are multiplied by (1 / its share) to this power
_STEPS = 60

_KEEPING_WEIGHT = 5  # in points: how much the background holds an adapted model to its earlier answers
_SHORTLISTED, _LONGEST_SHORTLIST = 0.05, 600  # a share of the candidates, and a number
_LABEL_NOISE = 0.3


@dataclass(frozen=True)
class Space:
    """Puts features and colours on common scales, in which the kernel of two pixels is a product."""

    mean: Floats
    scale: Floats
    palette: Palette
    whitening: Floats  # of the palette's basis

    @classmethod
    def around(cls, pixels: Descriptors) -> Self:
        context = pixels.context.astype(np.float32)
        spread = context.std(axis=0) + 1e-3 * context.std() + 1e-6
        palette = _palette(pixels.colour)
        sizes, directions = np.linalg.eigh(palette.nearness(palette.centres.T))
        whitening = block_diag(
            math.sqrt(_CONSTANT_WEIGHT),
            math.sqrt(_LINEAR_WEIGHT / _COLOUR_SHARPNESS) * np.eye(len(palette.mean)),
            directions / np.sqrt(sizes.clip(0) + 1e-3),
            np.eye(pixels.prior.shape[1]),
        )
        scale = math.sqrt(_FEATURE_WEIGHT / len(spread)) / spread
        return cls(context.mean(axis=0), scale.astype(np.float32), palette, whitening.astype(np.float32))

    def placed(self, pixels: Descriptors) -> tuple[Floats, Floats]:
        """Each pixel's scaled features, and its whitened basis."""
        basis = self.palette.basis(pixels.colour.T, pixels.prior.T)
        return (pixels.context.astype(np.float32) - self.mean) * self.scale, basis.T @ self.whitening


def _palette(colours: Floats) -> Palette:
    mean, spread = colours.mean(axis=0), colours.std(axis=0) + 0.01
    standard = (colours - mean) / spread
    # Partly whitened, so that small differences between the scales, as at a leaf's edge, count too.
    sizes, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    stretch = (sizes + 0.05) ** -0.3
    stretch *= math.sqrt(_COLOUR_SHARPNESS / max(1, sizes @ stretch**2))
    scale = ((directions * stretch).T / spread).astype(np.float32)
    scaled = np.unique((colours - mean) @ scale.T, axis=0)
    with warnings.catch_warnings(action="ignore"):  # of a cluster that ends up empty
        centres, _ = kmeans2(scaled, min(_CENTRES, len(scaled)), minit="++", rng=0)
    return Palette(mean, scale, centres.astype(np.float32))


def _kernel(features: Floats, basis: Floats) -> Floats:
    return (features @ features.T + 1) * (basis @ basis.T)


def fit_head(training_set: TrainingSet, classes: int) -> PointHead:
    space = Space.around(Descriptors.joined([training_set.points, training_set.background]))
    pixels, targets = training_set.points, np.eye(classes, dtype=np.float32)[training_set.labels]
    importance = np.ones(len(targets), np.float32)
    if known := pixels.prior.shape[1]:
        kept = training_set.background
        pixels = Descriptors.joined([pixels, kept])
        targets = np.vstack([targets, np.pad(kept.prior, [(0, 0), (0, classes - known)])])
        importance = np.append(importance, np.full(len(kept), _KEEPING_WEIGHT / max(1, len(kept)), "f"))
    features, basis = space.placed(pixels)
    start = prior_logits(pixels.prior.T, classes).T
    dual = _kernel_regression(_kernel(features, basis), start, targets, importance)
    # From a number for each pixel and class to weights on the unscaled features and basis.
    spread = (dual[:, :, None] * (basis @ space.whitening.T)[:, None]).reshape(len(dual), -1)
    weights = (features * space.scale).T @ spread
    bias = spread.sum(axis=0) - space.mean @ weights
    head = PointHead(
        palette=space.palette,
        weights=weights.reshape(len(weights), classes, -1),
        bias=bias.reshape(classes, -1),
        training_set=training_set,
    )
    return head if known else _favouring_rare_classes(head)


def _favouring_rare_classes(head: PointHead) -> PointHead:
    """On new photos a rare class is missed far more often than it is invented."""
    background = head.training_set.background
    shares = (softmax(head.logits_at(background)).sum(axis=1) + 1) / (len(background) + 1)
    bias = head.bias.copy()
    bias[:, 0] -= _RARITY_POWER * np.log(shares)  # the basis's first value is 1
    return replace(head, bias=bias)


def _kernel_regression(kernel: Floats, start: Floats, targets: Floats, importance: Floats) -> Floats:
    """Logistic, with a ridge penalty. The logits are `start + kernel @ result`."""
    kernel[np.diag_indices_from(kernel)] += 1e-2  # keeps twin pixels apart
    root = cholesky(kernel, lower=True, overwrite_a=True, check_finite=False)

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        values = flat.reshape(targets.shape).astype(np.float32)
        chances = softmax(start + root @ values, axis=1)
        error = -importance @ (targets * np.log(chances + 1e-12)).sum(axis=1)
        slope = root.T @ ((chances - targets) * importance[:, None]) + _PENALTY * values
        return float(error + _PENALTY / 2 * flat @ flat), slope.ravel().astype(np.float64)

    limits = {"maxiter": _STEPS, "ftol": 1e-5}
    best = minimize(loss, np.zeros(targets.size), jac=True, method="L-BFGS-B", options=limits).x
    return solve_triangular(root, best.reshape(targets.shape).astype(np.float32), trans="T", lower=True)


def most_useful(
    candidates: Descriptors,
    logits: Floats,
    labelled: Descriptors | None,
    wanted: int,
    rng: np.random.Generator,
) -> list[int]:
    """Doubtful pixels of every class, of which each stands for many others and is unlike the rest.

    `logits` are (class, candidate). A pixel stands for others as far as its label would settle theirs.
    """
    chances = np.ones(len(candidates))
    if len(logits):
        chances, mapped = (doubt_of(logits).astype(float) + 1e-3) ** 4, logits.argmax(axis=0)
        chances /= np.bincount(mapped, chances)[mapped]
    usual = min(_LONGEST_SHORTLIST, round(_SHORTLISTED * len(candidates)))
    size = min(len(candidates), max(usual, 2 * wanted))
    shortlist = rng.choice(len(candidates), size, replace=False, p=chances / chances.sum())
    known = [labelled[rng.permutation(len(labelled))[:2000]]] if labelled else []
    space = Space.around(candidates[rng.permutation(len(candidates))[:2000]])
    kernel = _kernel(*space.placed(Descriptors.joined([candidates[shortlist], *known])))
    covariance, shared = kernel[:size, :size], kernel[size:, :size]
    noise = _LABEL_NOISE * np.eye(len(shared), dtype=np.float32)
    covariance -= shared.T @ np.linalg.solve(kernel[size:, size:] + noise, shared)
    chosen: list[int] = []
    for _ in range(min(wanted, size)):
        gains = (covariance**2).sum(axis=0) / (covariance.diagonal() + _LABEL_NOISE)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        covariance -= np.outer(covariance[best], covariance[best]) / (covariance[best, best] + _LABEL_NOISE)
    return shortlist[chosen].tolist()
