"""An open project, with its models and its jobs."""

import secrets
import threading
from pathlib import Path
from typing import Any

from quadrat.app.catalogue import Catalogue
from quadrat.app.jobs import JobQueue
from quadrat.app.project.folder import Project
from quadrat.app.snapshot import Snapshot, model_setting
from quadrat.app.wording import PageError
from quadrat.app.workflows.base import Workflow


class Workbench:
    def __init__(self, project: Project, models: Path | None = None, **hardware: Any) -> None:
        """`models` is a folder of more models to offer, and `hardware` is as for `quadrat.load`."""
        self.project, self.hardware = project, hardware
        self.catalogue = Catalogue(project.models, models, hardware)
        self.jobs = JobQueue()
        self._start = secrets.token_hex(4)
        self._lock = threading.Lock()
        self._snapshots: dict[str, tuple[object, Snapshot]] = {}

    @property
    def revision(self) -> str:
        """Changes with anything in the project, which tells every open tab to look again."""
        return f"{self._start}-{self.project.database.revision}"

    def snapshot(self, workflow: Workflow[Any]) -> Snapshot:
        with self._lock:
            moment = (self.revision, self.catalogue.offers())
            if workflow.task not in self._snapshots or self._snapshots[workflow.task][0] != moment:
                self._snapshots[workflow.task] = moment, Snapshot(self.project, self.catalogue, workflow)
            return self._snapshots[workflow.task][1]

    def choose_model(self, workflow: Workflow[Any], name: str) -> None:
        offer = self.catalogue.offer(name)
        if offer.task != workflow.task:
            raise PageError(f"'{name}' is a model for {offer.task}.", "model")
        if offer.place == "outside":
            offer = self.catalogue.take_in(Path(offer.source), Path(offer.source).name)
        self.project.set(model_setting(workflow), offer.name)

    def remove_model(self, workflow: Workflow[Any], name: str) -> None:
        """If it is in use, the model that it was made from takes its place."""
        if self.catalogue.offer(name).place != "project":
            raise PageError("Only the project's own models can be deleted.", "model")
        origin = self.project.models.origins().get(name)
        self.project.models.remove(name)
        if self.snapshot(workflow).model_name == name:
            has_base = origin and origin.base in self.catalogue.offers()
            self.choose_model(workflow, origin.base if origin and has_base else workflow.default_model)

    def close(self) -> None:
        self.jobs.stop()
        self.project.close()
