"""Keeping the library's labelling session in step with the project's points."""

import base64
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from quadrat.app.jobs import Job
from quadrat.app.measuring import ready_model
from quadrat.app.pictures import Box, coloured
from quadrat.app.snapshot import Snapshot
from quadrat.app.teaching import base_of
from quadrat.app.wording import PageError
from quadrat.app.workbench import Workbench
from quadrat.app.workflows import WORKFLOWS
from quadrat.app.workflows.cover import clicked_points, open_session
from quadrat.app.workflows.orders import Order
from quadrat.cover.model import CoverModel
from quadrat.cover.points.session import LabellingSession

COVER = WORKFLOWS["cover"]


class NotPrepared(Exception):
    """The slow part, `Labelling.prepare`, has to run first."""


class Labelling:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._lock = threading.RLock()
        self._session: LabellingSession | None = None
        self._basis: object = None  # what the session was opened on
        self._prepared: set[tuple[int, Box | None]] = set()

    def prepare(self, photo: int, box: Box | None, job: Job) -> None:
        snapshot = self._bench.snapshot(COVER)
        basis = self._basis_of(snapshot, photo)
        if basis != self._basis:
            start = ready_model(self._bench, snapshot, job, basis[0]) if basis[0] else None
            assert start is None or isinstance(start, CoverModel)
            orders = _session_orders(snapshot, photo)
            with self._lock, snapshot.page_errors([order.photo for order in orders]):
                self.close()
                self._session = open_session(orders, start, self._bench.hardware)
                self._basis, self._prepared = basis, set()
        item = snapshot.item(photo)
        with self._synchronised(snapshot) as session:
            session.prepare(item.photo.path, box)
            session.draw(item.photo.path, box)  # which reads the other photos that have points
            self._prepared.add((photo, box))

    def sketch(self, photo: int, box: Box | None) -> dict[str, Any]:
        snapshot = self._ready(photo, box)
        item = snapshot.item(photo)
        with self._synchronised(snapshot) as session:
            drawn, names = session.draw(item.photo.path, box), session.legend.names
        colours = {known.name: known.colour for known in snapshot.contents.classes.values()}
        picture = coloured(
            drawn.classes, {place: colours[name] for place, name in enumerate(names) if name in colours}
        )
        return {"url": f"data:image/png;base64,{base64.b64encode(picture).decode()}", "box": list(drawn.box)}

    def next_point(self, photo: int, box: Box | None) -> dict[str, Any]:
        snapshot = self._ready(photo, box)
        item = snapshot.item(photo)
        with self._synchronised(snapshot) as session:
            for point in session.most_useful(1, item.photo.path, box):
                return {"x": point.x, "y": point.y, "label": point.label}
        raise PageError("There is no more to label here.")

    def add_random_points(self, photo: int, count: int) -> None:
        snapshot = self._bench.snapshot(COVER)
        item = snapshot.item(photo)
        with (
            snapshot.page_errors([item.photo]),
            closing(open_session([item.order], None, self._bench.hardware)) as session,
        ):
            points = session.random_points(count)
        self._bench.project.points.add_random(photo, [(point.x, point.y) for point in points])

    def close(self) -> None:
        """Let go of the session, and so of the mosaics that it has open."""
        with self._lock:
            if self._session:
                self._session.close()
            self._session = self._basis = None

    def _basis_of(self, snapshot: Snapshot, photo: int) -> tuple[str, list[object]]:
        start = base_of(self._bench, snapshot) if snapshot.training_set.needs_base else ""
        return start, [
            (order.photo.id, order.columns, order.options) for order in _session_orders(snapshot, photo)
        ]

    def _ready(self, photo: int, box: Box | None) -> Snapshot:
        snapshot = self._bench.snapshot(COVER)
        if self._basis_of(snapshot, photo) != self._basis or (photo, box) not in self._prepared:
            raise NotPrepared
        return snapshot

    @contextmanager
    def _synchronised(self, snapshot: Snapshot) -> Iterator[LabellingSession]:
        """The session, with the project's points and no others."""
        with self._lock, snapshot.page_errors():
            session = self._session
            if not session:
                raise NotPrepared
            wanted, held = clicked_points(snapshot.training_set.orders), set(session.points)
            session.remove(*held.difference(wanted))
            session.add(*(point for point in wanted if point not in held))
            yield session


def _session_orders(snapshot: Snapshot, photo: int) -> list[Order]:
    """Every photo, so that stepping through them keeps the session, but only the mosaics that take part."""
    in_use = {photo, *(order.photo.id for order in snapshot.training_set.orders)}
    return [
        item.order for item in snapshot.items.values() if not item.photo.is_mosaic or item.photo.id in in_use
    ]
