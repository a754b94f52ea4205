"""The app's photos and jobs. Jobs run one at a time, in the background."""

import json
import logging
import re
import secrets
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import IO, Any

import pandas as pd
from pydantic import BaseModel

import quadrat as api
from quadrat.biomass.data.units import frame_label
from quadrat.biomass.model import BiomassModel
from quadrat.errors import PhotoError, QuadratError
from quadrat.io.model_folder import MANIFEST, built_in_models, check_destination
from quadrat.io.photo import SUFFIXES, read_photo
from quadrat.io.scene import is_mosaic
from quadrat.messages import log, watcher
from quadrat.reports.pictures import as_jpeg, small
from quadrat.run.maps import map_stems
from quadrat.run.sources import list_photos
from quadrat.species.methods.classifier import BUILT_IN
from quadrat.task.model import Model

_PREVIEW = 1200


class Row(BaseModel):
    photo: str
    paddock: str = ""
    date: str = ""
    height: str = ""
    total_g: str = ""
    corners: list[tuple[float, float]] = []


class Request(BaseModel):
    model: str
    rows: list[Row]
    frame: str = ""
    target: str = ""
    other_meter: bool = False  # the heights are not by the meter that the model knows
    save_as: str | None = None  # to calibrate


@dataclass
class Job:
    folder: Path
    label: str = "Starting"
    done: int = 0
    total: int = 0
    messages: list[str] = field(default_factory=list)
    error: str | None = None
    result: dict[str, Any] | None = None
    maps: dict[str, str] = field(default_factory=dict)  # files by photo; they follow the result
    finished: bool = False


class _Messages(logging.Handler):
    def __init__(self, job: Job) -> None:
        super().__init__(logging.WARNING)
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self.job.messages:
            self.job.messages.append(record.getMessage())


class Workspace:
    def __init__(self, scratch: Path, models: Path, **hardware: Any) -> None:
        self.scratch, self.models_folder, self._hardware = scratch, models, hardware
        self.photos: dict[str, Path] = {}
        self.jobs: dict[str, Job] = {}
        self._worker, self._naming = ThreadPoolExecutor(1), threading.Lock()
        self._opened: dict[tuple[str, int], Model] = {}  # the latest, with its engine running

    def _sources(self) -> dict[str, Path | str]:
        own = {
            f"./{path.parent.name}": path.parent for path in sorted(self.models_folder.glob(f"*/{MANIFEST}"))
        }
        built_in = dict(sorted(built_in_models().items(), key=lambda item: item[0] != "pasture"))
        return {**built_in, **{name: name for name in BUILT_IN}, **own}

    def models(self) -> list[dict[str, Any]]:
        found = []
        for name, source in self._sources().items():
            with suppress(QuadratError):  # a damaged folder is not on offer
                found.append(
                    {"name": name}
                    | (
                        {"task": "species"}
                        if isinstance(source, str)
                        else _about(api.load(source, device="cpu"))
                    )
                )
        return found

    def add_photo(self, filename: str, stream: IO[bytes]) -> dict[str, Any]:
        given = PureWindowsPath(filename)
        if given.suffix.lower() not in SUFFIXES:
            raise QuadratError(f"{given.name} is not a photo.")
        stem = re.sub(r"[^\w ()-]+", "_", given.stem)[:80].strip() or "photo"
        with self._naming:
            names = (f"{stem}{f' ({n})' * (n > 1)}{given.suffix}" for n in range(1, len(self.photos) + 2))
            name = next(own for own in names if own.casefold() not in map(str.casefold, self.photos))
            self.photos[name] = path = self.scratch / "photos" / name
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        try:
            self.preview(name).write_bytes(as_jpeg(small(path, _PREVIEW)))
            photo = None if is_mosaic(path) else read_photo(path)
        except PhotoError as error:
            self.photos.pop(name).unlink()
            raise QuadratError(f"{given.name}: {error}") from None
        day = photo.taken.date().isoformat() if photo and photo.taken else ""
        return {"photo": name, "size": photo and photo.size, "date": day}

    def preview(self, name: str) -> Path:
        return self.photos[name].with_name(f".{name}.jpg")

    def start(self, request: Request) -> str:
        if request.model not in self._sources():
            raise QuadratError(f"There is no model '{request.model}'.")
        if not request.rows or any(row.photo not in self.photos for row in request.rows):
            raise QuadratError("Add some photos first.")
        name = secrets.token_hex(8)
        self.jobs[name] = job = Job(self.scratch / name)
        self._worker.submit(
            self._run, job, request, self._predict if request.save_as is None else self._calibrate
        )
        return name

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _run(self, job: Job, request: Request, work: Callable[[Job, Request, Model, Path], None]) -> None:
        def watch(label: str, done: int, total: int) -> None:
            job.label, job.done, job.total = label, done, total

        watcher.set(watch)
        log.addHandler(messages := _Messages(job))
        table = self.scratch / "photos" / "Photos.csv"
        try:
            model = self._model(request.model)
            api.write(_table(request, model), table)
            work(job, request, model, table)
        except (QuadratError, OSError) as error:
            # The table's second row is the page's first.
            job.error = re.sub(r", row (\d+)", lambda row: f", photo {int(row[1]) - 1}", str(error)).replace(
                str(table), "The list"
            )
        except Exception as error:
            log.exception("The job failed.")
            job.error = f"Quadrat failed: {error!r}"
        finally:
            log.removeHandler(messages)
            job.finished = True

    def _model(self, name: str) -> Model:
        source = self._sources()[name]
        key = (name, 0 if isinstance(source, str) else (source / MANIFEST).stat().st_mtime_ns)
        if key not in self._opened:
            self._opened = {key: api.load(source, **self._hardware)}
        return self._opened[key]

    def _predict(self, job: Job, request: Request, model: Model, table: Path) -> None:
        is_biomass, maps = model.task == "biomass", job.folder / "maps"
        frame, target = (own or None if is_biomass else None for own in (request.frame, request.target))
        # But for cover, maps take longer than the numbers, which are therefore shown first.
        at_once = maps if model.task == "cover" else None
        results = model.predict(
            table, maps=at_once, report=job.folder / "report.html", target=target, frame=frame
        )
        results = results.drop(columns="map", errors="ignore")
        for suffix in ("csv", "xlsx"):
            api.write(results, job.folder / f"results.{suffix}")
        paddocks = _records(api.summarise(results)) if is_biomass else []
        job.result = {"task": model.task, "rows": _records(results), "paddocks": paddocks}
        if not at_once:
            model.predict(table, maps=maps, frame=frame)
        entries = list_photos(table)
        stems = zip(entries, map_stems(entries), strict=True)
        drawn = {path.stem: path.name for path in maps.glob("*") if path.suffix != ".xml"}
        job.maps = {entry.name: drawn[stem] for entry, stem in stems if stem in drawn}

    def _calibrate(self, job: Job, request: Request, model: Model, table: Path) -> None:
        name = (request.save_as or "").strip()
        if not re.fullmatch(r"\w[\w -]{0,60}", name):
            raise QuadratError("Name the new model with letters, digits, spaces and hyphens.")
        if (folder := self.models_folder / name).exists():
            raise QuadratError(f"'{name}' already exists. Choose another name.")
        check_destination(folder, overwrite=False)
        adapted = api.adapt(table, model, frame=request.frame or None if model.task == "biomass" else None)
        adapted.save(folder)
        job.result = {"saved": f"./{name}", "headline": adapted.score_sheet.headline}


def _about(model: Model) -> dict[str, Any]:
    if not isinstance(model, BiomassModel):
        return {"task": model.task}
    return {
        "task": model.task,
        "frame": frame_label(model.usual_frame) if model.usual_frame else "",
        "height": _height_column(model),
    }


def _height_column(model: BiomassModel) -> str:
    own = model.record.calibration and model.record.calibration.height_column
    return own or next(reversed(model.record.height_columns), "height_cm")


def _table(request: Request, model: Model) -> pd.DataFrame:
    table = pd.DataFrame([row.model_dump() for row in request.rows])
    table["corners"] = [
        " ".join(f"{value:.0f}" for point in row.corners for value in point) for row in request.rows
    ]
    if isinstance(model, BiomassModel):
        known = _height_column(model)
        other = "other_height_cm" if known == "height_cm" else "height_cm"
        table = table.rename(columns={"height": other if request.other_meter else known})
    else:
        table = table[["photo", "paddock", "date"]].rename(columns={"paddock": "plot"})
    return table.loc[:, (table != "").any() | (table.columns == "total_g") * (request.save_as is not None)]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(json.loads(table.to_json(orient="records", date_format="iso")))
