"""The report on a trained model: its scores, its task's own sections, and its learning curves."""

from typing import Any

from quadrat.reports import charts
from quadrat.reports.page import Page, Section
from quadrat.reports.pictures import Finder
from quadrat.task.model import Model
from quadrat.task.registry import task_named


def training_page(model: Model[Any], find: Finder) -> Page:
    sheet, held_out = model.score_sheet, model.out_of_fold
    about = f"{sheet.headline} {sheet.method} Trained on {model.data.description}."
    sections = [Section("Scores", about, table=sheet.rows)]
    facts = [(str(len(model.data.digests)), "training photos")]
    if held_out is None:
        sections.append(Section("Predicted against measured", "This model keeps no held-out predictions."))
    else:
        sections += task_named(model.task).held_out_sections(model, find)
        facts.append((str(held_out["photo"].nunique()), "scored while held out"))
    if model.training_log is not None:
        sections.append(Section("Learning curves", chart=charts.curves(model.training_log)))
    if model.data.unreadable:
        left_out = [["photo", "status"], *map(list, model.data.unreadable.items())]
        sections.append(Section("Left out", table=left_out))
    return Page(f"Training report: {model.task}", facts, sections)
