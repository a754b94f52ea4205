"""A biomass model: predicts photos, and goes to and from its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL.Image import Image

from quadrat.biomass.corrections.field import Estimates, Field
from quadrat.biomass.data.columns import is_cut_weight
from quadrat.biomass.data.masses import table_frame
from quadrat.biomass.data.meters import find_height, height_columns, read_meters
from quadrat.biomass.data.targets import Masses, Reconcile
from quadrat.biomass.data.units import UNIT_LABELS, Frame, given_frame
from quadrat.biomass.frames import for_frame, outlined, shape_doubt
from quadrat.biomass.methods.linear import Array, LinearMember
from quadrat.biomass.methods.member import Member, MemberRecord, averaged, looks_of
from quadrat.biomass.methods.networks.member import NetworkMember
from quadrat.biomass.outputs.card import card_text, model_sheet
from quadrat.biomass.outputs.maps import draw_map
from quadrat.biomass.outputs.results import result_columns
from quadrat.biomass.outputs.submission import check_submittable, to_submission
from quadrat.biomass.outputs.summary import in_paddocks, summarise
from quadrat.biomass.record import ModelRecord
from quadrat.biomass.validation import OutOfFold
from quadrat.errors import QuadratError
from quadrat.io.card import CardText, ScoreSheet
from quadrat.io.files import key_of
from quadrat.io.model_folder import (
    StoredModel,
    Tensors,
    prefixed,
    under,
)
from quadrat.io.photo import Photo
from quadrat.io.polygons import read_polygons
from quadrat.io.recipes import changed
from quadrat.io.table import read_table
from quadrat.messages import log, progress
from quadrat.run.maps import draw_maps, map_paths
from quadrat.run.pipeline import Pipeline
from quadrat.run.rows import OK, OUTSIDE_RANGE, UNFAMILIAR, result_table
from quadrat.run.sources import Entry
from quadrat.run.visits import read_visits
from quadrat.task.model import Model
from quadrat.task.options import PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.version import __version__
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import finest
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, PatchTokens, PooledTaps, tensors_key
from quadrat.vision.tiling import Tiling


@dataclass(frozen=True)
class Seen:
    """What the networks made of some photos. Arrays have a row for each, of NaN if it failed."""

    photos: list[Photo | None]
    statuses: list[str]
    masses: Masses
    looks: Array


@dataclass(kw_only=True, repr=False, eq=False)
class BiomassModel(Model[ModelRecord]):
    task = "biomass"
    record_class = ModelRecord

    tensors: list[Tensors]  # of each member
    field: Field | None = None  # without it, bare estimates

    def __post_init__(self) -> None:
        self.members = [self._member(*pair) for pair in zip(self.record.members, self.tensors, strict=True)]
        self._pipelines: dict[str, Pipeline] = {}

    def __repr__(self) -> str:
        methods = ", ".join(member.recipe.method for member in self.record.members)
        return f"<biomass model ({methods}) of {', '.join(self.record.labels.names)}>"

    def _member(self, record: MemberRecord, tensors: Tensors) -> Member:
        kind = NetworkMember if record.recipe.method == "network" else LinearMember
        return kind(record, record.labels or self.record.labels, tensors)

    @property
    def pipeline(self) -> Pipeline:
        """Of the members alone."""
        return Pipeline([reading for member in self.members for reading in member.readings()], self.runtime)

    @property
    def usual_frame(self) -> Frame | None:
        calibration = self.record.calibration
        return (calibration and calibration.frame_cm) or self.record.units.frame_cm

    @property
    def reconcile(self) -> Reconcile:
        return self.record.members[self.record.looking_member].recipe.reconcile

    @property
    def held_out(self) -> OutOfFold | None:
        """`out_of_fold` as arrays."""
        if self.out_of_fold is None:
            return None
        return OutOfFold.from_table(self.out_of_fold, self.record.labels, self.record.units)

    @property
    def backbones(self) -> list[BackboneSpec]:
        return [member.backbone for member in self.record.members]

    def _card_text(self) -> CardText:
        return card_text(self.record)

    @property
    def score_sheet(self) -> ScoreSheet:
        return model_sheet(self.record)

    def masses(self, outputs: Outputs) -> Masses:
        """One photo's masses from the members' outputs."""
        return averaged(self.members, self.record.labels, outputs)

    def _embedding_request(self, frame: Frame | None) -> FeatureRequest:
        return for_frame(
            self.members[self.record.looking_member].embedding_request(), frame, self.record.units.frame_cm
        )

    def look_at(self, entries: Sequence[Entry], frame: Frame | None, label: str = "Predicting") -> Seen:
        readings = [
            for_frame(own, frame, self.record.units.frame_cm) for m in self.members for own in m.readings()
        ]
        readings += [self._embedding_request(frame)] if self.field else []
        if repr(frame) not in self._pipelines:
            self._pipelines[repr(frame)] = Pipeline(readings, self.runtime)
        tiling, width = cast(Tiling, readings[0].tiling), len(self.field.looks.centre) if self.field else 0
        channels = self.field.familiar.known.shape[1] if self.field else 1
        shapes = (len(entries), len(self.record.labels.names)), (len(entries), width // channels, channels)
        seen = Seen([], [], np.full(shapes[0], np.nan), np.full(shapes[1], np.nan, np.float32))
        for row, result in enumerate(
            progress(self._pipelines[repr(frame)].run(entries), len(entries), label)
        ):
            status = result.problem
            if result.photo and not status:
                outputs = [
                    own.reshape(tiling.runs, -1, *own.shape[1:]).mean(axis=0) for own in result.outputs
                ]
                seen.masses[row] = self.masses(outputs)
                if self.field:
                    seen.looks[row] = looks_of(outputs[-1])
                    status = self.field.familiar.doubt(seen.looks[row, :1], result.clarity)
                status = status or shape_doubt(result.photo, tiling.shape, frame)
            seen.photos.append(result.photo)
            seen.statuses.append(status or OK)
        return seen

    def read_meters(self, entries: Sequence[Entry]) -> tuple[Array, Array]:
        """The readings that the model learned, and the heights that its calibration did."""
        record, own = self.record, self.record.calibration and self.record.calibration.height_column
        usable = [*record.height_columns, *([own] if own else [])]
        for table in {id(entry.listing): entry.listing for entry in entries if entry.listing}.values():
            if (columns := height_columns(table)) and not find_height(table, usable):
                takes = f"takes only {' or '.join(usable)}" if usable else "learned no height"
                log.warning(
                    "'%s' is not used: the model %s. Cuts with that column can teach it.",
                    table.headers[columns[0]],
                    takes,
                )
        knows_ndvi = any("ndvi" in score.readings for score in record.meters)
        return read_meters(entries, record.height_columns, knows_ndvi), read_meters(
            entries, usable[len(record.height_columns) :], False
        )[:, 0]

    def estimates(self, seen: Seen, readings: Array, own_heights: Array) -> Estimates:
        if not self.field:
            unknown = np.full_like(seen.masses, np.nan)
            return Estimates(seen.masses, unknown, unknown, unknown[:, 0], [""] * len(unknown), seen.masses)
        failed = np.isnan(seen.masses[:, -1])
        readings, own_heights = (
            np.where(failed[:, None], np.nan, readings),
            np.where(failed, np.nan, own_heights),
        )
        return self.field.estimate(
            seen.masses, seen.looks, readings, own_heights, self.record.labels, self.reconcile
        )

    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        format, maps, frame, polygons = options.format, options.maps, options.frame, options.polygons
        record, frame_cm = self.record, self._frame(entries, frame)
        if format == "submission":
            check_submittable(record, [entry.name for entry in entries])
        targets = map_paths(entries, maps, [".jpg"] * len(entries)) if maps else []
        paddocks = read_polygons(polygons) if polygons else None
        visits = read_visits(entries) if paddocks or options.report or format == "paddocks" else []
        entries, readings = outlined(entries, frame_cm), self.read_meters(entries)

        seen = self.look_at(entries, frame_cm)
        withheld = [
            own.startswith(UNFAMILIAR) and not options.keep_unfamiliar and format != "submission"
            for own in seen.statuses
        ]
        seen.masses[withheld] = np.nan
        numbers = result_columns(self.estimates(seen, *readings), record, frame_cm)
        totals = numbers[f"total_{record.units.reported}"].tolist()
        statuses = [
            self._range_doubt(total, read) if own == OK else own
            for own, total, read in zip(seen.statuses, totals, readings[0], strict=True)
        ]
        if targets:
            self._write_maps(entries, seen, frame_cm, totals, targets)
        if paddocks:
            positions = [
                visit.completed(photo).position for visit, photo in zip(visits, seen.photos, strict=True)
            ]
            entries = in_paddocks(entries, positions, paddocks)
        table = result_table(entries, seen.photos, statuses, numbers, is_cut_weight)
        arranged = (
            (to_submission(table) if format == "submission" else summarise(read_table(table)))
            if format
            else None
        )
        return Outcome(table, entries, statuses, sum(withheld), arranged)

    def _frame(self, entries: Sequence[Entry], given: str | None) -> Frame | None:
        frame = given_frame(given)
        for table in {id(entry.listing): entry.listing for entry in entries if entry.listing}.values():
            frame = table_frame(table, frame)
            table.check()
        if given and not self.record.units.frame_cm:
            raise QuadratError(
                "The model does not know its own frame's size, so it cannot measure another. "
                "Train it with --frame."
            )
        return (frame or self.usual_frame) if self.record.units.frame_cm else None

    def _range_doubt(self, total: float, readings: Array) -> str:
        (low, high), unit = self.record.data.total_range, UNIT_LABELS[self.record.units.reported]
        doubt = self.field.reading_doubt(readings) if self.field else None
        if not doubt and not low <= total <= high:
            doubt = f"the model learned from {low:.0f} to {high:.0f} {unit}"
        return f"{OUTSIDE_RANGE}: {doubt}" if doubt else OK

    def _write_maps(
        self, entries: list[Entry], seen: Seen, frame: Frame | None, totals: list[float], targets: list[Path]
    ) -> None:
        looking, unit = self._embedding_request(frame), UNIT_LABELS[self.record.units.reported]
        assert self.field and isinstance(looking.readout, PooledTaps)
        reading = replace(
            looking,
            readout=PatchTokens(looking.readout.blocks),
            precision=finest(looking.precision, "bf16"),
            int8_ranges=None,
        )
        where, tiling = self.field.where, cast(Tiling, reading.tiling)
        if (name := f"maps of {frame}") not in self._pipelines:  # tokens are too large to cache
            self._pipelines[name] = Pipeline([reading], replace(self.runtime, cache=False))
        pipeline = self._pipelines[name]
        own = key_of(__version__, pipeline.passes[0].cache_key, tensors_key(vars(where)), unit)
        keys = {
            place: key_of(own, photo.key, total)
            for place, (photo, total) in enumerate(zip(seen.photos, totals, strict=True))
            if photo and not np.isnan(total)
        }

        def draw(place: int, photo: Photo, outputs: Outputs) -> Image:
            return draw_map(photo, outputs[0], where, tiling, totals[place], unit)

        draw_maps(entries, targets, keys, pipeline.run, draw, self.runtime.cache)

    def _record_with(self, settings: Mapping[str, Any]) -> ModelRecord:
        changed(self.record.members[0].recipe, settings, allowed=())
        return self.record

    def _tensors(self) -> Tensors:
        tensors = self.field.tensors() if self.field else {}
        for number, member in enumerate(self.tensors):
            tensors |= prefixed(str(number), member)
        return tensors

    @classmethod
    def _from_tensors(cls, record: ModelRecord, stored: StoredModel) -> dict[str, Any]:
        tensors = [under(str(number), stored.tensors) for number in range(len(record.members))]
        if not (field := Field.of(stored.tensors)) or not all(tensors):
            raise QuadratError(f"{stored.folder} is damaged: some of its weights are missing.")
        stored.check_labels(len(record.labels.names), len(field.band.offset))
        return {"tensors": tensors, "field": field}
