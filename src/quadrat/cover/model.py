"""A cover model: maps photos and mosaics, and goes to and from its folder."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from quadrat.cover.inference import rules
from quadrat.cover.inference.resume import finding_key, recall_finding, remember_finding
from quadrat.cover.inference.scale import factors_for, pixel_cm_of
from quadrat.cover.inference.stitch import Job, classify
from quadrat.cover.inference.tally import Tally
from quadrat.cover.methods.readout import Segmenter, request_for
from quadrat.cover.outputs.card import card_text, score_sheet
from quadrat.cover.outputs.maps import map_writer
from quadrat.cover.outputs.results import NO_DATA, Finding, by_picture, by_polygon
from quadrat.cover.recipe import FREE_SETTINGS
from quadrat.cover.record import ModelRecord
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.card import CardText, ScoreSheet
from quadrat.io.files import key_of
from quadrat.io.model_folder import StoredModel, Tensors, prefixed, under
from quadrat.io.polygons import Polygons, is_polygon_map, read_polygons
from quadrat.io.scene import Channels, Picture, is_mosaic, open_scene
from quadrat.learn.precision import settle_precision
from quadrat.messages import log, progress
from quadrat.run.familiar import Familiar
from quadrat.run.maps import map_paths
from quadrat.run.pipeline import Measured, Pipeline, read_ahead
from quadrat.run.rows import OK
from quadrat.run.sources import Entry
from quadrat.run.visits import column_of
from quadrat.task.model import Model, with_recipe_settings
from quadrat.task.options import PredictOptions
from quadrat.task.outcome import Outcome
from quadrat.version import __version__
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import finest
from quadrat.vision.graph import FeatureRequest, tensors_key
from quadrat.vision.tiling import Tiles

_MOST_CHANGED = 0.005  # the share of pixels that coarser arithmetic may give another class
_LONG_JOB = 100  # windows, from which a picture gets a progress bar of its own


@dataclass(kw_only=True, repr=False, eq=False)
class CoverModel(Model[ModelRecord]):
    task = "cover"
    record_class = ModelRecord

    weights: Tensors
    int8_ranges: Tensors
    familiar: Familiar | None = None

    def __post_init__(self) -> None:
        record = self.record
        resolution = math.sqrt(math.prod(record.resolution_cm)) if record.resolution_cm else None
        self.steps = rules.steps_of(
            rules.listed_rules(record.recipe.rules, record.labels), record.labels, resolution
        )

    def __repr__(self) -> str:
        return f"<cover model ({self.record.recipe.method}) of {', '.join(self.record.labels.names)}>"

    def request(self, logits: bool = False) -> FeatureRequest:
        record = self.record
        readout = Segmenter(record.recipe, len(record.labels.classes), self.weights, logits)
        precision = finest(record.precision, record.recipe.precision)
        return request_for(record.recipe, record.backbone, readout, precision, self.int8_ranges)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline([self.request()], self.runtime)

    @property
    def channels(self) -> Channels:
        return self.record.recipe.channels

    @property
    def backbones(self) -> list[BackboneSpec]:
        return [self.record.backbone] if self.record.backbone else []

    def _card_text(self) -> CardText:
        return card_text(self.record)

    @property
    def score_sheet(self) -> ScoreSheet:
        return score_sheet(self.record.validation)

    def infer(self, windows: Iterable[Tiles], cached: bool = False) -> Iterator[Measured]:
        """Votes are nearly as large as the picture, and so worth caching only to resume within a mosaic."""
        return self.pipeline.run_tiles(windows, cached)

    def maps(
        self, paths: Sequence[Path], stated_cm: Sequence[float | None], cached: bool = False
    ) -> Iterator[tuple[Job | str, Iterator[rules.Band]]]:
        """For each picture, its job and its cleaned bands of classes; or what is wrong with it, and none."""
        jobs = read_ahead(lambda pair: self._job(*pair), zip(paths, stated_cm, strict=True))
        for job, bands in progress(
            classify(jobs, partial(self.infer, cached=cached)), len(paths), "Predicting"
        ):
            if isinstance(job, str):
                yield job, bands
                continue
            with closing(job.scene):
                if (
                    job.scene.transform
                    and job.scene.photo
                    and not (job.scene.pixel_m and self.record.resolution_cm)
                ):
                    unknown = "the model's" if job.scene.pixel_m else "its"
                    log.warning(
                        "%s is taken to be at the right scale, as %s resolution is unknown.",
                        job.scene.photo.path,
                        unknown,
                    )
                yield job, self._cleaned(job, _shown(job, bands))

    def _job(self, path: Path, stated_cm: float | None) -> Job | str:
        recipe = self.record.recipe
        try:
            scene = open_scene(path, recipe.channels, self.record.channels)
        except PhotoError as error:
            return str(error)
        try:
            factors = factors_for(
                scene.size, pixel_cm_of(scene.pixel_m, stated_cm), self.record.resolution_cm, recipe
            )
        except PhotoError as error:
            scene.close()
            return str(error)
        return Job(scene, factors, recipe.size, recipe.overlap)

    def _cleaned(self, job: Job, bands: Iterator[rules.Band]) -> Iterator[rules.Band]:
        scene, metres = job.scene, self.record.recipe.neighbourhood_m
        side = self.record.photo_side / job.factors[0], self.record.photo_side / job.factors[1]
        if metres and scene.pixel_m:
            side = metres / scene.pixel_m[0], metres / scene.pixel_m[1]
        one_photo = isinstance(scene, Picture) and max(scene.size) <= 2 * max(side)
        classes = len(self.record.labels.classes)
        return rules.cleaned(
            bands, scene.size, classes, self.steps, None if one_photo else side, math.prod(job.factors)
        )

    def measure_entries(self, entries: list[Entry], options: PredictOptions) -> Outcome:
        maps, polygons, map_polygons = options.maps, options.polygons, options.map_polygons
        mosaics = [_is_mosaic(entry.path) for entry in entries]
        if map_polygons and not (maps and any(mosaics)):
            raise QuadratError("--map-polygons needs --maps and a GeoTIFF.")
        if polygons and not any(mosaics):
            raise QuadratError("--polygons needs a GeoTIFF to lay them on.")
        zones = read_polygons(polygons) if polygons else None
        suffixes = [".tif" if mosaic else ".png" for mosaic in mosaics]
        targets: Sequence[Path | None] = map_paths(entries, maps, suffixes) if maps else [None] * len(entries)
        for own in filter(None, targets) if map_polygons else ():
            if own.with_suffix(".gpkg").exists() and not is_polygon_map(own.with_suffix(".gpkg")):
                raise QuadratError(
                    f"A map would replace {own.with_suffix('.gpkg')}. Give --maps another folder."
                )
        stated = column_of(
            entries,
            lambda table: table.numbers("resolution_cm", "cm") if table.find("resolution_cm") else None,
        )
        files = [
            [] if own is None else [own, *[own.with_suffix(".gpkg")] * (map_polygons and mosaic)]
            for own, mosaic in zip(targets, mosaics, strict=True)
        ]
        sizes = [size if size and size > 0 else None for size in stated]
        findings = self._findings([entry.path for entry in entries], sizes, files, zones, any(mosaics))
        names = self.record.labels.names
        table = by_polygon(entries, findings, names, zones) if zones else by_picture(entries, findings, names)
        return Outcome(table, entries, [own.status for own in findings])

    def _findings(
        self,
        paths: list[Path],
        sizes: list[float | None],
        files: list[list[Path]],
        zones: Polygons | None,
        has_mosaics: bool,
    ) -> list[Finding]:
        """`files` are those to write for each: none, its map, or that and its polygons."""
        own = key_of(
            __version__,
            self.pipeline.passes[0].cache_key,
            self.record.model_dump(mode="json", exclude={"data", "validation"}),
            self.familiar and tensors_key(self.familiar.tensors()),
            zones and zones.key,
        )

        def look_up(place: int) -> tuple[str | None, Finding | None]:
            key = finding_key(paths[place], own, sizes[place]) if self.runtime.cache else None
            return key, recall_finding(key, paths[place], files[place]) if key else None

        saved = list(progress(read_ahead(look_up, range(len(paths))), len(paths), "Reading photos"))
        findings = {place: finding for place, (_, finding) in enumerate(saved) if finding}
        left = [place for place in range(len(paths)) if place not in findings]
        pictures = self.maps([paths[place] for place in left], [sizes[place] for place in left], has_mosaics)
        for (job, bands), place in zip(pictures, left, strict=True):
            findings[place] = self._finding(job, bands, files[place], zones)
            if key := saved[place][0]:
                remember_finding(key, findings[place], files[place])
        return [findings[place] for place in range(len(paths))]

    def _finding(
        self, job: Job | str, bands: Iterator[rules.Band], files: list[Path], zones: Polygons | None
    ) -> Finding:
        if isinstance(job, str):
            return Finding(None, job)
        scene, legend, target = job.scene, self.record.labels, files[0] if files else None
        if zones and not scene.crs:
            return Finding(scene.photo, "not georeferenced, so the polygons cannot be laid on it")
        tally = Tally(scene, len(legend.classes), zones)
        try:
            with map_writer(target, scene, legend, len(files) > 1) as write:
                for top, rows in bands:
                    tally.add(top, rows)
                    write(top, rows)
        except PhotoError as error:
            return Finding(scene.photo, str(error))
        if not tally.whole.any():
            return Finding(scene.photo, NO_DATA)
        looks, clarity = (
            np.concatenate(own) for own in zip(*((w.outputs[0], w.clarity) for w in job.sample), strict=True)
        )
        status = (self.familiar and self.familiar.doubt(looks, clarity)) or OK
        inside = {number: (areas, tally.polygon_area(number)) for number, areas in tally.inside.items()}
        return Finding(
            scene.photo,
            status,
            tally.whole,
            bool(scene.pixel_m),
            target.as_posix() if target else None,
            inside,
        )

    def at_fastest_precision(self, windows: Sequence[Tiles]) -> Self:
        """The model, allowed the fastest arithmetic that keeps its classes on these windows."""
        # Only a backbone has layers to run in integers.
        wanted = finest(self.record.recipe.precision, "int8" if self.record.backbone else "bf16")
        request = replace(self.request(), precision=wanted)
        precision, all_ranges = settle_precision(
            [request],
            lambda outputs: outputs[0][0].astype(np.float64),
            np.array(_MOST_CHANGED),
            windows,
            replace(self.runtime, cache=False),
            {},
            agrees=lambda gaps, most: bool(np.mean(gaps != 0) <= most),
        )
        record = self.record.model_copy(update={"precision": precision})
        return replace(self, record=record, int8_ranges=all_ranges.get(request.graph.key, {}))

    def _record_with(self, settings: Mapping[str, Any]) -> ModelRecord:
        return with_recipe_settings(self.record, self.record.recipe, settings, FREE_SETTINGS)

    def _tensors(self) -> Tensors:
        tensors = prefixed("network", self.weights) | prefixed("calibration", self.int8_ranges)
        return tensors | (self.familiar.tensors() if self.familiar else {})

    @classmethod
    def _from_tensors(cls, record: ModelRecord, stored: StoredModel) -> dict[str, Any]:
        return {
            "weights": under("network", stored.tensors),
            "int8_ranges": under("calibration", stored.tensors),
            "familiar": Familiar.of(stored.tensors),
        }


def _is_mosaic(path: Path) -> bool:
    with suppress(PhotoError):  # its row will say so
        return is_mosaic(path)
    return False


def _shown(job: Job, bands: Iterator[rules.Band]) -> Iterator[rules.Band]:
    if len(job.tops) * len(job.lefts) < _LONG_JOB or not job.scene.photo:
        return bands
    return progress(bands, len(job.tops), job.scene.photo.path.name, "band")
