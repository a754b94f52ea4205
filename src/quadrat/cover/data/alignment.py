"""Labels on a photo that its EXIF turns: some tools show it upright, and others as the camera stored it.

The labels' size may tell which. If not, they belong where their classes differ most in colour and texture.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFilter

from quadrat.cover.data.classes import IGNORE, Legend
from quadrat.cover.data.examples import Example, Labels, Mask, Reader, reader_of
from quadrat.cover.data.masks import Drawn
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.photos.photo import TURNS, opened, read_photo
from quadrat.io.scene import is_mosaic
from quadrat.messages import count, log
from quadrat.run.pipeline import read_ahead

_SIDE = 384  # of the pictures that are compared
_CLEAR = 1.0  # evidence, as a log ratio, that settles a data set
_SURE = 1.5  # and that settles one photo against the rest
_FLOOR = 0.002  # a fit that chance gives


@dataclass(frozen=True, eq=False)
class Turned:
    """Labels that were drawn on a photo as it is stored."""

    stored: Labels
    turn: Image.Transpose

    @property
    def path(self) -> Path:
        return self.stored.path

    @property
    def legend(self) -> Legend:
        return self.stored.legend

    def reader(self, size: tuple[int, int]) -> Reader:
        is_quarter_turn = Image.new("1", (2, 1)).transpose(self.turn).size == (1, 2)
        mask = _whole(self.stored, size[::-1] if is_quarter_turn else size)
        return reader_of(np.asarray(Image.fromarray(mask).transpose(self.turn)))


def aligned(examples: list[Example], drawn_on: str) -> list[Example]:
    """The examples with their labels upright. `drawn_on` is "upright", "stored" or "auto"."""
    if drawn_on == "upright":
        return examples
    turned = {
        place: replace(example, labels=Turned(example.labels, turn))
        for place, example in enumerate(examples)
        if not isinstance(example.labels, Drawn) and (turn := _turn_needed(example)) is not None
    }
    if drawn_on == "auto":
        evidence = read_ahead(lambda place: _evidence(examples[place], turned[place].labels), turned)
        stored = _drawn_as_stored(dict(zip(turned, evidence, strict=True)), examples)
        turned = {place: turned[place] for place in stored}
    if turned:
        log.info("Turning the labels of %s, drawn before EXIF set them upright.", count(len(turned), "photo"))
    return [turned.get(place, example) for place, example in enumerate(examples)]


def _turn_needed(example: Example) -> Image.Transpose | None:
    """A mask with an orientation of its own is turned by that."""
    with suppress(PhotoError):
        if not is_mosaic(example.entry.path) and (turn := _turn_of(example.entry.path)) is not None:
            with suppress(PhotoError):  # as for labels that are no picture
                return turn if _turn_of(example.labels.path) is None else None
            return turn
    return None


def _turn_of(path: Path) -> Image.Transpose | None:
    with opened(path) as image:
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))


def _drawn_as_stored(evidence: dict[int, float | None], examples: list[Example]) -> list[int]:
    """One tool treats all photos alike, so those that are unclear follow the rest."""
    known = {place: value for place, value in evidence.items() if value is not None}
    total = sum(np.clip(value, -_SURE, _SURE) for value in known.values())
    unclear = [place for place, value in known.items() if abs(value) < _SURE]
    if unclear and abs(total) < _CLEAR * len(unclear) ** 0.5:
        example = examples[unclear[0]]
        raise QuadratError(
            example.problem(example.entry.path, "is turned by its EXIF, and its labels fit it either way. ")
            + "Add --set drawn_on=upright if the labelling tool showed it as a photo viewer does, "
            "or else --set drawn_on=stored."
        )
    return [place for place, value in known.items() if (total if place in unclear else value) > 0]


def _evidence(example: Example, turned: Labels) -> float | None:
    """Above 0 for the turned labels, and below for those as they are. None where it makes no difference."""
    try:
        photo = read_photo(example.entry.path)
        masks = [_small_mask(labels, photo.size) for labels in (example.labels, turned)]
        if masks[0] is None or masks[1] is None:
            return None if masks[0] is masks[1] else _SURE if masks[0] is None else -_SURE
        if (masks[0] != masks[1]).mean() < 1e-4:
            return None
        reduction = max(factor for factor in (1, 2, 4, 8) if factor == 1 or max(photo.size) >= factor * _SIDE)
        features = _features(photo.pixels(reduction).resize(masks[0].shape[::-1], Image.Resampling.BOX))
    except PhotoError:
        return None  # its row will say so
    return float(np.log((_fit(features, masks[1]) + _FLOOR) / (_fit(features, masks[0]) + _FLOOR)))


def _whole(labels: Labels, size: tuple[int, int]) -> Mask:
    return labels.reader(size)((0, 0, *size))


def _small_mask(labels: Labels, size: tuple[int, int]) -> Mask | None:
    """None if they do not fit a picture of this size."""
    with suppress(PhotoError):
        image = Image.fromarray(_whole(labels, size))
        image.thumbnail((_SIDE, _SIDE), Image.Resampling.NEAREST, reducing_gap=None)
        return np.asarray(image)
    return None


def _features(image: Image.Image) -> np.ndarray:
    """Colour and roughness for each pixel, uncorrelated and of equal spread."""
    colours = np.asarray(image, np.float32)
    hues = colours[..., :2] / (colours.sum(axis=2, keepdims=True) + 30)
    edges = image.convert("L").filter(ImageFilter.FIND_EDGES).filter(ImageFilter.BoxBlur(1))
    features = np.dstack([colours, 255 * hues, np.asarray(edges)]).reshape(-1, 6)
    features -= features.mean(axis=0)
    spreads, axes = np.linalg.eigh(np.cov(features.T))
    return np.asarray(features @ axes / np.sqrt(spreads + 1))


def _fit(features: np.ndarray, mask: Mask) -> float:
    """How much of the features' variance lies between the classes."""
    classes = mask.ravel()
    labelled = classes != IGNORE
    classes, features = classes[labelled], features[labelled]
    if not len(classes):
        return 0.0
    features = features - features.mean(axis=0)
    sums = np.array([np.bincount(classes, feature) for feature in features.T])
    return float((sums**2 / np.bincount(classes).clip(1)).sum() / len(classes))
