"""Finding the black or white that drone software paints around a mosaic, and does not tag as no data.

A border is an area of one extreme colour that runs along the edge. Shadows and white panels inside the mosaic
are ground. JPEG leaves a fringe of nearly that colour along a border, and the fringe is left out with it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right, bottom
Flags = NDArray[np.bool_]
# A box at a width and height, not smoothed: its values (band, row, column), and where tags say it has data.
Reader = Callable[[Box, tuple[int, int]], tuple[NDArray[Any], Flags | None]]

_SAMPLED_ROWS = 12
_OVERVIEW_SIDE = 2048
_SHORTEST_CONTACT = 0.1  # with the edge, as a share of the shorter side
_SMALLEST_HOLE = 100 * 100  # pixels; a larger area of a border's colour is a gap in the flight
_JPEG_ROUNDING, _JPEG_RIPPLE, _JPEG_RINGING = 3, 10, 32  # the least, usual and most error, in levels of 255
_JPEG_REACH = 16  # pixels
_FRINGE_COLUMNS = 512  # looked at together


@dataclass(frozen=True, eq=False)
class Border:
    fill: float  # in every band
    is_lossy: bool
    size: tuple[int, int]  # of the mosaic
    zone: Flags  # on a coarse grid: where pixels may belong to it

    @property
    def note(self) -> str:
        return f"{'white' if self.fill > 0 else 'black'} border left out"

    def zone_in(self, box: Box, size: tuple[int, int]) -> Flags | None:
        """None if the box is clear of the border."""
        cells = []
        for axis in (0, 1):
            centres = box[axis] + (np.arange(size[axis]) + 0.5) * (box[axis + 2] - box[axis]) / size[axis]
            count = self.zone.shape[1 - axis]
            cells.append((centres * count / self.size[axis]).astype(int).clip(0, count - 1))
        columns, rows = cells
        if not self.zone[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].any():
            return None
        return self.zone[rows][:, columns]

    def covers(self, values: NDArray[Any], box: Box) -> Flags:
        """Which of these pixels, read from the box, are border."""
        zone = self.zone_in(box, (values.shape[2], values.shape[1]))
        if zone is None:
            return np.zeros(values.shape[1:], bool)
        if not self.is_lossy:
            return zone & _is_near(values, self.fill, 0)
        distance = _distance(values, self.fill)
        covered = zone & (distance <= _JPEG_RINGING)
        for left in range(0, covered.shape[1], _FRINGE_COLUMNS):
            part = np.s_[:, left : left + _FRINGE_COLUMNS]
            if covered[part].any() and distance[part].max() > _JPEG_ROUNDING:
                covered[part] = _without_shadows(covered[part], distance[part])
        return covered


def find_borders(
    read: Reader, size: tuple[int, int], is_lossy: bool = False, nodata: float | None = None
) -> list[Border]:
    """A few rows show whether there may be one, so a mosaic with none costs next to nothing.

    A border of the tagged `nodata` value is sought only for its fringe.
    """
    width, height = size
    rows = np.unique(np.linspace(0, height - 1, _SAMPLED_ROWS).astype(int)).tolist()
    if _edge_is_ground(read, width, rows):
        return []
    lines = [_valid_part(*read((0, row, width, row + 1), (width, 1))) for row in rows]
    if not (lines := [line for line in lines if line.size]):
        return []
    is_bytes = lines[0].dtype == np.uint8
    rim = np.concatenate([lines[0], lines[-1], *(line[:, [0, -1]] for line in lines)], axis=1)
    brightest = 255 if is_bytes else max(line.max() for line in lines)
    darkest = 0 if is_bytes else min(0, *(line.min() for line in lines))
    rounding = _JPEG_ROUNDING if is_bytes else 0
    has_fringe_by_fill = {}
    is_tagged = nodata is not None and _is_near(rim, nodata, 0).sum() >= 4
    for fill in sorted({darkest, 0, brightest}):
        # Beside a tagged border, a few bright pixels are no sign of another, and not worth a search.
        least = max(4, rim.shape[1] // 200) if is_tagged and fill != nodata else 4
        if (near := _is_near(rim, fill, rounding).sum()) >= least:
            is_off_by_a_little = _is_near(rim, fill, 0).sum() < near / 2
            has_fringe = bool(is_bytes and (is_lossy or is_off_by_a_little or _shows_fringe(lines, fill)))
            if has_fringe or fill != nodata:
                has_fringe_by_fill[fill] = has_fringe
    if not has_fringe_by_fill:
        return []

    step = math.ceil(max(size) / _OVERVIEW_SIDE)
    overview, valid = read((0, 0, width, height), (math.ceil(width / step), math.ceil(height / step)))
    borders = []
    for fill, has_fringe in has_fringe_by_fill.items():
        filled = _is_near(overview, fill, _JPEG_ROUNDING if has_fringe else 0)
        if (outside := _outside(filled, valid, step, is_white=fill > 0)) is not None:
            reach = (step > 1) + (math.ceil(_JPEG_REACH / step) if has_fringe else 0)
            zone = _grown(outside, reach)
            if step > 1:  # a sliver along the edge may be thinner than a cell
                zone[[0, -1]] = zone[:, [0, -1]] = True
            borders.append(Border(float(fill), has_fringe, size, zone))
    return borders


def _edge_is_ground(read: Reader, width: int, rows: list[int]) -> bool:
    """Whether the corners and some pixels between them have data, and none is black or white."""
    columns = np.linspace(0, width - 1, len(rows)).astype(int).tolist()
    spots = {(column, row) for row in rows for column in (0, width - 1)}
    spots |= {(column, row) for column in columns for row in (rows[0], rows[-1])}
    for column, row in sorted(spots, key=lambda spot: spot[::-1]):
        values, valid = read((column, row, column + 1, row + 1), (1, 1))
        if valid is not None and not valid.all():
            return False
        if values.dtype == np.uint8:
            if min(_distance(values, 0).item(), _distance(values, 255).item()) <= _JPEG_ROUNDING:
                return False
        elif values.min() == values.max():  # which value is black or white is not known yet
            return False
    return True


def _valid_part(values: NDArray[Any], valid: Flags | None) -> NDArray[Any]:
    return values[:, 0] if valid is None else values[:, valid]


def _is_near(values: NDArray[Any], fill: float, within: int) -> Flags:
    if not within:
        return np.asarray((values == values.dtype.type(fill)).all(axis=0))
    return _distance(values, fill) <= within


def _distance(values: NDArray[np.uint8], fill: float) -> NDArray[np.uint8]:
    """From black or from white, in the band that is furthest."""
    return np.asarray(255 - values.min(axis=0) if fill else values.max(axis=0))


def _without_shadows(dark: Flags, distance: NDArray[np.uint8]) -> Flags:
    """Shadows are near black too, but the fringe is joined to the border, and mostly very near its colour."""
    import cv2

    very_near = cv2.boxFilter((distance <= _JPEG_RIPPLE).view(np.uint8), -1, (5, 5), normalize=False)
    fringe = dark & (very_near >= 5)
    count, patches = cv2.connectedComponents(fringe.view(np.uint8), connectivity=4)
    is_joined = np.zeros(count, bool)
    is_joined[patches[distance <= _JPEG_ROUNDING]] = True
    is_joined[patches[[0, -1]]] = is_joined[patches[:, [0, -1]]] = True  # perhaps outside this part
    return np.asarray(fringe & is_joined[patches])


def _shows_fringe(lines: list[NDArray[Any]], fill: float) -> bool:
    """Whether the border fades before the ground begins, as in a JPEG that was saved again losslessly."""
    first_pixels = []
    for line in (*lines, *(line[:, ::-1] for line in lines)):
        if start := int(np.argmin(_is_near(line, fill, 0))):
            first_pixels.append(line[:, start])
    return bool(first_pixels and _is_near(np.stack(first_pixels, 1), fill, _JPEG_RIPPLE).mean() > 0.5)


def _outside(filled: Flags, valid: Flags | None, step: int, is_white: bool) -> Flags | None:
    """The patches of the fill colour that are not ground; None if none of them makes a border."""
    no_data = np.zeros_like(filled) if valid is None else ~valid
    filled = filled & ~no_data
    count, patches, areas = _patches(filled)
    along_edge = _grown(np.pad(no_data, 1, constant_values=True), 1)[1:-1, 1:-1]
    contact = np.bincount(patches[filled & along_edge], minlength=count)
    if contact.max() < max(4, _SHORTEST_CONTACT * min(filled.shape)):
        return None
    # Sand or plastic mulch can burn out to white along an edge too, but a border takes in a corner.
    if is_white and not (filled | no_data)[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return None
    return filled & ((contact > 0) | (areas * step**2 >= _SMALLEST_HOLE))[patches]


def _patches(flags: Flags) -> tuple[int, NDArray[np.int32], NDArray[np.int32]]:
    """How many joined patches there are, the background included; each pixel's patch; and their areas."""
    import cv2

    count, patches, statistics, _ = cv2.connectedComponentsWithStats(flags.view(np.uint8), connectivity=4)
    return count, patches, statistics[:, cv2.CC_STAT_AREA]


def _grown(flags: Flags, by: int) -> Flags:
    import cv2

    return cv2.dilate(flags.view(np.uint8), np.ones((2 * by + 1, 2 * by + 1), np.uint8)).view(bool)
