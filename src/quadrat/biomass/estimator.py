"""From photos to masses: each is tiled at the learned scale, then meets the members and the corrections."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import cast

import numpy as np

from quadrat.biomass.corrections.bundle import Corrections, Estimates
from quadrat.biomass.corrections.embeddings import embedding_of
from quadrat.biomass.data.readings import Readings
from quadrat.biomass.data.targets import Masses
from quadrat.biomass.methods.arrays import Array, Mask
from quadrat.biomass.methods.member import Member, averaged
from quadrat.biomass.record import ModelRecord
from quadrat.biomass.scale import Scale
from quadrat.io.photo import Photo
from quadrat.messages import progress
from quadrat.run.framing import FramedEntry, Framing, Kind
from quadrat.run.framing.sizes import Frame
from quadrat.run.pipeline import Measured, Pipeline
from quadrat.run.rows import OK, ROUGH, UNFAMILIAR
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, PatchTokens, PooledTaps

_MOST_TRANSPARENT = 0.02
_BATCH = 256  # photos whose features meet the heads in one product


@dataclass(frozen=True)
class Observations:
    """What the networks made of some photos. Arrays have a row for each, of NaN if it failed."""

    photos: list[Photo | None]
    framings: list[Framing | None]
    statuses: list[str]
    masses: Masses
    embeddings: Array  # photo, block, channel

    @property
    def is_rough(self) -> Mask:
        return np.array([bool(framing and framing.kind == Kind.UNKNOWN) for framing in self.framings])


class Estimator:
    """Holds the running engines, so that a model's second run starts at once."""

    def __init__(
        self, record: ModelRecord, members: Sequence[Member], corrections: Corrections, runtime: Runtime
    ) -> None:
        self.record, self.members, self.corrections, self.runtime = record, members, corrections, runtime
        self._leader = members[record.embedding_member]

    @cached_property
    def requests(self) -> list[FeatureRequest]:
        """The members' in turn, and last the one for the embedding."""
        requests = [request for member in self.members for request in member.requests()]
        return [*requests, self._leader.embedding_request()]

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.requests, self.runtime)

    @cached_property
    def patch_pipeline(self) -> Pipeline:
        """For maps: it gives the tokens that the embedding is the mean of. They are too large to cache."""
        pooled = self.requests[-1]
        readout = PatchTokens(cast(PooledTaps, pooled.readout).blocks)
        request = replace(
            pooled, readout=readout, precision=finest(pooled.precision, "bf16"), int8_ranges=None
        )
        return Pipeline([request], replace(self.runtime, cache=False))

    def scale(self, frame: Frame | None) -> Scale:
        return Scale(frame, self.record.units.frame_cm, self.record.members[0].preprocessing[0].shape)

    def masses(self, outputs: Outputs) -> Masses:
        """Before any correction."""
        return averaged(self.members, self.record.labels, outputs)

    def reconcile(self, masses: Masses) -> Masses:
        return self.record.labels.reconcile(masses, self._leader.record.recipe.reconcile)

    def observe(self, entries: Sequence[FramedEntry], frame: Frame | None, label: str) -> Observations:
        scale, channels = self.scale(frame), self.corrections.familiar.known.shape[1]
        blocks = len(self.corrections.space.centre) // channels
        observed = Observations(
            photos=[],
            framings=[],
            statuses=[],
            masses=np.full((len(entries), len(self.record.labels.names)), np.nan),
            embeddings=np.full((len(entries), blocks, channels), np.nan, np.float32),
        )
        for batch in _batches(progress(self.pipeline.run(entries, scale.retile), len(entries), label)):
            self._add(observed, batch, scale)
        return observed

    def _add(self, observed: Observations, batch: Sequence[Measured], scale: Scale) -> None:
        rows, outputs = [], []
        for row, result in enumerate(batch, start=len(observed.photos)):
            photo, status = result.photo, result.problem
            framing = scale.settled(photo, result.framing) if photo and result.framing else None
            if photo and framing and not status:
                runs = scale.retile(self.record.members[0].preprocessing[0], photo, framing).runs
                rows.append(row)
                outputs.append([mean_of_runs(output, runs) for output in result.outputs])
                observed.embeddings[row] = embedding_of(outputs[-1][-1])
                status = _transparency_doubt(photo)
                status = status or self.corrections.familiar.doubt(
                    observed.embeddings[row, :1], result.clarity
                )
                if not status and framing.kind == Kind.UNKNOWN:
                    status = f"{ROUGH}: the scale is unknown, as {framing.doubt}"
            observed.photos.append(photo)
            observed.framings.append(framing)
            observed.statuses.append(status or OK)
        if not rows:
            return
        stacked = [np.stack(arrays) for arrays in zip(*outputs, strict=True)]
        masses = self.masses(stacked)
        is_rough = np.array([cast(Framing, observed.framings[row]).kind == Kind.UNKNOWN for row in rows])
        if self.corrections.rough and is_rough.any():
            masses[is_rough] = self.reconcile(self.corrections.rough(stacked[-1][is_rough]))
        observed.masses[rows] = masses

    def correct(self, observed: Observations, readings: Readings) -> Estimates:
        return self.corrections.apply(
            observed.masses, observed.embeddings, readings, observed.is_rough, self.reconcile
        )


def mean_of_runs(output: Array, runs: int) -> Array:
    """Ground that is larger than the model's frame takes several runs of the network."""
    return output.reshape(runs, -1, *output.shape[1:]).mean(0)


def _transparency_doubt(photo: Photo) -> str | None:
    """The networks see whatever colour lies beneath a cut-out part."""
    opacity = photo.opacity()
    if opacity and np.mean(np.asarray(opacity) == 0) > _MOST_TRANSPARENT:
        return f"{UNFAMILIAR}: part of the photo is transparent"
    return None


def _batches(results: Iterable[Measured]) -> Iterator[list[Measured]]:
    remaining = iter(results)
    while batch := list(islice(remaining, _BATCH)):
        yield batch
