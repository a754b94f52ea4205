"""Backbones inside a model's folder, where `quadrat fetch -o` puts them so that it needs no network."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from quadrat.io.files import atomic, cache_root

FOLDER = "backbones"
_NAME_LENGTH = 16  # of the weights' SHA-256, which names the folder that they lie in
_seen: dict[str, Path] = {}


def add_backbones(model_folder: Path, weights_by_sha256: Mapping[str, Path]) -> None:
    for sha256, weights in weights_by_sha256.items():
        folder = model_folder / FOLDER / sha256[:_NAME_LENGTH]
        folder.mkdir(parents=True)
        shutil.copyfile(weights, folder / weights.name)


def note_backbones(model_folder: Path) -> None:
    """Remember where they are, for this model and for those that are adapted from it."""
    for folder in model_folder.glob(f"{FOLDER}/*"):
        _seen[folder.name] = folder.resolve()
        with suppress(OSError), atomic(_note(folder.name), durable=False) as scratch:
            scratch.write_text(str(folder.resolve()), encoding="utf-8")


def bundled_weights(sha256: str, filename: str) -> Path | None:
    """These weights in a model folder that was opened on this computer, if they are still there."""
    name = sha256[:_NAME_LENGTH]
    with suppress(OSError, ValueError):
        path = (_seen.get(name) or Path(_note(name).read_text(encoding="utf-8"))) / filename
        return path if path.is_file() else None
    return None


def _note(name: str) -> Path:
    return cache_root() / "backbones" / f"{name}.txt"
