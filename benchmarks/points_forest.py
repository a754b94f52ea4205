"""The baseline of `cover_points`: a random forest on colour and texture filters, as in ilastik."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.ensemble import RandomForestClassifier

SCALES = (0.7, 1.6, 3.5, 10.0)
PIXELS = 2000  # of each photo


def filters(image: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """For each band and scale: smoothing, its difference, gradient, Laplacian, and four eigenvalues."""

    def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), sigma)

    def eigenvalues(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> list[np.ndarray]:
        middle, reach = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        return [middle + reach, middle - reach]

    found = [image[ys, xs]]
    for sigma in SCALES:
        smooth = blurred(image, sigma)
        dx, dy, *second = (
            cv2.Sobel(smooth, -1, *order) for order in [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
        )
        hessian = [values[ys, xs] for values in second]
        structure = [blurred(values, sigma / 2)[ys, xs] for values in (dx * dx, dx * dy, dy * dy)]
        found += [smooth[ys, xs], smooth[ys, xs] - blurred(image, 0.66 * sigma)[ys, xs]]
        found += [np.hypot(dx[ys, xs], dy[ys, xs]), hessian[0] + hessian[2]]
        found += [*eigenvalues(*hessian), *eigenvalues(*structure)]
    return np.hstack(found)


def sampled(masks: dict[Path, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random labelled pixels: their filters, their classes, and how many pixels each stands for."""
    rng, parts = np.random.default_rng(0), []
    for photo, mask in masks.items():
        ys, xs = rng.choice(np.argwhere(mask < 255), PIXELS, replace=False).T
        # In Lab, as a forest cannot tell green from brown in changing light by RGB alone.
        image = cv2.cvtColor(
            np.asarray(Image.open(photo).convert("RGB"), np.float32) / 255, cv2.COLOR_RGB2Lab
        )
        parts.append((filters(image, ys, xs), mask[ys, xs], np.full(PIXELS, np.sum(mask < 255) / PIXELS)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def forest_scores(masks, budgets: Sequence[int], runs: int) -> Iterator[np.ndarray]:
    """For each run and budget, test pixels by mapped and true class. It too asks for doubtful points."""
    (pool, labels, _), (test, truth, weights) = sampled(masks.training), sampled(masks.test)
    classes = len(masks.names)
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        clicks = [rng.choice(np.flatnonzero(labels == value), 2) for value in range(classes)]
        known = np.concatenate([*clicks, rng.choice(len(pool), len(masks.training))])
        forest = RandomForestClassifier(100, random_state=seed).fit(pool[known], labels[known])
        for budget in budgets:
            while len(known) < budget:
                offered = rng.choice(np.setdiff1d(np.arange(len(pool)), known), 15_000, replace=False)
                chances = forest.predict_proba(pool[offered])
                second, best = np.sort(chances, axis=1)[:, -2:].T
                doubt, mapped = (1.001 - best + second) ** 4, chances.argmax(axis=1)
                doubt /= np.bincount(mapped, doubt)[mapped]
                wanted = min(budget - len(known), max(10, len(known) // 2))
                known = np.append(known, rng.choice(offered, wanted, replace=False, p=doubt / doubt.sum()))
                forest.fit(pool[known], labels[known])
            pairs = forest.predict(test).astype(int) * classes + truth
            yield np.bincount(pairs, weights, classes**2).reshape(classes, classes)
