"""Cover's part of `predict`: from photos and options to rows."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from quadrat.cover.data.points import spots_of
from quadrat.cover.inference.mapper import Mapper
from quadrat.cover.inference.subject import subjects_of
from quadrat.cover.inference.survey import Order, Survey
from quadrat.cover.outputs.results import Row, picture_rows, polygon_rows, results_table
from quadrat.cover.outputs.visits import Visits
from quadrat.cover.points.correction import Corrector, Estimate, Sample
from quadrat.cover.points.point import Point
from quadrat.cover.points.random_sample import read_random_points, sample_of
from quadrat.cover.trial.flights import dated
from quadrat.cover.trial.indices import chosen_indices
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.polygons import read_polygons
from quadrat.io.roles import check_table_options
from quadrat.io.scene import is_mosaic
from quadrat.io.table import read_table
from quadrat.messages import count, log
from quadrat.run.familiar import Familiar
from quadrat.run.maps import map_paths
from quadrat.run.sources import Entry
from quadrat.task.options import PredictOptions
from quadrat.task.outcome import Outcome


def predict(
    entries: Sequence[Entry],
    options: PredictOptions,
    mapper: Mapper,
    familiar: Familiar | None,
    model_key: str | None,
) -> Outcome:
    mosaics = [_is_mosaic(entry.path) for entry in entries]
    if options.map_polygons and not any(mosaics):
        raise QuadratError("--map-polygons needs --maps and a GeoTIFF.")
    if options.polygons and not any(mosaics):
        raise QuadratError("--polygons needs a GeoTIFF to lay them on.")
    polygons = read_polygons(options.polygons) if options.polygons else None
    indices = chosen_indices(options.indices)
    if polygons:
        entries = dated(entries)
    subjects, files = subjects_of(entries, options), _map_files(entries, mosaics, options)
    points: list[list[Point]] = [[] for _ in entries]
    if options.points is not None:
        points = read_random_points(options.points, entries, mapper.record)
    check_table_options()

    orders = list(map(Order, subjects, files, map(spots_of, points)))
    findings = Survey(mapper, familiar, polygons, model_key, indices).findings(orders, any(mosaics))
    entries = [subject.entry for subject in subjects]
    for entry, finding in zip(entries, findings, strict=True):
        for note in finding.notes:
            log.warning("%s: %s.", entry.name, note)

    names = mapper.record.labels.names
    pictures = picture_rows(entries, findings)
    rows = polygon_rows(entries, findings, polygons) if polygons else pictures
    correction = _Correction(pictures, rows, points, names) if any(points) else None
    table = results_table(rows, names, polygons, correction and correction.of_each_row())
    arranged = None
    if options.format:
        arranged = Visits(read_table(table), correction and correction.pooled).table(options.format)
    return Outcome(table, entries, [finding.status for finding in findings], arranged=arranged)


def _is_mosaic(path: Path) -> bool:
    with suppress(PhotoError):  # its row will say so
        return is_mosaic(path)
    return False


def _map_files(
    entries: Sequence[Entry], mosaics: Sequence[bool], options: PredictOptions
) -> list[list[Path]]:
    """For each entry: nothing, its map, or that and its polygons."""
    if not options.maps:
        return [[] for _ in entries]
    paths = map_paths(
        entries,
        options.maps,
        [".tif" if mosaic else ".png" for mosaic in mosaics],
        overwrite=options.overwrite,
        inputs=[options.polygons, options.points],
        as_polygons=options.map_polygons,
    )
    return [
        [path, path.with_suffix(".gpkg")] if options.map_polygons and mosaic else [path]
        for path, mosaic in zip(paths, mosaics, strict=True)
    ]


class _Correction:
    """The rows' shares, as the random points of their pictures correct them."""

    def __init__(
        self,
        pictures: Sequence[Row],
        rows: Sequence[Row],
        points: Sequence[Sequence[Point]],
        names: list[str],
    ) -> None:
        def samples(rows: Sequence[Row]) -> dict[int, Sample]:
            return {
                place: sample_of(row.patch, points[row.picture], names, by_area=row.finding.in_m2)
                for place, row in enumerate(rows)
                if row.patch
            }

        # Polygons may overlap, and no point must be counted twice.
        by_picture, self._samples = samples(pictures), samples(rows)
        self._corrector, self._rows = Corrector(list(by_picture.values()), len(names)), len(rows)
        if off_map := sum(map(len, points)) - sum(len(sample.labels) for sample in by_picture.values()):
            log.warning("Left out: %s outside the frame, or where there is no map.", count(off_map, "point"))
        if unchecked := sum(not len(sample.labels) for sample in self._samples.values()):
            log.warning("With no point, and so not corrected: %s.", count(unchecked, "row"))

    def of_each_row(self) -> list[Estimate | None]:
        return [self.pooled([place]) if place in self._samples else None for place in range(self._rows)]

    def pooled(self, places: Sequence[int]) -> Estimate:
        return self._corrector.estimate([self._samples[place] for place in places])
