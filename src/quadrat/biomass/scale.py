"""Tiles that each show as much ground as the model's training tiles did, whatever the photo shows."""

from dataclasses import dataclass, replace

from quadrat.biomass.corrections.rough import ASSUMED_GROUND_CM
from quadrat.biomass.data.units import CSIRO_FRAME
from quadrat.errors import PhotoError
from quadrat.io.photos.photo import Photo
from quadrat.run.framing import Framing, Kind
from quadrat.run.framing.crops import is_crop
from quadrat.run.framing.sizes import Frame
from quadrat.vision.tiling import Tiling, fits_shape, shape_of

NEEDS_FRAME = "needs frame"  # the status of a photo whose frame cannot be the one that was assumed
_WIDEST_CM = 500


@dataclass(frozen=True)
class Scale:
    frame: Frame | None  # in this run's photos
    learned_frame: Frame | None
    learned_shape: float  # of the training photos, which may have been stretched from their frame's

    def settled(self, photo: Photo, framing: Framing) -> Framing:
        """The framing, in the light of what the model learned from."""
        is_as_learned = self.frame == self.learned_frame and fits_shape(photo.size, self.learned_shape)
        if is_as_learned and (
            framing.kind == Kind.CROPPED or (framing.kind == Kind.UNKNOWN and is_crop(photo))
        ):
            return Framing(Kind.CROPPED)
        if self.learned_frame or framing.kind == Kind.UNKNOWN or (is_as_learned and framing.outline):
            return framing
        lack = "the model does not know its own frame's size; train it with --frame"
        if framing.kind == Kind.CAMERA_HEIGHT:
            return Framing(Kind.UNKNOWN, doubt=lack)
        shapes = (
            f"this one is {shape_of(photo.size):.1f}:1 and the training photos {self.learned_shape:.1f}:1"
        )
        return replace(framing, doubt=f"{shapes}, but {lack}")

    def retile(self, tiling: Tiling, photo: Photo, framing: Framing | None) -> Tiling:
        """Raises `PhotoError` for a photo that cannot be measured."""
        assert framing
        framing, shape = self.settled(photo, framing), shape_of(photo.size)
        if framing.kind == Kind.UNKNOWN:
            return self._covering(tiling, [ASSUMED_GROUND_CM, ASSUMED_GROUND_CM / shape], shape)
        if framing.doubt:
            raise PhotoError(f"{NEEDS_FRAME}: {framing.doubt}")
        if framing.kind == Kind.CAMERA_HEIGHT and framing.ground_cm:
            ground = sorted(framing.ground_cm, reverse=True)
            if ground[0] > _WIDEST_CM:
                raise PhotoError(
                    f"too far: it shows {ground[0]:.0f} cm of ground, and {_WIDEST_CM} is the most"
                )
            return self._covering(tiling, ground, shape)
        tiling = self.for_frame(tiling)
        return tiling if fits_shape(photo.size, tiling.shape) else tiling.model_copy(update={"shape": shape})

    def for_frame(self, tiling: Tiling) -> Tiling:
        if not self.frame or self.frame == self.learned_frame:
            return tiling
        return self._covering(tiling, self.frame, self.frame[0] / self.frame[1])

    def _covering(self, tiling: Tiling, ground: Frame, shape: float) -> Tiling:
        length, width = self.learned_frame or (CSIRO_FRAME[0], CSIRO_FRAME[0] / self.learned_shape)
        return tiling.model_copy(update={"shape": shape, "extent": (ground[0] / length, ground[1] / width)})
