"""Finding a timm classifier's files: on the hub, in a folder, or beside a checkpoint."""

import re
from dataclasses import dataclass
from pathlib import Path

from quadrat.io.files import PathLike, cache_root, key_of, stamp_of
from quadrat.io.models.hub import fetch, fetch_if_there, is_repository
from quadrat.io.models.model_folder import MANIFEST
from quadrat.version import __version__

BUILT_IN = {
    "plantclef": "PlantNet/vit_base_patch14_reg4_dinov2_lvd142m.pc24_all",
    "plantclef-small": "PlantNet/mobilenetv4-conv-s-plantclef2024",
}
CONFIG = "config.json"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin", "model_best.pth.tar")
CLASS_FILES = ("class_mapping.txt", "classes.txt")
NAMES_FILE = "species_id_to_name.txt"
_CHECKPOINTS = (".safetensors", ".pth", ".pt", ".bin", ".tar", ".ckpt")
_TIMM_NAME = r"[a-z][a-z0-9_]+\.[a-z0-9]+(_[a-z0-9]+|\d\d+m)[a-z0-9_]*|[a-z][a-z0-9_]+\.in\d+k"


@dataclass(frozen=True)
class Source:
    name: str
    repository: str | None = None
    folder: Path | None = None
    weights: Path | None = None  # if one file was named
    classes: Path | None = None  # if the user named the class list

    def first(self, *names: str) -> Path | None:
        """The first of these files that the repository or the folder has."""
        return next(filter(None, map(self._find, names)), None)

    def names_file(self) -> Path | None:
        """The names of the species, for a classifier whose classes are ids."""
        if self.classes and (beside := self.classes.with_name(NAMES_FILE)).exists():
            return beside
        if self.repository == BUILT_IN["plantclef-small"]:  # only its teacher's repository has them
            return fetch(BUILT_IN["plantclef"], NAMES_FILE)
        return self.first(NAMES_FILE)

    def _find(self, name: str) -> Path | None:
        return fetch_if_there(self.repository, name) if self.repository else self._local(name)

    def _local(self, name: str) -> Path | None:
        return path if self.folder and (path := self.folder / name).is_file() else None

    @property
    def converted(self) -> Path:
        """Where the converted model lies. Changing any local file gives another place."""
        files = [
            *map(self._local, (CONFIG, NAMES_FILE, *WEIGHT_FILES, *CLASS_FILES)),
            self.weights,
            self.classes,
        ]
        if self.classes:
            files.append(self.classes.with_name(NAMES_FILE))
        stamps = [stamp_of(path) for path in files if path and path.exists()]
        return cache_root() / "backbones" / key_of("classifier", __version__, self.repository, stamps)


def find_classifier(model: PathLike, classes: PathLike | None) -> Source | None:
    """None if `model` is anything else."""
    name, path, class_list = str(model), Path(model), Path(classes) if classes else None
    if (path / MANIFEST).exists():
        return None
    if isinstance(model, str) and name in BUILT_IN:
        return Source(name, BUILT_IN[name], classes=class_list)
    if path.is_file() and path.suffix.lower() in _CHECKPOINTS:
        return Source(name, folder=path.resolve().parent, weights=path.resolve(), classes=class_list)
    if path.is_dir():
        source = Source(name, folder=path.resolve(), classes=class_list)
        return source if source.first(*WEIGHT_FILES) else None
    if isinstance(model, str) and re.fullmatch(_TIMM_NAME, name):
        return Source(name, f"timm/{name}", classes=class_list)
    if isinstance(model, str) and is_repository(repository := name.removeprefix("hf-hub:")):
        source = Source(name, repository, classes=class_list)
        return source if source.converted.exists() or not source.first(MANIFEST) else None
    return None
