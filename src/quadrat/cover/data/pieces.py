"""Training data as pieces of labelled picture, at the resolution to learn and in the model's classes."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from quadrat.cover.data.classes import IGNORE, Legend, merged, read_mapping, translation
from quadrat.cover.data.datasets import Example
from quadrat.cover.data.masks import Drawn, Mask, Window
from quadrat.cover.inference.scale import Factors, factors_for, pixel_cm_of
from quadrat.cover.inference.stitch import Infer, Job, classify, filled
from quadrat.cover.metrics import Confusions, confusion
from quadrat.cover.recipe import Recipe
from quadrat.errors import PhotoError, QuadratError, raise_all
from quadrat.io.files import digest_of
from quadrat.io.photo import Photo
from quadrat.io.scene import Channels, Picture, Pixels, open_scene
from quadrat.learn.memory import free_memory
from quadrat.messages import log, progress
from quadrat.run.pipeline import read_ahead

_BLOCK, _WHOLE_UP_TO = 1024, 6000  # sides, in the model's pixels
_SPOTS = 64  # remembered for each class of a piece


@dataclass(frozen=True)
class Piece:
    """A photo, or a block of a mosaic with a margin of unlabelled pixels around it."""

    example: Example
    photo: Photo
    window: Window
    block: Window
    factors: Factors
    translation: NDArray[np.uint8]
    channels: Channels

    def load(self) -> tuple[Pixels, Mask]:
        left, top, right, bottom = self.window
        size = (
            max(1, round((right - left) * self.factors[0])),
            max(1, round((bottom - top) * self.factors[1])),
        )
        own = self.example.labels.reader(self.photo.size)(self.block)
        margins = [
            (self.block[1] - top, bottom - self.block[3]),
            (self.block[0] - left, right - self.block[2]),
        ]
        labels = Image.fromarray(np.pad(self.translation[own], margins, constant_values=IGNORE))
        with closing(open_scene(self.photo.path, self.channels)) as scene:
            pixels, valid = scene.read(self.window, size)
        mask = np.asarray(labels.resize(size, Image.Resampling.NEAREST))
        return np.ascontiguousarray(filled(pixels, valid)), mask if valid is None else np.where(
            valid, mask, np.uint8(IGNORE)
        )


@dataclass
class Pieces:
    legend: Legend
    resolution_cm: float | None
    unreadable: dict[str, str]
    each: list[Piece] = field(default_factory=list)
    areas: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 0), np.int64))  # piece, class
    _spots: list[dict[int, NDArray[np.intp]]] = field(default_factory=list)
    _kept: dict[int, tuple[Pixels, Mask]] = field(default_factory=dict)  # as many as memory allows

    @property
    def classes(self) -> int:
        return len(self.legend.classes)

    def load(self, piece: int) -> tuple[Pixels, Mask]:
        return self._kept.get(piece) or self.each[piece].load()

    def spot(
        self, piece: int, rng: np.random.Generator, emphasis: NDArray[np.float32] | None = None
    ) -> tuple[int, int]:
        """A random labelled pixel's row and column. `emphasis` weighs each class's pixels."""
        chances = self.areas[piece] * (
            1.0 if emphasis is None else emphasis[: self.classes].astype(np.float64)
        )
        row, column = rng.choice(self._spots[piece][int(rng.choice(self.classes, p=chances / chances.sum()))])
        return int(row), int(column)

    def draw(self, wanted: int, rng: np.random.Generator) -> list[int]:
        """Pieces in order, each at least once if there is room, and more often the more labels they have."""
        worth = np.sqrt(self.areas / self.areas.sum(axis=0).clip(1)).sum(axis=1)
        once = np.arange(len(worth)) if wanted >= len(worth) else np.empty(0, int)
        places = (np.arange(wanted - len(once)) + rng.random()) / max(1, wanted - len(once))
        return sorted([*once.tolist(), *np.searchsorted(worth.cumsum() / worth.sum(), places).tolist()])

    def confusions(self, pieces: Sequence[int], infer: Infer, recipe: Recipe) -> Confusions:
        jobs = (
            Job(Picture(Image.fromarray(self.load(n)[0])), (1, 1), recipe.size, recipe.overlap)
            for n in pieces
        )
        return np.stack(
            [
                confusion(self.load(piece)[1], np.concatenate([rows for _, rows in bands]), self.classes)
                for piece, (_, bands) in zip(pieces, classify(jobs, infer), strict=True)
            ]
        )

    def add(self, pieces: Sequence[Piece]) -> None:
        """Read each piece once, and report every mask's problem together."""

        def look(piece: Piece) -> tuple[Pixels, Mask] | str:
            try:
                return piece.load()
            except PhotoError as error:
                return piece.example.problem(piece.example.labels.path, str(error))

        budget, rng, areas, problems = free_memory() // 4, np.random.default_rng(0), [], []
        for piece, loaded in zip(
            pieces, progress(read_ahead(look, pieces), len(pieces), "Reading masks"), strict=True
        ):
            if isinstance(loaded, str):
                problems.append(loaded)
            elif (counts := np.bincount(loaded[1].ravel(), minlength=256)[: self.classes]).any():
                if (budget := budget - 4 * loaded[1].size) > 0:
                    self._kept[len(self.each)] = loaded
                spots = {
                    int(k): rng.choice(np.flatnonzero(loaded[1] == k), _SPOTS) for k in np.flatnonzero(counts)
                }
                self._spots.append(
                    {k: np.stack(np.divmod(own, loaded[1].shape[1]), axis=1) for k, own in spots.items()}
                )
                self.each.append(piece)
                areas.append(counts)
        raise_all(problems)
        self.areas = np.array(areas, np.int64).reshape(-1, self.classes)


def _header(example: Example, recipe: Recipe) -> tuple[Photo, Channels, Factors | None] | str:
    try:
        with closing(open_scene(example.entry.path, recipe.channels)) as scene:
            assert scene.photo
            photo = replace(scene.photo, digest=scene.photo.digest or digest_of(scene.photo.path))
            return photo, scene.channels, pixel_cm_of(scene.pixel_m, example.resolution_cm)
    except PhotoError as error:
        return str(error)


def read_pieces(examples: Sequence[Example], recipe: Recipe) -> Pieces:
    renames, target = read_mapping(recipe.mapping, [own.labels.legend for own in examples])
    legend = target or merged(
        list({id(own.labels.legend): own.labels.legend for own in examples}.values()), renames
    )
    looked_at = progress(
        read_ahead(lambda own: _header(own, recipe), examples), len(examples), "Checking photos"
    )
    readable, unreadable, first_with, problems = [], {}, dict[str, Example](), []
    for example, header in zip(examples, looked_at, strict=True):
        if isinstance(header, str):
            unreadable[example.entry.name] = header
            log.warning("%s", example.problem(example.entry.path, f"is left out: {header}"))
        elif (twin := first_with.setdefault(header[0].digest, example)) is not example:
            problems.append(example.problem(example.entry.path, f"is the same photo as {twin.entry.name}"))
        else:
            readable.append((example, *header))
    raise_all(problems)
    known = [math.sqrt(pixel[0] * pixel[1]) for *_, pixel in readable if pixel]
    resolution = recipe.resolution_cm or (float(f"{np.median(known):.4g}") if known else None)

    pieces, by_kind = [], dict[str, Channels]()  # mosaics of one kind are made colours alike
    for example, photo, own, pixel in readable:
        channels = by_kind.setdefault(own.kind, own)
        try:
            factors = factors_for(photo.size, pixel, [resolution] if resolution else None, recipe)
        except PhotoError as error:
            raise QuadratError(example.problem(photo.path, f"has the {error}".partition(";")[0])) from None
        places = translation(example.labels.legend, legend, renames, str(example.labels.path))
        for window, block in _blocks(example, photo.size, factors, recipe.size, alone=len(readable) == 1):
            pieces.append(Piece(example, photo, window, block, factors, places, channels))
    found = Pieces(legend, resolution, unreadable)
    found.add(pieces)
    if len(labelled := np.flatnonzero(found.areas.sum(axis=0))) < 2:
        only = f"only {legend.names[labelled[0]]}" if len(labelled) else "none"
        raise QuadratError(
            f"Training needs labels of two classes, and finds {only}. In a mask, {recipe.ignore} "
            "means unlabelled unless classes.csv lists it. Polygons must lie on the mosaic."
        )
    return found


def _blocks(
    example: Example, size: tuple[int, int], factors: Factors, window: int, alone: bool
) -> list[tuple[Window, Window]]:
    """One for a photo. A mosaic, or the only picture there is, is cut up so that parts can be held out."""
    seen, drawn = (
        [side * factor for side, factor in zip(size, factors, strict=True)],
        isinstance(example.labels, Drawn),
    )
    if max(seen) <= (2 * _BLOCK if drawn else _WHOLE_UP_TO) and not alone:
        return [((0, 0, *size), (0, 0, *size))]
    xs, ys = (
        np.linspace(0, own, min(own, max(3, math.ceil(side / _BLOCK))) + 1).round().astype(int).tolist()
        for own, side in zip(size, seen, strict=True)
    )
    across, down = (round(window / 2 / factor) for factor in factors)
    return [
        (
            (
                max(0, left - across),
                max(0, top - down),
                min(size[0], right + across),
                min(size[1], bottom + down),
            ),
            block,
        )
        for top, bottom in pairwise(ys)
        for left, right in pairwise(xs)
        if (block := (left, top, right, bottom))
        and (not isinstance(example.labels, Drawn) or len(example.labels.touching(block)))
    ]
