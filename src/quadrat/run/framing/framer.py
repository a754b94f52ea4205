"""Settles one photo's framing: from what the user said, from a frame that is found, or from its lens."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from quadrat.errors import PhotoError
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import Photo, read_photo
from quadrat.io.scene import is_mosaic
from quadrat.messages import progress
from quadrat.run.framing.crops import is_crop
from quadrat.run.framing.kinds import FramedEntry, Framing, Kind
from quadrat.run.framing.lens import ground_cm, proportions
from quadrat.run.framing.shot import Shot
from quadrat.run.sources import Entry
from quadrat.run.threads import in_step, read_in_step
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.base import Steps
from quadrat.vision.frames.finder import FrameFinder
from quadrat.vision.tiling import fits_shape, shape_of

_FRAMELESS = (Kind.CROPPED, Kind.CAMERA_HEIGHT, Kind.WHOLE_PHOTO)
_SLIVER = 0.1  # of a crop, that the edges of its own frame may take up


class Framer:
    """Threads may share one."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self._finder = runtime, FrameFinder(runtime)

    def open(self, source: Entry | Photo, on_device: bool = True) -> Steps[Shot]:
        """The photo, with its framing if it is a `FramedEntry`. Raises `PhotoError`."""
        shot = Shot(read_photo(source.path), on_device and self.runtime.cuts_on_device)
        shot.outline = source.outline
        if source.outline:
            source.outline.check_inside(shot.whole.size)
        if isinstance(source, FramedEntry):
            shot.framing = source.framing or (yield from self._framing(source, shot))
            shot.outline = shot.framing.outline
        return shot

    def settle(self, entry: FramedEntry) -> FramedEntry:
        """With its `framing` and `outline`. A mosaic or an unreadable photo comes back as it was."""
        return in_step(self._settling(entry))[0]

    def settle_all(self, entries: Sequence[FramedEntry]) -> list[FramedEntry]:
        settled = read_in_step(self._settling, entries, self.runtime)
        return list(progress(settled, len(entries), "Finding frames"))

    def _settling(self, entry: FramedEntry) -> Steps[FramedEntry]:
        with suppress(PhotoError):
            if not is_mosaic(entry.path):
                shot = yield from self.open(entry)
                return replace(entry, outline=shot.outline, framing=shot.framing)
        return entry

    def _framing(self, entry: FramedEntry, shot: Shot) -> Steps[Framing]:
        photo = shot.whole
        if entry.outline:
            return _in_frame(Kind.CORNERS, entry.outline, photo, entry.frame_cm)
        if entry.stated == Kind.CROPPED:
            return _cropped(photo, entry.frame_cm)
        may_be_crop = entry.needs_scale and entry.stated not in _FRAMELESS and _is_crop_of_frame(photo, entry)
        if entry.stated not in _FRAMELESS and (found := (yield from self._finder.find(shot))):
            is_sliver = found.area > (1 - _SLIVER) * photo.size[0] * photo.size[1]
            if not (may_be_crop and is_sliver):
                return _in_frame(Kind.FOUND, found, photo, entry.frame_cm)
        height = entry.camera_height_cm
        if height and (ground := ground_cm(photo, height)):
            return Framing(Kind.CAMERA_HEIGHT, ground_cm=ground, camera_height_cm=height)
        if height:
            doubt = "no frame was found, and the camera's height is of no use without a focal length in EXIF"
            return Framing(Kind.UNKNOWN if entry.needs_scale else Kind.WHOLE_PHOTO, doubt=doubt)
        if may_be_crop:
            return _cropped(photo, entry.frame_cm)
        if entry.needs_scale:
            return Framing(
                Kind.UNKNOWN, doubt="no frame was found; give its corners, --camera-height or --cropped"
            )
        return Framing(Kind.WHOLE_PHOTO)


def _is_crop_of_frame(photo: Photo, entry: FramedEntry) -> bool:
    frame_cm = entry.frame_cm
    return is_crop(photo) and (not frame_cm or fits_shape(photo.size, frame_cm[0] / frame_cm[1]))


def _in_frame(kind: Kind, outline: Outline, photo: Photo, frame_cm: Sequence[float] | None) -> Framing:
    seen = proportions(outline, photo)
    if frame_cm and seen.allow(frame_cm[0] / frame_cm[1]):
        outline = replace(outline, shape=frame_cm[0] / frame_cm[1])
        return Framing(kind, outline, _laid_as(outline.size, frame_cm))
    doubt = _other_frame("frame in the photo", seen.likeliest, frame_cm) if frame_cm else None
    return Framing(kind, replace(outline, shape=round(seen.likeliest, 3)), doubt=doubt)


def _cropped(photo: Photo, frame_cm: Sequence[float] | None) -> Framing:
    if not frame_cm:
        return Framing(Kind.CROPPED)
    if fits_shape(photo.size, frame_cm[0] / frame_cm[1]):
        return Framing(Kind.CROPPED, ground_cm=_laid_as(photo.size, frame_cm))
    return Framing(Kind.CROPPED, doubt=_other_frame("crop", shape_of(photo.size), frame_cm))


def _laid_as(size: tuple[int, int], frame_cm: Sequence[float]) -> tuple[float, float]:
    long, short = frame_cm
    return (long, short) if size[0] >= size[1] else (short, long)


def _other_frame(subject: str, shape: float, frame_cm: Sequence[float]) -> str:
    seen = "square" if shape < 1.1 else f"{shape:.1f} times as long as it is wide"
    return f"the {subject} is {seen}, not {frame_cm[0]:g}×{frame_cm[1]:g} cm; give its size with --frame"
