"""From pictures to their cleaned maps, a strip at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from quadrat.cover.data.examples import Mask
from quadrat.cover.inference import rules
from quadrat.cover.inference.stitch import Job, Strip, classify
from quadrat.cover.inference.subject import Subject
from quadrat.cover.recipe import SmallRecipe, largest_window
from quadrat.cover.record import ModelRecord
from quadrat.errors import PhotoError
from quadrat.io.scene import Picture, Scene, is_mosaic
from quadrat.messages import progress
from quadrat.run.framing import FramedEntry, Framer
from quadrat.run.pipeline import Measured
from quadrat.run.threads import read_in_step
from quadrat.vision.engines.base import Steps
from quadrat.vision.tiling import Tiles

_LONG_JOB = 100  # windows, from which a picture gets a progress bar of its own


@dataclass(frozen=True)
class Mapped:
    """One picture's map, which must be read before the next is asked for."""

    subject: Subject  # with its frame settled
    job: Job | str  # or what is wrong with the picture
    strips: Iterator[Strip]


@dataclass(frozen=True)
class Mapper:
    record: ModelRecord
    steps: Sequence[rules.Step]
    infer: Callable[[Iterable[Tiles], bool], Iterator[Measured]]  # the flag asks for the cache
    framer: Framer

    def maps(self, subjects: Sequence[Subject], cached: bool = False) -> Iterator[Mapped]:
        """With a progress bar."""
        return progress(self.each_map(subjects, cached), len(subjects), "Predicting")

    def each_map(self, subjects: Sequence[Subject], cached: bool = False) -> Iterator[Mapped]:
        """Votes are nearly as large as the picture, and so worth caching only to resume within a mosaic."""
        cached = cached and not isinstance(self.record.recipe, SmallRecipe)  # which is quicker than the disk
        settled: list[Subject] = []

        def jobs() -> Iterator[Job | str]:
            for subject, job in read_in_step(self._prepared, subjects, self.framer.runtime):
                settled.append(subject)
                yield job

        classified = classify(jobs(), lambda windows: self.infer(windows, cached))
        for place, (job, strips) in enumerate(classified):
            subject = settled[place]
            if isinstance(job, str):
                yield Mapped(subject, job, strips)
                continue
            with closing(job.scene):
                yield Mapped(subject, job, self._cleaned(job, _with_progress(job, strips)))

    def whole_map(self, subject: Subject) -> Mask:
        """In memory. Raises `PhotoError`."""
        strips = []
        for mapped in self.maps([subject]):
            if isinstance(mapped.job, str):
                raise PhotoError(mapped.job)
            strips += [rows for _, rows in mapped.strips]
        return np.concatenate(strips)

    def job(self, scene: Scene, subject: Subject) -> Job:
        recipe = self.record.recipe
        factors = subject.header(scene).factors(self.record.resolution_cm, recipe)
        return Job(scene, factors, recipe.size, recipe.overlap, largest_window(recipe))

    def _prepared(self, subject: Subject) -> Steps[tuple[Subject, Job | str]]:
        scene, shot, entry = None, None, subject.entry
        try:
            if isinstance(entry, FramedEntry) and not is_mosaic(entry.path):
                shot = yield from self.framer.open(entry, on_device=False)  # its windows are cut here
                subject = replace(subject, entry=replace(entry, outline=shot.outline, framing=shot.framing))
            scene = subject.open(self.record.recipe.channels, self.record.channels, shot)
            return subject, self.job(scene, subject)
        except PhotoError as error:
            if scene:
                scene.close()
            return subject, str(error)

    def _cleaned(self, job: Job, strips: Iterator[Strip]) -> Iterator[Strip]:
        """Rules look at a whole photo, or at as much of a mosaic as a training photo showed."""
        scene, metres = job.scene, self.record.recipe.neighbourhood_m
        side = self.record.photo_side / job.factors[0], self.record.photo_side / job.factors[1]
        if metres and scene.pixel_m:
            side = metres / scene.pixel_m[0], metres / scene.pixel_m[1]
        is_one_photo = isinstance(scene, Picture) and max(scene.size) <= 2 * max(side)
        return rules.cleaned(
            strips,
            scene.size,
            classes=len(self.record.labels.classes),
            steps=self.steps,
            side=None if is_one_photo else side,
            pixel=math.prod(job.factors),
        )


def _with_progress(job: Job, strips: Iterator[Strip]) -> Iterator[Strip]:
    if len(job.tops) * len(job.lefts) < _LONG_JOB or not job.scene.photo:
        return strips
    return progress(strips, len(job.tops), job.scene.photo.path.name, "strip")
