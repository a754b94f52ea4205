"""The straight edges of the bars that the network has marked."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

_FAINTEST = 0.025  # slope of the marks, per cell
_ANGLES = 360
_SPREAD = np.arange(-14, 15)  # degrees around its own direction that a cell votes for
_OWN = len(_SPREAD) // 2
# A row for each direction that a cell may have.
_VOTED_FOR = ((np.arange(_ANGLES)[:, None] + _SPREAD) % _ANGLES).astype(np.int32)
_COSINES, _SINES = (wave(np.radians(_VOTED_FOR, dtype=np.float32)) for wave in (np.cos, np.sin))
_LEAST_VOTES = 3.0
_MOST_LINES = 28


@dataclass(frozen=True)
class EdgeCells:
    """Cells where the marks fall off. A line is (nx, ny, offset): its normal points away from the bar."""

    places: np.ndarray  # (cell, xy)
    normals: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, marks: np.ndarray) -> EdgeCells:
        slope_x, slope_y = (cv2.Sobel(marks, cv2.CV_32F, *order, scale=-1 / 8) for order in ((1, 0), (0, 1)))
        slopes = cv2.magnitude(slope_x, slope_y)
        cells = np.flatnonzero(slopes > _FAINTEST)
        rows, columns = np.divmod(cells, marks.shape[1])
        # Smoothing steadies the direction along a ragged edge.
        falls = np.stack([cv2.blur(slope, (5, 5)).take(cells) for slope in (slope_x, slope_y)])
        normals = (falls / (np.hypot(*falls) + 1e-9)).T
        return cls(np.stack([columns, rows], axis=1) + 0.5, normals, slopes.take(cells))

    def lines(self) -> np.ndarray:
        """The strongest lines, by a Hough transform that keeps the two edges of a bar apart."""
        if not len(self.places):
            return np.empty((0, 3))
        centre = self.places.mean(axis=0)
        x, y = (self.places - centre).T.astype(np.float32)
        reach = int(np.hypot(x, y).max()) + 3
        degrees = np.degrees(np.arctan2(self.normals[:, 1], self.normals[:, 0])).round().astype(int)
        offsets = _COSINES.take(degrees, axis=0) * x[:, None]
        offsets += _SINES.take(degrees, axis=0) * y[:, None]
        offsets += reach + 0.5
        bins = offsets.astype(np.int32)
        bins += (_VOTED_FOR * (2 * reach)).take(degrees, axis=0)
        votes = np.bincount(bins.ravel(), self.slopes.astype(float).repeat(len(_SPREAD)), _ANGLES * 2 * reach)
        votes = cv2.boxFilter(votes.reshape(_ANGLES, -1).astype(np.float32), -1, (3, 1), normalize=False)
        wrapped = np.concatenate([votes[-6:], votes, votes[:6]])
        is_peak = (votes >= cv2.dilate(wrapped, np.ones((13, 7), np.uint8))[6:-6]) & (votes > _LEAST_VOTES)
        peaks = np.flatnonzero(is_peak)
        angles, distances = np.divmod(peaks[np.argsort(-votes.ravel()[peaks])[:_MOST_LINES]], 2 * reach)
        normals = np.stack([_COSINES[angles, _OWN], _SINES[angles, _OWN]], axis=1)
        return np.column_stack([normals, distances - reach + normals @ centre])

    def refined(self, line: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The line through the cells that lie along it, between its two ends."""
        near = np.flatnonzero(np.abs(self.places @ line[:2] - line[2]) < 9)
        forward = ends[1] - ends[0]
        shares = (self.places.take(near, axis=0) - ends[0]) @ forward / (forward @ forward)
        chosen = near[(shares > 0.02) & (shares < 0.98) & (self.normals[near] @ line[:2] > 0.7)]
        (x, y), slopes = self.places.take(chosen, axis=0).T, self.slopes[chosen]
        terms = np.stack([x, y, x * x, x * y, y * y])
        for tolerance in (7.0, 6.0, 5.0, 4.0):
            gaps = line[:2] @ terms[:2] - line[2]
            pulls = slopes * np.maximum(0, 1 - (gaps / tolerance) ** 2) ** 2
            if (total := pulls.sum()) < 1:
                break
            line = _fitted(terms @ pulls / total, facing=line)
        return line


def _fitted(means: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """The line of least squares through points that have these means."""
    x, y, xx, xy, yy = means.tolist()
    direction = math.atan2(2 * (xy - x * y), (xx - x * x) - (yy - y * y)) / 2
    across, down = -math.sin(direction), math.cos(direction)
    side = math.copysign(1, across * facing[0] + down * facing[1])
    return side * np.array([across, down, across * x + down * y])
