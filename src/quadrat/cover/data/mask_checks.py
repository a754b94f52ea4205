"""Mistakes that show only when masks are compared with each other, or with their photos."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from quadrat.cover.data.classes import Legend
from quadrat.cover.data.examples import Example
from quadrat.cover.data.masks import MaskFile, palette_in_use
from quadrat.errors import PhotoError, QuadratError, raise_all
from quadrat.io.photos.photo import opened
from quadrat.io.scene import is_mosaic
from quadrat.messages import count, log
from quadrat.run.pipeline import read_ahead

_WHITE = 255
_SAMPLED_SIDE = 2048
_FURTHEST_SHIFT = 1.0  # pixels


@dataclass(frozen=True)
class _Contents:
    values: frozenset[int] = frozenset()  # if they are ids
    palette: dict[int, int] = field(default_factory=dict)  # the colours in use, by number


def checked_masks(examples: list[Example]) -> list[Example]:
    """The examples, with black and white masks read as two classes. What is in doubt is refused."""
    files = [(example, example.labels) for example in examples if isinstance(example.labels, MaskFile)]
    raise_all(
        example.problem(mask.path, problem)
        for example, mask in files
        if (problem := _misplaced(mask.path, example.entry.path))
    )
    masks = [mask for _, mask in files]
    contents = list(read_ahead(_contents, masks))
    _check_palettes(masks, contents)
    if not (legend := _black_and_white(masks, contents)):
        return examples
    return [
        replace(example, labels=replace(labels, legend=legend))
        if isinstance(labels := example.labels, MaskFile)
        else example
        for example in examples
    ]


def _contents(mask: MaskFile) -> _Contents:
    with suppress(PhotoError):  # reading its classes will say so
        if mask.band_size:
            from quadrat.io.geo.raster import nodata_of, read_overview

            size = min(mask.band_size[0], _SAMPLED_SIDE), min(mask.band_size[1], _SAMPLED_SIDE)
            return _Contents(
                frozenset(np.unique(read_overview(mask.path, size)).tolist()) - {nodata_of(mask.path)}
            )
        with opened(mask.path) as image:
            if image.mode == "L":
                return _Contents(frozenset(np.flatnonzero(image.histogram()).tolist()))
            if image.mode != "1":
                return _colour_contents(image)
    return _Contents()


def _colour_contents(image: Image.Image) -> _Contents:
    counted = image.convert("RGBA").getcolors(256) or []
    colours = [np.array(colour) for _, colour in counted]
    if all(colour[0] == colour[1] == colour[2] for colour in colours):
        return _Contents(frozenset(int(colour[0]) for colour in colours if colour[3]))
    if image.mode != "P":
        return _Contents()
    palette = palette_in_use(image)
    return _Contents(frozenset(palette), palette)


def _check_palettes(masks: Sequence[MaskFile], contents: Sequence[_Contents]) -> None:
    """An editor that saves a palette numbers its colours afresh in each file."""
    first: dict[tuple[int, int], tuple[int, Path]] = {}
    for mask, found in zip(masks, contents, strict=True):
        if any(item.colour for item in mask.legend.classes):
            continue
        for number, colour in found.palette.items():
            other_number, other = first.setdefault((id(mask.legend), colour), (number, mask.path))
            if other_number != number and other != mask.path:
                raise QuadratError(
                    f"The colour #{colour:06x} is number {other_number} in {other} and {number} in "
                    f"{mask.path}, so the numbers are not classes. Give each class its colour in classes.csv."
                )


def _black_and_white(masks: Sequence[MaskFile], contents: Sequence[_Contents]) -> Legend | None:
    """A legend in which 255 is the second class, if that is the only thing that it can be."""
    white = [
        mask
        for mask, found in zip(masks, contents, strict=True)
        if found.values == {0, _WHITE} and mask.ignore == _WHITE and not _explains_white(mask.legend)
    ]
    is_unlabelled = any(_WHITE in found.values and found.values - {0, _WHITE} for found in contents)
    if not white or is_unlabelled:
        return None
    legend = white[0].legend
    all_alike = all(found.values and found.values <= {0, _WHITE} for found in contents)
    if all_alike and len(legend.classes) == 2 and legend.classes[0].id == 0:
        black, second = legend.classes
        log.info("The masks are black and white: black is %s, and white is %s.", black.name, second.name)
        return Legend(classes=[black, second, second.model_copy(update={"id": _WHITE, "colour": None})])
    raise QuadratError(
        f"In {count(len(white), 'mask')} of {len(masks)}, such as {white[0].path}, the only values are "
        "0 and 255. White could be a class or be unlabelled. Say which with a row in classes.csv: "
        f"the id 255 with the name '{legend.names[-1]}', or with the name 'ignore'."
    )


def _explains_white(legend: Legend) -> bool:
    return any(item.id == _WHITE or item.colour == "#ffffff" for item in (*legend.classes, *legend.ignored))


def _misplaced(mask: Path, photo: Path) -> str | None:
    with suppress(PhotoError):
        if is_mosaic(mask) and is_mosaic(photo):
            from quadrat.io.geo.raster import shift_between

            if not (shift := shift_between(mask, photo)) <= _FURTHEST_SHIFT:
                return (
                    f"lies up to {shift:,.0f} pixels away from {photo} on the ground. Export it on that grid."
                )
    return None
