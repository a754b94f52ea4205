"""What each task adds to the shared screens. The rest of the app knows a task by its `Workflow` alone."""

from typing import Any

from quadrat.app.workflows.base import Workflow
from quadrat.app.workflows.cover import Cover
from quadrat.app.workflows.pasture import Pasture
from quadrat.app.workflows.species import Species

WORKFLOWS: dict[str, Workflow[Any]] = {
    workflow.task: workflow for workflow in (Pasture(), Cover(), Species())
}
