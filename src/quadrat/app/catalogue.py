"""The models on offer: the built-in ones, the project's, and those in a folder of the user's."""

import json
import re
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import quadrat
from quadrat.app.project.models import Models
from quadrat.app.project.names import file_name, unused
from quadrat.app.wording import PageError
from quadrat.errors import QuadratError
from quadrat.io.files import digest_of
from quadrat.io.models.model_folder import MANIFEST, built_in_models
from quadrat.task.model import Model
from quadrat.task.registry import TASKS, all_tasks

_KEPT_OPEN = 2  # models, each with its engine running
Place = Literal["built in", "project", "outside"]


@dataclass(frozen=True)
class Offer:
    name: str
    task: str
    place: Place
    source: Path | str  # for `quadrat.load`
    version: str  # changes whenever its answers could


class Catalogue:
    def __init__(self, models: Models, outside: Path | None, hardware: dict[str, Any]) -> None:
        self._models, self._outside, self._hardware = models, outside, hardware
        self._lock = threading.Lock()
        self._open: dict[Offer, Model[Any]] = {}  # the least recently used comes first
        self._built_in = [
            offer
            for folder in built_in_models().values()
            if (offer := _offer(folder, folder.name, "built in"))
        ]
        self._built_in += [
            Offer(name, task.name, "built in", source=name, version=name)
            for task in all_tasks()
            for name in task.outside_models
        ]

    def offers(self) -> dict[str, Offer]:
        offers = [*self._built_in, *_offers_in(self._models.folder, "", "project")]
        if self._outside:
            held = {offer.version for offer in offers}
            offers += [
                offer for offer in _offers_in(self._outside, "./", "outside") if offer.version not in held
            ]
        return {offer.name: offer for offer in offers}

    def offer(self, name: str) -> Offer:
        if not (offer := self.offers().get(name)):
            raise PageError(f"The model '{name}' is no longer there. Choose another.", place="model")
        return offer

    def open(self, offer: Offer) -> Model[Any]:
        # Not under the lock, since it may download.
        model = self._open.get(offer) or quadrat.load(offer.source, **self._hardware)
        with self._lock:
            self._open.pop(offer, None)
            self._open = dict([*self._open.items(), (offer, model)][-_KEPT_OPEN:])
        return model

    def take_in(self, folder: Path, name: str) -> Offer:
        """Copy a model into the project, which then no longer depends on that folder."""
        quadrat.load(folder, device="cpu")  # refuses a damaged one
        name = unused(file_name(name), self._is_taken)
        self._models.copy_in(folder, name)
        return self.offer(name)

    def check_new_name(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w ()-]*", name) or file_name(name) != name:
            raise QuadratError("Name the model with up to 60 letters, digits, spaces and hyphens.")
        if self._is_taken(name):
            raise QuadratError(f"There is already a model '{name}'. Choose another name.")

    def _is_taken(self, name: str) -> bool:
        taken = [*self.offers(), *(folder.name for folder in self._models.folder.glob("*"))]
        return name.casefold() in map(str.casefold, taken)


def _offers_in(folder: Path, prefix: str, place: Place) -> list[Offer]:
    folders = [manifest.parent for manifest in sorted(folder.glob(f"*/{MANIFEST}"))]
    return [offer for model in folders if (offer := _offer(model, prefix + model.name, place))]


def _offer(folder: Path, name: str, place: Place) -> Offer | None:
    """None for a folder that is not a model."""
    try:
        task, version = _read_manifest(folder / MANIFEST, (folder / MANIFEST).stat().st_mtime_ns)
    except OSError, ValueError, KeyError, TypeError:
        return None
    return Offer(name, task, place, folder, version) if task in TASKS else None


@lru_cache(maxsize=256)
def _read_manifest(path: Path, modified: int) -> tuple[str, str]:
    """The manifest holds its weights' digest, so its own digest stands for the whole model."""
    return str(json.loads(path.read_bytes())["task"]), digest_of(path)
