"""Result rows, as the random points of their pictures correct them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quadrat.cover.inference.finding import Finding
from quadrat.cover.outputs.results import Row
from quadrat.cover.points.correction import Corrector, Estimate, Sample
from quadrat.cover.points.point import Point
from quadrat.messages import count, log
from quadrat.run.rows import OK, UNFAMILIAR


def with_doubt_as_note(finding: Finding) -> Finding:
    """A corrected share is right however poor the map, so doubt of the map is only a note."""
    if not (finding.status.startswith(UNFAMILIAR) and finding.whole and finding.whole.points):
        return finding
    return replace(finding, status=OK, notes=[*finding.notes, f"the map is {finding.status}"])


class Correction:
    """`pictures` are a row for each picture, and `rows` those again or the polygons' rows."""

    def __init__(
        self,
        pictures: Sequence[Row],
        rows: Sequence[Row],
        points: Sequence[Sequence[Point]],
        names: list[str],
    ) -> None:
        # Polygons may overlap, and the corrector must not count a point twice.
        by_picture, self._samples = _samples(pictures, points, names), _samples(rows, points, names)
        self._corrector, self._rows = Corrector(list(by_picture.values()), len(names)), len(rows)
        if off_map := sum(map(len, points)) - sum(len(sample.labels) for sample in by_picture.values()):
            log.warning("Left out: %s outside the frame, or where there is no map.", count(off_map, "point"))
        if unchecked := sum(not len(sample.labels) for sample in self._samples.values()):
            log.warning("With no point, and so not corrected: %s.", count(unchecked, "row"))

    def of_each_row(self) -> list[Estimate | None]:
        return [self.pooled([place]) if place in self._samples else None for place in range(self._rows)]

    def pooled(self, places: Sequence[int]) -> Estimate:
        return self._corrector.estimate([self._samples[place] for place in places])


def _samples(rows: Sequence[Row], points: Sequence[Sequence[Point]], names: list[str]) -> dict[int, Sample]:
    """By place, for the rows that have numbers."""
    samples = {}
    for place, row in enumerate(rows):
        if row.patch:
            areas, labels = (
                np.array(row.patch.areas),
                [points[row.picture][n].label for n in row.patch.points],
            )
            samples[place] = Sample(
                shares=areas / areas.sum(),
                mapped=np.array(list(row.patch.points.values()), np.int64),
                labels=np.array([names.index(label) for label in labels], np.int64),
                weight=float(areas.sum()) if row.finding.in_m2 else 1.0,
            )
    return samples
