"""The straight edges of the bars that the network has marked."""

from dataclasses import dataclass

import cv2
import numpy as np

_FAINTEST = 0.025  # slope of the marks, per cell
_ANGLES = 360
_SPREAD = np.arange(-14, 15)  # degrees around its own direction that a cell votes for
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
        rows, columns = np.nonzero(slopes > _FAINTEST)
        # Smoothing steadies the direction along a ragged edge.
        falls = np.stack([cv2.blur(slope, (5, 5))[rows, columns] for slope in (slope_x, slope_y)], axis=1)
        normals = falls / (np.hypot(*falls.T)[:, None] + 1e-9)
        return cls(np.stack([columns, rows], axis=1) + 0.5, normals, slopes[rows, columns])

    def lines(self) -> np.ndarray:
        """The strongest lines, by a Hough transform that keeps the two edges of a bar apart."""
        if not len(self.places):
            return np.empty((0, 3))
        centre = self.places.mean(axis=0)
        x, y = (self.places - centre).T.astype(np.float32)
        reach = int(np.hypot(x, y).max()) + 3
        radians = np.radians(np.arange(_ANGLES, dtype=np.float32))
        cosines, sines = np.cos(radians), np.sin(radians)
        degrees = np.degrees(np.arctan2(self.normals[:, 1], self.normals[:, 0])).round().astype(int)
        angles = (degrees[:, None] + _SPREAD) % _ANGLES
        offsets = (x[:, None] * cosines[angles] + y[:, None] * sines[angles] + reach + 0.5).astype(int)
        votes = np.bincount(
            (angles * 2 * reach + offsets).ravel(), self.slopes.repeat(len(_SPREAD)), _ANGLES * 2 * reach
        )
        votes = cv2.boxFilter(votes.reshape(_ANGLES, -1).astype(np.float32), -1, (3, 1), normalize=False)
        wrapped = np.pad(votes, [(6, 6), (0, 0)], "wrap")
        is_peak = (votes >= cv2.dilate(wrapped, np.ones((13, 7), np.uint8))[6:-6]) & (votes > _LEAST_VOTES)
        peaks = np.argwhere(is_peak)[np.argsort(-votes[is_peak])[:_MOST_LINES]]
        normals = np.stack([cosines[peaks[:, 0]], sines[peaks[:, 0]]], axis=1)
        return np.column_stack([normals, peaks[:, 1] - reach + normals @ centre])

    def refined(self, line: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The line through the cells that lie along it, between its two ends."""
        forward = ends[1] - ends[0]
        shares = (self.places - ends[0]) @ forward / (forward @ forward)
        is_near = np.abs(self.places @ line[:2] - line[2]) < 9
        chosen = is_near & (shares > 0.02) & (shares < 0.98) & (self.normals @ line[:2] > 0.7)
        places, slopes = self.places[chosen], self.slopes[chosen]
        for tolerance in (7.0, 6.0, 5.0, 4.0):
            gaps = places @ line[:2] - line[2]
            pulls = slopes * np.maximum(0, 1 - (gaps / tolerance) ** 2) ** 2
            if pulls.sum() < 1:
                break
            centre = pulls @ places / pulls.sum()
            normal = np.linalg.eigh((places - centre).T * pulls @ (places - centre))[1][:, 0]
            normal *= np.sign(normal @ line[:2])
            line = np.array([*normal, normal @ centre])
        return line
