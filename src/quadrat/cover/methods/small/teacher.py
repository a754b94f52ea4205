"""Distillation: a slower model maps unlabelled pictures, and its maps are the small network's masks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from PIL import Image

from quadrat.cover.data.datasets import Example
from quadrat.cover.data.masks import MaskFile
from quadrat.cover.inference.scale import factors_for, pixel_cm_of
from quadrat.cover.inference.subject import Subject, stated_resolutions
from quadrat.cover.model import CoverModel
from quadrat.cover.recipe import SmallRecipe
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.models.model_folder import read_model
from quadrat.io.scene import Picture, Scene, open_scene
from quadrat.messages import count, log
from quadrat.run.sources import Entry
from quadrat.vision.engines import Runtime

_BLOCK = 704  # the longest side in the teacher's pixels, which three of the probe's windows cover


@dataclass(frozen=True)
class _Lesson:
    """A photo, or a block of a mosaic saved as one."""

    entry: Entry
    resolution_cm: float | None
    megapixels: float  # as the teacher sees it


def load_teacher(name: str, runtime: Runtime) -> CoverModel:
    stored = read_model(name)
    if stored.task != CoverModel.task:
        raise QuadratError(f"A teacher must be a cover model, and {name} is for {stored.task}.")
    return CoverModel.restore(stored, runtime)


def taught_examples(
    entries: Sequence[Entry], teacher: CoverModel, recipe: SmallRecipe, folder: Path
) -> list[Example]:
    """A random part of the pictures, with the teacher's maps of it, which are written in `folder`."""
    lessons = _chosen(entries, teacher, recipe, folder)
    log.info("The teacher is labelling %s.", count(len(lessons), "picture"))
    subjects = [Subject(lesson.entry, lesson.resolution_cm) for lesson in lessons]
    legend = teacher.record.labels
    examples: list[Example] = []
    for mapped, lesson in zip(teacher.mapper.maps(subjects, cached=True), lessons, strict=True):
        if isinstance(mapped.job, str):
            raise QuadratError(f"{lesson.entry.name}: {mapped.job}")
        path = folder / f"mask-{len(examples)}.png"
        Image.fromarray(legend.ids[np.concatenate([rows for _, rows in mapped.strips])]).save(path)
        mask = MaskFile(path, legend, legend.nodata)
        examples.append(Example(lesson.entry, mask, resolution_cm=lesson.resolution_cm))
    return examples


def _chosen(
    entries: Sequence[Entry], teacher: CoverModel, recipe: SmallRecipe, folder: Path
) -> list[_Lesson]:
    """The pictures take turns, until there is enough."""
    rng = np.random.default_rng(recipe.seed)
    stated_cm = stated_resolutions(entries)
    sources = [
        _lessons(entries[number], stated_cm[number], teacher, recipe, folder / str(number), rng)
        for number in rng.permutation(len(entries))
    ]
    lessons, megapixels = [], 0.0
    while sources and megapixels < recipe.taught_megapixels:
        source = sources.pop(0)
        if lesson := next(source, None):
            lessons.append(lesson)
            megapixels += lesson.megapixels
            sources.append(source)
    if not lessons:
        raise QuadratError("The teacher has nothing to label: the pictures hold no data.")
    return lessons


def _lessons(
    entry: Entry,
    stated_cm: float | None,
    teacher: CoverModel,
    recipe: SmallRecipe,
    folder: Path,
    rng: np.random.Generator,
) -> Iterator[_Lesson]:
    """A photo whole, or a mosaic's blocks in a random order."""
    record = teacher.record
    try:
        with closing(open_scene(entry.path, recipe.channels, record.channels)) as scene:
            pixel_cm = pixel_cm_of(scene.pixel_m, stated_cm)
            factors = factors_for(scene.size, pixel_cm, record.resolution_cm, record.recipe)
            if not isinstance(scene, Picture):
                yield from _blocks(scene, entry, pixel_cm, factors, folder, rng)
                return
            megapixels = math.prod(scene.size) * math.prod(factors) / 1e6
        del scene  # a photo's pixels must not wait in memory for its next turn
        yield _Lesson(entry, pixel_cm[0] if pixel_cm else None, megapixels)
    except PhotoError as error:
        raise QuadratError(f"{entry.name}: {error}") from None


def _blocks(
    scene: Scene,
    entry: Entry,
    pixel_cm: tuple[float, float] | None,
    factors: tuple[float, float],
    folder: Path,
    rng: np.random.Generator,
) -> Iterator[_Lesson]:
    if pixel_cm is None:
        factors = (1, 1)  # its blocks are then scaled as photos are
    blocks = list(product(_spans(scene.size[0], factors[0]), _spans(scene.size[1], factors[1])))
    folder.mkdir()
    for (left, right), (top, bottom) in rng.permutation(blocks).tolist():
        size = max(1, round((right - left) * factors[0])), max(1, round((bottom - top) * factors[1]))
        pixels, valid = scene.read((left, top, right, bottom), size)
        if valid is not None and not valid.any():
            continue
        if valid is not None:
            pixels = np.dstack([pixels, valid * np.uint8(255)])
        Image.fromarray(pixels).save(path := folder / f"{left}-{top}.png", compress_level=1)
        block = Entry(f"{entry.name} at {left}, {top}", path)
        yield _Lesson(block, pixel_cm[0] / factors[0] if pixel_cm else None, math.prod(size) / 1e6)


def _spans(length: int, factor: float) -> list[tuple[int, int]]:
    """Equal ones: a sliver at the mosaic's edge could be all that is held out."""
    edges = np.linspace(0, length, math.ceil(length * factor / _BLOCK) + 1)
    return list(pairwise(edges.round().astype(int).tolist()))
