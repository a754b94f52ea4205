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
from quadrat.cover.data.examples import Example, Mask, Window
from quadrat.cover.data.masks import Drawn
from quadrat.cover.inference.scale import Factors
from quadrat.cover.inference.stitch import Infer, Job, classify
from quadrat.cover.inference.subject import Header, Subject, read_headers, settled_subjects, usual_resolution
from quadrat.cover.inference.windows import filled
from quadrat.cover.metrics import Confusions, confusion
from quadrat.cover.recipe import Recipe, largest_window
from quadrat.errors import PhotoError, QuadratError, raise_all
from quadrat.io.photos.photo import Photo
from quadrat.io.scene import Channels, Picture, Pixels
from quadrat.learn.memory import free_memory
from quadrat.messages import log, progress
from quadrat.run.copies import originals
from quadrat.run.threads import read_ahead
from quadrat.task.options import Options
from quadrat.vision.engines import Runtime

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
        width = max(1, round((right - left) * self.factors[0]))
        height = max(1, round((bottom - top) * self.factors[1]))
        labels = self.translation[self.example.labels.reader(self.photo.size)(self.block)]
        margins = [
            (self.block[1] - top, bottom - self.block[3]),
            (self.block[0] - left, right - self.block[2]),
        ]
        image = Image.fromarray(np.pad(labels, margins, constant_values=IGNORE))
        mask = np.asarray(image.resize((width, height), Image.Resampling.NEAREST))
        with closing(subject_of(self.example).open(self.channels)) as scene:
            pixels, valid = scene.read(self.window, (width, height))
        if valid is not None:
            mask = np.where(valid, mask, np.uint8(IGNORE))
        return np.ascontiguousarray(filled(pixels, valid)), mask


@dataclass
class Pieces:
    legend: Legend
    resolution_cm: float | None
    unreadable: dict[str, str]
    ground: float = 0.0  # the area of all the pictures, in the model's pixels
    each: list[Piece] = field(default_factory=list)
    areas: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 0), np.int64))  # piece, class
    _spots: list[dict[int, NDArray[np.intp]]] = field(default_factory=list)
    _kept: dict[int, tuple[Pixels, Mask]] = field(default_factory=dict)  # as many as memory allows

    @property
    def classes(self) -> int:
        return len(self.legend.classes)

    def load(self, piece: int) -> tuple[Pixels, Mask]:
        return self._kept.get(piece) or self.each[piece].load()

    def rarity(self, power: float) -> NDArray[np.float32]:
        """(1 / its share) to this power, by a label's value. It is 0 for IGNORE and for absent classes."""
        shares = self.areas.sum(axis=0) / self.areas.sum()
        weights = np.zeros(IGNORE + 1, np.float32)
        weights[np.flatnonzero(shares)] = shares[shares > 0] ** -power
        return weights

    def spot(
        self, piece: int, rng: np.random.Generator, emphasis: NDArray[np.float32] | None = None
    ) -> tuple[int, int]:
        """A random labelled pixel's row and column. `emphasis` weighs each class's pixels."""
        chances = self.areas[piece] * (
            1.0 if emphasis is None else emphasis[: self.classes].astype(np.float64)
        )
        spots = self._spots[piece][int(rng.choice(self.classes, p=chances / chances.sum()))]
        row, column = spots[rng.choice(len(spots))]
        return int(row), int(column)

    def draw(self, wanted: int, rng: np.random.Generator) -> list[int]:
        """Pieces in order, each at least once if there is room, and more often the more labels they have."""
        worth = np.sqrt(self.areas / self.areas.sum(axis=0).clip(1)).sum(axis=1)
        once = np.arange(len(worth)) if wanted >= len(worth) else np.empty(0, int)
        places = (np.arange(wanted - len(once)) + rng.random()) / max(1, wanted - len(once))
        return sorted([*once.tolist(), *np.searchsorted(worth.cumsum() / worth.sum(), places).tolist()])

    def confusions(self, pieces: Sequence[int], infer: Infer, recipe: Recipe) -> Confusions:
        pictures = (Picture(Image.fromarray(self.load(piece)[0])) for piece in pieces)
        jobs = (
            Job(picture, (1, 1), recipe.size, recipe.overlap, largest_window(recipe)) for picture in pictures
        )
        confusions = []
        for piece, (_, strips) in zip(pieces, classify(jobs, infer), strict=True):
            found = np.concatenate([rows for _, rows in strips])
            confusions.append(confusion(self.load(piece)[1], found, self.classes))
        return np.stack(confusions)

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
                self._spots.append(_some_spots(loaded[1], counts, rng))
                self.each.append(piece)
                areas.append(counts)
        raise_all(problems)
        self.areas = np.array(areas, np.int64).reshape(-1, self.classes)


def _some_spots(
    mask: Mask, counts: NDArray[np.intp], rng: np.random.Generator
) -> dict[int, NDArray[np.intp]]:
    """For each class in a mask, the rows and columns of a few of its pixels."""
    spots = {}
    for place in np.flatnonzero(counts).tolist():
        pixels = rng.choice(np.flatnonzero(mask == place), _SPOTS)
        spots[place] = np.stack(np.divmod(pixels, mask.shape[1]), axis=1)
    return spots


def subject_of(example: Example) -> Subject:
    return Subject(example.entry, example.resolution_cm)


def with_frames(examples: Sequence[Example], options: Options, runtime: Runtime) -> list[Example]:
    """Each with its photo's frame, outside which its labels do not count."""
    subjects = settled_subjects([example.entry for example in examples], options, runtime)
    return [
        replace(example, entry=subject.entry) for example, subject in zip(examples, subjects, strict=True)
    ]


def read_pieces(examples: Sequence[Example], recipe: Recipe) -> Pieces:
    legends = list({id(example.labels.legend): example.labels.legend for example in examples}.values())
    renames, target = read_mapping(recipe.mapping, legends)
    legend = target or merged(legends, renames)
    readable, unreadable = _readable(examples, recipe)
    resolution = recipe.resolution_cm or usual_resolution([header for _, header in readable], recipe)
    found, pieces = Pieces(legend, resolution, unreadable), []
    by_kind: dict[str, Channels] = {}  # mosaics of one kind are made colours alike
    for example, header in readable:
        channels = by_kind.setdefault(header.channels.kind, header.channels)
        try:
            factors = header.factors([resolution] if resolution else None, recipe)
        except PhotoError as error:
            problem = f"has the {error}".partition(";")[0]
            raise QuadratError(example.problem(example.entry.path, problem)) from None
        found.ground += math.prod(header.ground_size) * math.prod(factors)
        places = translation(example.labels.legend, legend, renames, str(example.labels.path))
        for window, block in _blocks(example, header.photo.size, factors, recipe.size, len(readable) == 1):
            pieces.append(Piece(example, header.photo, window, block, factors, places, channels))
    found.add(pieces)
    if len(labelled := np.flatnonzero(found.areas.sum(axis=0))) < 2:
        only = f"only {legend.names[labelled[0]]}" if len(labelled) else "none"
        raise QuadratError(
            f"Training needs labels of two classes, and finds {only}. In a mask, {recipe.ignore} "
            "means unlabelled unless classes.csv lists it. Polygons must lie on the mosaic."
        )
    return found


def _readable(
    examples: Sequence[Example], recipe: Recipe
) -> tuple[list[tuple[Example, Header]], dict[str, str]]:
    """The examples to learn from, and the names of the others with the reason."""
    headers = read_headers([subject_of(example) for example in examples], recipe.channels)
    firsts = originals([None if isinstance(header, str) else header.photo for header in headers])
    readable, left_out = [], {}
    for example, header, first in zip(examples, headers, firsts, strict=True):
        if examples[first] is not example:
            header = f"the same photo as {examples[first].entry.name}"
        if isinstance(header, str):
            left_out[example.entry.name] = header
            log.warning("%s", example.problem(example.entry.path, f"is left out: {header}"))
        else:
            readable.append((example, header))
    return readable, left_out


def _blocks(
    example: Example, size: tuple[int, int], factors: Factors, window: int, is_alone: bool
) -> list[tuple[Window, Window]]:
    """One for a photo. A mosaic, or the only picture there is, is cut up so that parts can be held out."""
    width, height = size
    drawn = example.labels if isinstance(example.labels, Drawn) else None
    seen = width * factors[0], height * factors[1]
    if max(seen) <= (2 * _BLOCK if drawn else _WHOLE_UP_TO) and not is_alone:
        return [((0, 0, width, height), (0, 0, width, height))]

    def edges(length: int, seen_length: float) -> list[int]:
        blocks = min(length, max(3, math.ceil(seen_length / _BLOCK)))
        return np.linspace(0, length, blocks + 1).round().astype(int).tolist()

    across, down = (round(window / 2 / factor) for factor in factors)
    blocks = []
    for top, bottom in pairwise(edges(height, seen[1])):
        for left, right in pairwise(edges(width, seen[0])):
            block = (left, top, right, bottom)
            start = max(0, left - across), max(0, top - down)
            end = min(width, right + across), min(height, bottom + down)
            if not drawn or len(drawn.touching(block)):
                blocks.append(((*start, *end), block))
    return blocks
