"""The public functions. The command line calls these, with the same words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from quadrat.errors import QuadratError, suggest
from quadrat.io.card import ScoreSheet
from quadrat.io.files import PathLike, key_of
from quadrat.io.model_folder import built_in_models, read_model
from quadrat.io.results import write
from quadrat.io.table import TableSource, read_table
from quadrat.learn.folds import FoldOptions
from quadrat.messages import log
from quadrat.run.model import Model, Outcome, given_options
from quadrat.run.sources import NAME_COLUMNS, PhotoSource, list_photos
from quadrat.run.visits import read_visits
from quadrat.species.methods.classifier import find_classifier, read_classifier
from quadrat.vision.cache import working_folder
from quadrat.vision.engines import Runtime

if TYPE_CHECKING:
    from quadrat.biomass.methods.blend import BlendWeights

__all__ = ["adapt", "blend", "evaluate", "export", "load", "report", "summarise", "train", "write"]

TASKS = ("biomass", "species", "cover")


def load(
    model: PathLike = "pasture",
    *,
    set: Mapping[str, Any] | None = None,
    classes: PathLike | None = None,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    cache: bool = True,
    scheduler: str | None = None,
) -> Model:
    """Open a built-in model, a model folder, a Hugging Face repository, or a timm classifier.

    `set` changes settings that the weights do not depend on. `classes` is a classifier's class list.
    `precision` is the coarsest arithmetic to allow; a model never runs coarser than it was checked at.
    `scheduler` is the address of a Dask cluster, whose workers then run the network.
    """
    runtime = Runtime.choose(device, engine, precision, cache, scheduler)
    classifier = find_classifier(model, classes)
    if classes and not classifier:
        raise QuadratError(f"--classes is for a timm classifier, and {model} is not one.")
    stored = read_classifier(classifier) if classifier else read_model(model)
    if stored.task not in TASKS:
        raise QuadratError(
            f"{model} is a model for '{stored.task}', which this version of Quadrat cannot run."
        )
    try:
        restored = _part(stored.task, "model", f"{stored.task.capitalize()}Model").restore(stored, runtime)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise QuadratError(f"{model} is damaged: its weights do not fit its description ({error}).") from None
    return restored.with_settings(set or {})


def train(
    task: str,
    data: TableSource | Sequence[TableSource],
    *,
    recipe: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    frame: str | None = None,
    polygons: PathLike | None = None,
    group: str | None = None,
    stratify: str | None = None,
    folds: PathLike | None = None,
    split: str | None = None,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    cache: bool = True,
    scheduler: str | None = None,
) -> Model:
    """Fit a model on labelled photos, and validate it on groups held out whole."""
    if task not in TASKS:
        raise QuadratError(f"There is no task '{task}'. {suggest(task, TASKS)}")
    data = data if task == "cover" else _only(data, task)
    overrides = dict(set or {}) | {key: own for key, own in [("frame", frame), ("polygons", polygons)] if own}
    runtime = Runtime.choose(device, engine, precision, cache, scheduler)
    return _part(task, "training", "train")(
        data, recipe, overrides, FoldOptions(group, stratify, folds, split), runtime
    )


def evaluate(
    truth: TableSource,
    model: Model | PathLike | None = None,
    *,
    predictions: TableSource | None = None,
    frame: str | None = None,
    set: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score a model, or a table of predictions, against measured values. `set` is as for `load`."""
    if (model is None) == (predictions is None):
        raise QuadratError("Give either a model (-m) or a table of predictions (--predictions).")
    source = predictions if model is None else _opened(model)
    task = source.task if isinstance(source, Model) else _task_of(source)
    if isinstance(source, Model):
        source, set = source.with_settings(set) if set else source, None
    return _call(
        task, "evaluation", "evaluate", truth, source, frame=frame, settings=set or None
    ).model_dump()


def score_sheet(scores: Mapping[str, Any]) -> ScoreSheet:
    """What `evaluate` returned, in words."""
    return _part(scores["task"], "card", "score_sheet")(
        _part(scores["task"], "evaluation", "Evaluation")(**scores)
    )


def adapt(
    data: PhotoSource,
    model: Model | PathLike = "pasture",
    *,
    set: Mapping[str, Any] | None = None,
    frame: str | None = None,
    labels: TableSource | None = None,
) -> Model:
    """A biomass model calibrated on a few local cuts, or a species model after self-training on plot photos.

    `labels` are corrected species lists for some of the plots.
    """
    opened = _opened(model)
    if opened.task == "cover":
        raise QuadratError("A cover model cannot be adapted. Train a new one.")
    source = _only(data, opened.task) if opened.task == "biomass" else data
    return _call(opened.task, "adaptation", "adapt", source, opened, set or {}, frame=frame, labels=labels)


def measure(
    model: Model,
    photos: PhotoSource,
    format: str | None = None,
    *,
    report: PathLike | None = None,
    target: str | None = None,
    **options: Any,
) -> Outcome:
    """`model.predict` with all that the command line shows, and its report."""
    if report is None:
        return model.measure(photos, format, **options)
    from quadrat.reports.pictures import Finder
    from quadrat.reports.writing import write_report

    path, ends = check_report(report), _target(target)
    if model.task == "biomass":  # a date that the report cannot read is found before the work, not after it
        read_visits(list_photos(photos))
    only_for_report = model.task == "cover" and not (options.get("maps") or options.get("map_polygons"))
    with working_folder(key_of(str(path.resolve())), only_for_report and model.runtime.cache) as scratch:
        outcome = model.measure(photos, format, **options | ({"maps": scratch} if only_for_report else {}))
        find = Finder([Path()], {entry.name: entry.path for entry in outcome.entries}, model.channels)
        try:
            write_report((model.task, read_table(outcome.results)), path, find, ends)
        except QuadratError as error:  # the results are worth more than their report
            log.warning("No report was written: %s", error)
    return (
        replace(outcome, results=outcome.results.drop(columns="map", errors="ignore"))
        if only_for_report
        else outcome
    )


def summarise(results: TableSource) -> pd.DataFrame:
    """Biomass results as a row per paddock and date."""
    return _part("biomass", "summary", "summarise")(read_table(results))


def report(
    results: TableSource | Model, path: PathLike, *, photos: PathLike | None = None, target: str | None = None
) -> None:
    """Write one HTML file on a table of results, or on a model's training.

    `photos` is the folder that their paths start from.
    `target` is kg/ha before and after grazing: "2800,1500".
    """
    from quadrat.reports.pictures import Finder
    from quadrat.reports.writing import write_report

    folders = [*([Path(photos)] if photos else []), Path()]
    if isinstance(results, str | Path):
        folders.append(Path(results).parent)
        results = load(results) if Path(results).is_dir() or results in built_in_models() else results
    source = results if isinstance(results, Model) else (_task_of(results), read_table(results))
    write_report(source, check_report(path), Finder(folders), _target(target))


def check_report(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).is_dir():
        raise QuadratError(f"{path}: the name of a report must end in .html.")
    return Path(path)


def _target(text: str | None) -> list[float] | None:
    if not text:
        return None
    ends = re.split(r"[\s,;-]+", re.sub(r"(?<=\b\d),(?=\d{3}\b)", "", str(text)).strip())
    if len(ends) > 2 or not all(map(str.isdigit, ends)):
        raise QuadratError(
            f"'{text}' is not a target. Give kg/ha before and after grazing, such as 2800,1500."
        )
    return sorted(map(float, ends), reverse=True)


def _only(data: Any, task: str) -> Any:
    if not isinstance(data, list | tuple):
        return data
    if len(data) != 1:
        raise QuadratError(f"A {task} model learns from one data set, not {len(data)}.")
    return data[0]


def blend(models: Sequence[Model | PathLike], weights: "BlendWeights" = "equal") -> Model:
    """One model that averages several. `weights` are "equal", a number for each, or "fit"."""
    opened = [_opened(model) for model in models]
    if others := [model.task for model in opened if model.task != "biomass"]:
        raise QuadratError(f"Only biomass models can be blended, and one of these is for {others[0]}.")
    return _part("biomass", "blend", "blend")(opened, weights)


def export(model: Model | PathLike, path: PathLike, overwrite: bool = False) -> float:
    """Write a model as ONNX and check it against the model. Returns the largest gap, in the output's unit."""
    from quadrat.vision.onnx import check_exportable

    check_exportable(Path(path))
    if Path(path).exists() and not overwrite:
        raise QuadratError(f"{path} already exists. Choose another name, or use --overwrite.")
    opened = _opened(model)
    return _part(opened.task, "export", "export")(opened, Path(path))


def _opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def _part(task: str, module: str, name: str) -> Any:
    """The task packages have the same modules. Only the one in use is imported."""
    return getattr(import_module(f"quadrat.{task}.{module}"), name)


def _call(task: str, module: str, name: str, *arguments: Any, **options: Any) -> Any:
    function = _part(task, module, name)
    return function(*arguments, **given_options(task, function, options))


def _task_of(predictions: Any) -> str:
    if isinstance(predictions, str | Path) and Path(predictions).is_dir():
        return "cover"
    table = read_table(predictions, (*NAME_COLUMNS, "sample_id"))

    def has(*endings: str) -> bool:
        return any(key.endswith(endings) and not key.startswith("input_") for key in table.headers)

    # Quadrat's own results first: they may carry any column of the user's.
    if has("_g_low", "_kg_ha_low"):
        return "biomass"
    if table.find("status") and has("_percent") and not table.find("raw_score", "tiles_percent"):
        return "cover"
    if table.find("score", "species_ids"):
        return "species"
    if table.find("target") or has("_g", "_kg_ha"):
        return "biomass"
    if table.find("map", "mask") or has("_percent"):
        return "cover"
    return "species" if table.find("species") else "biomass"
