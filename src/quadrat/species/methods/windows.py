"""The windows of a photo: the small squares that are scored, with the features that a backbone gave them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Rows = NDArray[np.floating]


@dataclass(frozen=True)
class Windows:
    rows: Rows  # for each window: its features, and then its share of green pixels
    tiles: Rows | None = None  # the features of each whole tile
    tile_shares: Array | None = None  # (window, tile): how much each tile speaks for each window

    @property
    def features(self) -> Rows:
        return self.rows[:, :-1]

    @property
    def green(self) -> Rows:
        return self.rows[:, -1]


def blended(tiles: Rows, overlap: int) -> Array:
    """One lattice of windows from (tile row, tile column, row, column, channel), without seams.

    Where tiles overlap, one fades out as the next fades in.
    """
    rows, columns, side, _, channels = tiles.shape
    step = side - overlap
    lattice = np.zeros((rows * step + overlap, columns * step + overlap, channels), np.float32)
    for row, column in np.ndindex(rows, columns):
        shares = np.outer(_fade(row, rows, side, overlap), _fade(column, columns, side, overlap))
        part = lattice[row * step :, column * step :][:side, :side]
        part += shares[..., None] * tiles[row, column]
    return lattice


def _fade(tile: int, tiles: int, side: int, overlap: int) -> Array:
    shares, rising = np.ones(side, np.float32), (np.arange(overlap) + 0.5) / max(overlap, 1)
    if tile > 0:
        shares[:overlap] = rising
    if tile < tiles - 1:
        shares[side - overlap :] = rising[::-1]
    return shares


def tile_shares(rows: int, columns: int, side: int, overlap: int) -> Array:
    """Interpolates between the tiles' centres, so that what a whole tile says has no border either."""

    def along(tiles: int) -> NDArray[np.float64]:
        step = side - overlap
        places, centres = np.arange(tiles * step + overlap) + 0.5, np.arange(tiles) * step + side / 2
        return np.stack([np.interp(places, centres, one_hot) for one_hot in np.eye(tiles)], axis=1)

    return np.kron(along(rows), along(columns)).astype(np.float32)
