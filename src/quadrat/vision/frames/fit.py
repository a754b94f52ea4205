"""Picks the four edges that make a frame, or none. Lengths are in cells of the network's marks."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from quadrat.vision.frames.edges import EdgeCells

_NEXT, _PREVIOUS = np.array([1, 2, 3, 0]), np.array([3, 0, 1, 2])  # of each side or corner

# What a frame can look like.
_OPPOSITE = np.cos(np.radians(32))  # how far perspective may turn opposite sides apart
_CROSSING = np.sin(np.radians(55))
_OVERHANG = 0.04  # of the picture's side, by which a corner may lie outside it
_SMALLEST_AREA = 0.04  # of the picture's
_NARROWEST = 0.22  # the shortest side over the longest

_SURE = 0.7  # the mark from which a bar counts in full
_UNSEEN = 0.3  # what a bar counts for where it has left the picture
_NEAR, _FAR = 12, 28  # from a corner

# What the best shape needs to be taken for the frame.
_WEAKEST_SIDE, _WEAKEST_FRAME, _WEAKEST_JOINT = 0.45, 0.65, 0.2
_LEAD = 0.02  # of its score over that of any shape that lies elsewhere
_ELSEWHERE = 0.03  # of the picture's diagonal


@dataclass(frozen=True)
class Fit:
    corners: np.ndarray  # the inside ones
    marked: np.ndarray  # how surely each side is, from 0 to 1
    is_clear: bool  # whether it is marked, closed, and without a rival


def fit_frame(marks: np.ndarray) -> Fit | None:
    """The likeliest frame, from the probability of a bar in each cell. None if nothing has the shape."""
    cells = EdgeCells.of(marks)
    lines = cells.lines()
    if len(lines) < 4 or not (shapes := Shapes.among(lines, marks)):
        return None
    best = int(shapes.scores.argmax())
    corners = shapes.corners[best]
    ends = np.stack([corners, corners[_NEXT]], axis=1)
    sides = [cells.refined(line, its_ends) for line, its_ends in zip(shapes.sides[best], ends, strict=True)]
    return Fit(_corners(np.array(sides)), shapes.along[best], shapes.is_clear(best))


@dataclass(frozen=True)
class Shapes:
    """Every shape of four lines that could be a frame. Side k runs from corner k to corner k + 1."""

    sides: np.ndarray  # (shape, side, line)
    corners: np.ndarray  # (shape, corner, xy)
    # How surely a bar is marked, from 0 to 1: (shape, side).
    along: np.ndarray  # on the side
    joints: np.ndarray  # on its two neighbours, where they reach it
    beyond: np.ndarray  # on its line, past its corners: a tape runs on, and a frame's side ends
    size: np.ndarray  # of the picture

    @classmethod
    def among(cls, lines: np.ndarray, marks: np.ndarray) -> Shapes | None:
        size = np.array(marks.shape[::-1])
        numbers = _frame_like(lines, size)
        if not len(numbers):
            return None
        used, numbers = np.unique(numbers, return_inverse=True)
        lines = lines[used]
        corners = _corners(lines[numbers])
        bars = _BarsAlong(lines, marks)
        starts, ends = bars.place(numbers, corners), bars.place(numbers, corners[:, _NEXT])
        at_starts = bars.mean(numbers, starts, starts + _NEAR, _UNSEEN)
        at_ends = bars.mean(numbers, ends - _NEAR, ends, _UNSEEN)
        before = bars.mean(numbers, starts - _FAR, starts - _NEAR, unseen=0)
        after = bars.mean(numbers, ends + _NEAR, ends + _FAR, unseen=0)
        return cls(
            sides=lines[numbers],
            corners=corners,
            along=bars.mean(numbers, starts, ends, _UNSEEN),
            joints=(at_ends[:, _PREVIOUS] + at_starts[:, _NEXT]) / 2,
            beyond=(before + after) / 2,
            size=size,
        )

    @cached_property
    def scores(self) -> np.ndarray:
        """Of two closed shapes the larger wins, as a frame does over the squares of its cross-strings."""
        extents = np.sqrt(_areas(self.corners) / self.size.prod())
        return (self.along + 0.3 * self.joints - 0.3 * self.beyond).mean(axis=1) + 0.2 * extents

    def lead(self, shape: int) -> float:
        distances = np.linalg.norm(self.corners[:, :, None] - self.corners[shape], axis=-1)
        is_elsewhere = distances.min(axis=2).max(axis=1) > _ELSEWHERE * np.hypot(*self.size)
        return float(self.scores[shape] - self.scores[is_elsewhere].max(initial=0))

    def is_clear(self, shape: int) -> bool:
        along = self.along[shape]
        is_marked = along.min() >= _WEAKEST_SIDE and along.mean() >= _WEAKEST_FRAME
        is_closed = np.all(self.joints[shape] >= _WEAKEST_JOINT + 0.3 * self.beyond[shape])
        return bool(is_marked and is_closed and self.lead(shape) >= _LEAD)


class _BarsAlong:
    """Running sums along each line of the evidence for a bar behind it and open ground before it."""

    def __init__(self, lines: np.ndarray, marks: np.ndarray) -> None:
        normals, offsets = lines[:, None, :2], lines[:, None, 2:]
        self._reach = int(1.1 * np.hypot(*marks.shape)) + _FAR
        self._forward = np.stack([lines[:, 1], -lines[:, 0]], axis=1)
        steps = np.arange(-self._reach, self._reach)[None, :, None]
        on_lines = normals * offsets + steps * self._forward[:, None] - 0.5

        def beside(values: np.ndarray, distance: float) -> np.ndarray:
            return cv2.remap(
                values, (on_lines + distance * normals).astype(np.float32), None, cv2.INTER_LINEAR
            )

        widened = cv2.dilate(marks, np.ones((3, 3), np.uint8))  # bars bend a little
        contrast = beside(widened, -1) - np.maximum(beside(marks, 4), 0.7 * beside(marks, 9))
        # The root lets a faint side count for more than a gap beside a bold one.
        self._sums = np.sqrt(np.clip(contrast / _SURE, 0, 1)).cumsum(axis=1)
        self._unseen = (1 - beside(np.ones_like(marks), -1)).cumsum(axis=1)

    def place(self, numbers: np.ndarray, points: np.ndarray) -> np.ndarray:
        return (points * self._forward[numbers]).sum(axis=-1).round().astype(int) + self._reach

    def mean(self, numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray, unseen: float) -> np.ndarray:
        """A stretch that lies outside the picture counts as `unseen`."""
        seen, outside = (sums[numbers, ends] - sums[numbers, starts] for sums in (self._sums, self._unseen))
        return (seen + unseen * outside) / (ends - starts)


def _frame_like(lines: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The numbers (shape, side) of lines that enclose a slanted rectangle, with their bars outside it."""
    normals = lines[:, :2]
    first, opposite = np.nonzero(np.triu(normals @ normals.T < -_OPPOSITE))
    one, other = np.triu_indices(len(first), 1)
    numbers = np.stack([first[one], first[other], opposite[one], opposite[other]], axis=1)
    turns = _cross(normals[numbers], normals[numbers[:, _NEXT]])
    is_anticlockwise = turns[:, 0] < 0
    numbers[is_anticlockwise] = numbers[is_anticlockwise, ::-1]
    numbers = numbers[np.abs(turns).min(axis=1) > _CROSSING]
    corners = _corners(lines[numbers])
    # A side's length comes out negative if its bar lies on the inside.
    lengths = _cross(corners[:, _NEXT] - corners, normals[numbers])
    is_stout = lengths.min(axis=1) > _NARROWEST * np.abs(lengths).max(axis=1)
    is_large = _areas(corners) > _SMALLEST_AREA * size.prod()
    is_in_view = (np.abs(corners / size - 0.5) < 0.5 + _OVERHANG).all(axis=(1, 2))
    return numbers[is_stout & is_large & is_in_view]


def _corners(sides: np.ndarray) -> np.ndarray:
    """Where each line (..., side, 3) meets the one before it."""
    before = sides[..., _PREVIOUS, :]
    crossing = _cross(before, sides)
    x = before[..., 2] * sides[..., 1] - sides[..., 2] * before[..., 1]
    y = sides[..., 2] * before[..., 0] - before[..., 2] * sides[..., 0]
    return np.stack([x / crossing, y / crossing], axis=-1)


def _areas(corners: np.ndarray) -> np.ndarray:
    return _cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]) / 2


def _cross(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]
