"""A picture to map, with what is known of its ground: the frame in it, and the size of its pixels."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from quadrat.cover.data.resolution import read_resolutions
from quadrat.cover.inference.scale import Factors, factors_for, pixel_cm_of
from quadrat.cover.recipe import Mapmaking
from quadrat.errors import PhotoError
from quadrat.io.files import digest_of
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.io.scene import MOSAIC_SUFFIXES, Channels, Picture, Scene, open_scene
from quadrat.io.scene.picture import picture_of
from quadrat.messages import progress
from quadrat.run.framing import FramedEntry, Framer, Framing, framed, given_frame
from quadrat.run.framing.shot import Shot
from quadrat.run.sources import Entry
from quadrat.run.threads import read_ahead
from quadrat.run.visits import column_of
from quadrat.task.options import Options
from quadrat.vision.engines import Runtime


@dataclass(frozen=True)
class Subject:
    """A photo is mapped as it was taken, so that maps, masks and points all share its pixels."""

    entry: Entry  # only in a `FramedEntry` is a frame looked for
    stated_cm: float | None = None  # a pixel's size on the ground, from the user's table

    @property
    def path(self) -> Path:
        return self.entry.path

    @property
    def outline(self) -> Outline | None:
        return self.entry.outline

    @property
    def framing(self) -> Framing | None:
        return self.entry.framing if isinstance(self.entry, FramedEntry) else None

    @property
    def stated(self) -> str:
        """All that the user has said of its ground, for a cache key."""
        return repr((replace(self.entry, name="", path=Path(), columns={}, row=0), self.stated_cm))

    @property
    def may_know_its_scale(self) -> bool:
        """Without opening it."""
        is_framed = isinstance(self.entry, FramedEntry) and (
            self.entry.frame_cm or self.entry.camera_height_cm
        )
        return bool(self.stated_cm or is_framed or self.path.suffix.lower() in MOSAIC_SUFFIXES)

    def settled(self, framer: Framer) -> Subject:
        """With its frame, if one can be found."""
        if self.framing or not isinstance(self.entry, FramedEntry):
            return self
        return replace(self, entry=framer.settle(self.entry))

    def open(self, asked: Channels, learned: Channels | None = None, shot: Shot | None = None) -> Scene:
        """What lies outside the frame has no data. A `shot` of the photo may have decoded it already."""
        if not (self.outline or shot):
            return open_scene(self.path, asked, learned)
        shot = shot or Shot(read_photo(self.path))
        photo = shot.whole
        if not self.outline:
            return picture_of(photo, shot.whole_pixels())
        self.outline.check_inside(photo.size)
        inside = self.outline.mask(photo.size)
        if opacity := photo.opacity():
            inside &= np.asarray(opacity) > 0
        return Picture(shot.whole_pixels(), Image.fromarray(inside), photo)

    def header(self, scene: Scene) -> Header:
        assert scene.photo
        from_framing = None
        if self.framing and (ground_cm := self.framing.ground_cm):
            pixels = self.outline.area if self.outline else math.prod(scene.size)
            from_framing = math.sqrt(math.prod(ground_cm) / pixels)
        return Header(
            photo=scene.photo,
            channels=scene.channels,
            ground_size=self.outline.size if self.outline else scene.size,
            pixel_cm=pixel_cm_of(scene.pixel_m, self.stated_cm or from_framing),
            is_mosaic=bool(scene.pixel_m),
        )


@dataclass(frozen=True)
class Header:
    """What is known of a picture once it has been opened."""

    photo: Photo
    channels: Channels
    ground_size: tuple[int, int]  # of the part that is measured, in pixels
    pixel_cm: Factors | None  # from georeferencing, the user's table, the frame's size or the camera's height
    is_mosaic: bool

    def factors(self, learned_cm: Sequence[float] | None, settings: Mapmaking) -> Factors:
        """How much larger a model sees it. Raises `PhotoError` for a resolution that it cannot serve."""
        pixel_cm = self.pixel_cm if learned_cm or self.is_mosaic else None
        return factors_for(self.ground_size, pixel_cm, learned_cm, settings)


def read_headers(subjects: Sequence[Subject], channels: Channels) -> list[Header | str]:
    """For training: each picture's header, with the digest of a mosaic too; or what is wrong with it."""

    def read(subject: Subject) -> Header | str:
        try:
            with closing(subject.open(channels)) as scene:
                header = subject.header(scene)
        except PhotoError as error:
            return str(error)
        return replace(
            header, photo=replace(header.photo, digest=header.photo.digest or digest_of(subject.path))
        )

    return list(progress(read_ahead(read, subjects), len(subjects), "Checking photos"))


def usual_resolution(headers: Sequence[Header], settings: Mapmaking) -> float | None:
    """The pixel size in cm to learn these pictures at, if any of them knows its own."""
    sizes = []
    for header in headers:
        if header.pixel_cm:
            is_limited = settings.longest_side and not header.is_mosaic
            reduction = max(1, max(header.ground_size) / settings.longest_side) if is_limited else 1
            sizes.append(math.sqrt(math.prod(header.pixel_cm)) * reduction)
    return float(f"{np.median(sizes):.4g}") if sizes else None


def subjects_of(entries: Sequence[Entry], options: Options) -> list[Subject]:
    """With what the tables and the options say. No photo is opened."""
    stated = framed(
        entries,
        cropped=options.cropped,
        camera_height=options.camera_height,
        frame_cm=given_frame(options.frame),
    )
    return list(map(Subject, stated, stated_resolutions(entries), strict=False))


def settled_subjects(entries: Sequence[Entry], options: Options, runtime: Runtime) -> list[Subject]:
    """The same, with the frames that are found in the photos."""
    subjects, framer = subjects_of(entries, options), Framer(runtime)
    settled = read_ahead(lambda subject: subject.settled(framer), subjects)
    return list(progress(settled, len(subjects), "Finding frames"))


def stated_resolutions(entries: Sequence[Entry]) -> list[float | None]:
    """In cm, from the entries' tables."""
    return [float(size) if size and size > 0 else None for size in column_of(entries, read_resolutions)]
