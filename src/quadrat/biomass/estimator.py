"""From photos to masses: each is tiled at the learned scale, then meets the members and the corrections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched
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
from quadrat.io.photos.photo import Photo
from quadrat.messages import progress
from quadrat.run.framing import FramedEntry, Framing, Kind
from quadrat.run.framing.sizes import Frame
from quadrat.run.pipeline import Measured, Pipeline
from quadrat.run.rows import OK, ROUGH, UNFAMILIAR
from quadrat.run.workers import share_out
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, PatchTokens, PooledTaps

_MOST_TRANSPARENT = 0.02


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
        return np.array([_is_rough(framing) for framing in self.framings])


@dataclass(frozen=True)
class _Observation:
    photo: Photo | None
    framing: Framing | None
    status: str
    estimate: tuple[Masses, Array] | None  # its masses and its embedding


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
        observed = share_out(partial(self._observed, self.scale(frame)), entries, self.runtime)
        rows = list(progress(observed, len(entries), label))
        channels = self.corrections.familiar.known.shape[1]
        blocks = len(self.corrections.space.centre) // channels
        masses = np.full((len(entries), len(self.record.labels.names)), np.nan)
        embeddings = np.full((len(entries), blocks, channels), np.nan, np.float32)
        for place, row in enumerate(rows):
            if row.estimate:
                masses[place], embeddings[place] = row.estimate
        photos, framings = [row.photo for row in rows], [row.framing for row in rows]
        return Observations(photos, framings, [row.status for row in rows], masses, embeddings)

    def _observed(self, scale: Scale, entries: Sequence[FramedEntry]) -> Iterator[_Observation]:
        results = (self._settled(result, scale) for result in self.pipeline.run(entries, scale.retile))
        for batch in batched(results, self.runtime.photos_at_once, strict=False):
            measured = [result for result in batch if not result.problem]
            estimates = zip(*self._estimates(measured), strict=True) if measured else iter(())
            for result in batch:
                estimate = None if result.problem else next(estimates)
                yield _Observation(
                    result.photo, result.framing, result.problem or self._status(result), estimate
                )

    def _settled(self, result: Measured, scale: Scale) -> Measured:
        """With its final framing, and with one output for each request however many runs it took."""
        if not (result.photo and result.framing):
            return result
        framing = scale.settled(result.photo, result.framing)
        if result.problem:
            return replace(result, framing=framing)
        runs = scale.retile(self.record.members[0].preprocessing[0], result.photo, framing).runs
        return replace(
            result, framing=framing, outputs=[mean_of_runs(output, runs) for output in result.outputs]
        )

    def _status(self, result: Measured) -> str:
        assert result.photo and result.framing
        opacity = result.photo.opacity()
        if opacity and np.mean(np.asarray(opacity) == 0) > _MOST_TRANSPARENT:
            return f"{UNFAMILIAR}: part of the photo is transparent"  # the networks saw what lies beneath
        if doubt := self.corrections.familiar.doubt(embedding_of(result.outputs[-1])[:1], result.clarity):
            return doubt
        return (
            f"{ROUGH}: the scale is unknown, as {result.framing.doubt}" if _is_rough(result.framing) else OK
        )

    def _estimates(self, results: Sequence[Measured]) -> tuple[Masses, Array]:
        """Their masses, and their embeddings."""
        outputs = [np.stack(arrays) for arrays in zip(*(result.outputs for result in results), strict=True)]
        masses, is_rough = self.masses(outputs), np.array([_is_rough(result.framing) for result in results])
        if self.corrections.rough and is_rough.any():
            masses[is_rough] = self.reconcile(self.corrections.rough(outputs[-1][is_rough]))
        return masses, embedding_of(outputs[-1])

    def correct(self, observed: Observations, readings: Readings) -> Estimates:
        return self.corrections.apply(
            observed.masses, observed.embeddings, readings, observed.is_rough, self.reconcile
        )


def mean_of_runs(output: Array, runs: int) -> Array:
    """Ground that is larger than the model's frame takes several runs of the network."""
    return output.reshape(runs, -1, *output.shape[1:]).mean(0)


def _is_rough(framing: Framing | None) -> bool:
    return bool(framing and framing.kind == Kind.UNKNOWN)
