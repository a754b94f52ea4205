"""Cover's part of `predict`: from photos and options to rows."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from quadrat.cover.data.points import spots_of
from quadrat.cover.inference.finding import Finding
from quadrat.cover.inference.mapper import Mapper
from quadrat.cover.inference.subject import subjects_of
from quadrat.cover.inference.survey import Request, Survey
from quadrat.cover.outputs.results import picture_rows, polygon_rows, results_table
from quadrat.cover.outputs.visits import Visits
from quadrat.cover.points.corrected_rows import Correction, with_doubt_as_note
from quadrat.cover.points.point import Point
from quadrat.cover.points.random_sample import read_random_points
from quadrat.cover.trial.flights import dated
from quadrat.cover.trial.indices import chosen_indices
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.geo.polygons import read_polygons
from quadrat.io.scene import is_mosaic
from quadrat.io.tables.roles import check_table_options
from quadrat.io.tables.table import read_table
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

    requests = list(map(Request, subjects, files, map(spots_of, points), strict=False))
    findings = Survey(mapper, familiar, polygons, model_key, indices).findings(requests, any(mosaics))
    entries, findings = [subject.entry for subject in subjects], list(map(with_doubt_as_note, findings))
    _log_notes(entries, findings)

    names = mapper.record.labels.names
    pictures = picture_rows(entries, findings)
    rows = polygon_rows(entries, findings, polygons) if polygons else pictures
    correction = Correction(pictures, rows, points, names) if any(points) else None
    table = results_table(rows, names, polygons, correction.of_each_row() if correction else None)
    arranged = None
    if options.format:
        arranged = Visits(read_table(table), correction.pooled if correction else None).table(options.format)
    return Outcome(table, entries, [finding.status for finding in findings], arranged=arranged)


def _log_notes(entries: Sequence[Entry], findings: Sequence[Finding]) -> None:
    noted = defaultdict(list)
    for entry, finding in zip(entries, findings, strict=True):
        for note in finding.notes:
            noted[note].append(entry.name)
    for note, names in noted.items():
        log.warning("%s: %s.", names[0] if len(names) == 1 else count(len(names), "picture"), note)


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
