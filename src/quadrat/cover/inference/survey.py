"""One run over many pictures: each is mapped, tallied and written, unless an earlier run did that."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.inference.canvas import Spots
from quadrat.cover.inference.finding import (
    NO_DATA,
    Finding,
    Patch,
    finding_key,
    recall_finding,
    remember_finding,
)
from quadrat.cover.inference.mapper import Mapped, Mapper
from quadrat.cover.inference.subject import Subject
from quadrat.cover.inference.tally import Tally
from quadrat.cover.inference.trust import doubt
from quadrat.cover.outputs.maps import map_writer
from quadrat.cover.trial.indices import IndexReader
from quadrat.errors import PhotoError
from quadrat.io.files import key_of
from quadrat.io.geo.polygons import Polygons
from quadrat.io.scene import Scene
from quadrat.messages import progress
from quadrat.run.familiar import Familiar
from quadrat.run.maps import remove_map
from quadrat.run.rows import OK
from quadrat.run.threads import read_ahead
from quadrat.run.workers import share_out
from quadrat.version import __version__


@dataclass(frozen=True)
class Request:
    """What is wanted of one picture."""

    subject: Subject
    files: Sequence[Path] = ()  # to write: none, its map, or that and its polygons
    spots: Spots = field(default_factory=lambda: np.empty((0, 2), np.int64))  # where to read the map
    key: str | None = None  # of its finding, in the cache

    @property
    def path(self) -> Path:
        return self.subject.path


@dataclass(frozen=True)
class Survey:
    mapper: Mapper
    familiar: Familiar | None
    polygons: Polygons | None
    model_key: str | None  # changes with the model's answers; None where nothing is to be saved
    indices: Sequence[str] = ()

    def findings(self, requests: Sequence[Request], has_mosaics: bool = False) -> list[Finding]:
        def each[T](
            work: Callable[[Sequence[Request]], Iterator[T]], some: Sequence[Request], label: str
        ) -> list[T]:
            # A mosaic's windows are many enough to keep the engine busy.
            done = work(some) if has_mosaics else share_out(work, some, self.mapper.framer.runtime)
            return list(progress(done, len(some), label))

        saved: list[tuple[Request, Finding | None]] = [(request, None) for request in requests]
        if self.model_key:
            saved = each(self._looked_up, requests, "Reading photos")
        left = [request for request, finding in saved if not finding]
        found = iter(each(partial(self._mapped, has_mosaics), left, "Predicting"))
        return [finding or next(found) for _, finding in saved]

    def _looked_up(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Finding | None]]:
        """Each request with its key, and with what an earlier run found."""
        settings = key_of(__version__, self.model_key, self.polygons and self.polygons.key, self.indices)

        def look_up(request: Request) -> tuple[Request, Finding | None]:
            key = finding_key(request.path, settings, request.subject.stated, request.spots.tolist())
            return replace(request, key=key), recall_finding(
                key, request.path, request.files
            ) if key else None

        return read_ahead(look_up, requests)

    def _mapped(self, has_mosaics: bool, requests: Sequence[Request]) -> Iterator[Finding]:
        maps = self.mapper.each_map([request.subject for request in requests], cached=has_mosaics)
        for mapped, request in zip(maps, requests, strict=True):
            finding = self._finding(mapped, request)
            if request.files and finding.whole is None:
                remove_map(request.files[0], request.path)
            if request.key:
                remember_finding(request.key, finding, request.files)
            yield finding

    def _finding(self, mapped: Mapped, request: Request) -> Finding:
        job = mapped.job
        if isinstance(job, str):
            return Finding(job)
        scene = job.scene
        failed = Finding(NO_DATA, scene.photo, mapped.subject.framing)
        if self.polygons and not scene.crs:
            return replace(failed, status="not georeferenced, so the polygons cannot be laid on it")
        indices = IndexReader(scene, self.indices, self.mapper.record.labels.names) if self.indices else None
        try:
            whole, polygons = self._measured(mapped, scene, request, indices)
        except PhotoError as error:
            return replace(failed, status=str(error))
        if not any(whole.areas):
            return failed
        return replace(
            failed,
            status=doubt(job, self.familiar) or OK,
            whole=whole,
            polygons=polygons,
            in_m2=bool(scene.pixel_m),
            map=request.files[0].as_posix() if request.files else None,
            notes=self._notes(mapped.subject, scene) + (indices.notes if indices else []),
        )

    def _measured(
        self, mapped: Mapped, scene: Scene, request: Request, indices: IndexReader | None
    ) -> tuple[Patch, dict[int, Patch]]:
        legend, outline = self.mapper.record.labels, mapped.subject.outline
        tally = Tally(scene, len(legend.classes), self.polygons, indices)
        xs, ys = request.spots.T
        at_spots, kept = np.full(len(xs), IGNORE), []
        target = request.files[0] if request.files else None
        with map_writer(target, scene, legend, len(request.files) > 1) as write:
            for top, rows in mapped.strips:
                tally.add(top, rows)
                write(top, rows)
                here = (ys >= top) & (ys < top + len(rows))
                at_spots[here] = rows[ys[here] - top, xs[here]]
                if outline:
                    kept.append(rows)
        areas = tally.whole
        if outline:  # seen from straight above, as the near side of a slanted frame has more pixels
            from_above = outline.straightened_mask(np.concatenate(kept))
            areas = np.bincount(from_above.ravel(), minlength=256)[: len(areas)].astype(float)
        points = {number: found for number, found in enumerate(at_spots.tolist()) if found != IGNORE}
        inside = self._points_by_polygon(scene, request.spots, points)
        polygons = {
            number: Patch(
                part.tolist(), tally.polygon_area(number), inside.get(number, {}), tally.index_means(number)
            )
            for number, part in tally.inside.items()
        }
        return Patch(areas.tolist(), points=points, indices=tally.index_means()), polygons

    def _points_by_polygon(
        self, scene: Scene, spots: Spots, points: Mapping[int, int]
    ) -> dict[int, dict[int, int]]:
        inside: dict[int, dict[int, int]] = {}
        if self.polygons and points:
            import shapely

            shapes = self.polygons.in_pixels(scene.crs, scene.transform)
            for point, polygon in shapes.sindex.query(shapely.points(spots + 0.5), "within").T.tolist():
                if point in points:
                    inside.setdefault(polygon, {})[point] = points[point]
        return inside

    def _notes(self, subject: Subject, scene: Scene) -> list[str]:
        learned, notes = self.mapper.record.resolution_cm, list(scene.notes)
        has_scale = bool(subject.header(scene).pixel_cm)
        # A model that learned many scales is made for photos of any.
        needs_scale = scene.transform or (learned and min(learned) == max(learned))
        if needs_scale and not (has_scale and learned):
            unknown = "the model's" if has_scale else "its"
            notes.append(f"taken to be at the right scale, as {unknown} resolution is unknown")
        if learned and subject.framing and subject.framing.doubt:
            notes.append(subject.framing.doubt)
        return notes
