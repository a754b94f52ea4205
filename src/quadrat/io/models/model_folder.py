"""A model on disk: model.json, weights.safetensors, a card, and its out-of-fold predictions."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike, atomic, digest_of
from quadrat.io.models import bundles
from quadrat.io.models.hub import fetch, is_repository
from quadrat.io.models.recipes import Strict
from quadrat.version import __version__

if TYPE_CHECKING:  # the engines and the cache need this module, but not pandas
    import pandas as pd

FORMAT_VERSION = 1
BUILT_IN = Path(__file__).parents[2] / "models"
MANIFEST, WEIGHTS, CARD = "model.json", "weights.safetensors", "README.md"
OUT_OF_FOLD, TRAINING_LOG = TABLES = "out_of_fold.csv", "training_log.csv"
_OWN_FILES = {MANIFEST, WEIGHTS, CARD, *TABLES, bundles.FOLDER, ".DS_Store", "Thumbs.db", "desktop.ini"}

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    task: str
    description: dict[str, Any]  # the task's own part of model.json
    tensors: Tensors
    tables: dict[str, pd.DataFrame]  # by file name; a model works without them

    def record[R: Strict](self, schema: type[R]) -> R:
        try:
            return schema.model_validate(self.description)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                raise QuadratError(
                    f"{self.folder} has a setting that this Quadrat does not know ({place}). Upgrade Quadrat."
                ) from None
            raise QuadratError(
                f"{self.folder} is damaged: in {MANIFEST}, {place}: {problem['msg']}"
            ) from None

    def check_labels(self, named: int, learned: int) -> None:
        if named != learned:
            raise QuadratError(
                f"{self.folder} is damaged: it names {named} labels and has weights for {learned}."
            )


def under(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    """The tensors named `prefix/...`, by the rest of their names."""
    start = f"{prefix}/"
    return {name.removeprefix(start): value for name, value in tensors.items() if name.startswith(start)}


def prefixed(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    return {f"{prefix}/{name}": value for name, value in tensors.items()}


def built_in_models() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(BUILT_IN.glob(f"*/{MANIFEST}"))}


def locate(model: PathLike) -> Path:
    """The folder of a model given as a folder, a built-in name or a Hugging Face repository."""
    name, path, known = str(model), Path(model), built_in_models()
    if (path / MANIFEST).is_file():
        if isinstance(model, str) and name in known and path.resolve() != known[name].resolve():
            raise QuadratError(
                f"'{name}' is both a built-in model and a model folder here. "
                f"Write ./{name} for the folder, or rename it to use the built-in model."
            )
        return path
    if name in known:
        return known[name]
    if path.exists():
        raise QuadratError(f"{model} is not a model folder: it has no {MANIFEST}.")
    if is_repository(model):
        folder = fetch(name, MANIFEST).parent
        fetch(name, WEIGHTS, revision=folder.name)
        return folder
    raise QuadratError(f"There is no model folder '{model}'. See 'quadrat list' for the built-in models.")


def read_model(model: PathLike) -> StoredModel:
    from quadrat.io.models.model_tables import read_model_table

    folder = locate(model)
    try:
        description = dict(json.loads((folder / MANIFEST).read_bytes()))
        version = description.pop("format_version")
        if version > FORMAT_VERSION:
            raise QuadratError(
                f"{model} has format {version}, from a newer Quadrat. Upgrade Quadrat to use it."
            )
        if digest_of(folder / WEIGHTS) != description.pop("weights_sha256"):
            raise ValueError(f"{WEIGHTS} is not the file that was saved with {MANIFEST}")
        del description["quadrat_version"]
        layouts = dict(description.pop("table_layouts", {}))
        tables = {}
        for name in TABLES:
            if (table := read_model_table(folder / name, layouts.get(name))) is not None:
                tables[name] = table
        bundles.note_backbones(folder)
        return StoredModel(folder, description.pop("task"), description, load_file(folder / WEIGHTS), tables)
    except KeyError as error:
        raise QuadratError(f"{model} is not a Quadrat model: {MANIFEST} lacks {error}.") from None
    except (OSError, ValueError, TypeError, RecursionError, SafetensorError) as error:
        raise QuadratError(f"{model} is damaged: {error}") from None


def as_safetensors(tensors: Tensors) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return save({name: np.asarray(value, order="C") for name, value in tensors.items()})


def save_tensors(tensors: Tensors, path: Path) -> None:
    path.write_bytes(as_safetensors(tensors))


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse to save over a model unasked, or over anything else at all."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise QuadratError(f"{folder} is a file. A model is saved as a folder.")
    names = {path.name for path in folder.iterdir()}
    names = {name.removeprefix("._") for name in names}  # macOS keeps attributes in such twins
    if names and (MANIFEST not in names or names - _OWN_FILES):
        stranger = min(names - _OWN_FILES or names)
        raise QuadratError(f"{folder} holds other files ({stranger}). Save the model in a new folder.")
    if names and not overwrite:
        raise QuadratError(f"{folder} already holds a model. Choose another name, or use --overwrite.")
    if folder.resolve() == Path.cwd():
        raise QuadratError("A model cannot be saved as the current folder. Name a folder inside it.")


def write_model(
    stored: StoredModel, card: str, overwrite: bool, backbones: Mapping[str, Path] | None = None
) -> None:
    """`backbones` are weight files to put inside the folder, by their SHA-256."""
    from quadrat.io.models.model_tables import layout_of, read_model_table
    from quadrat.io.tables.results import write_csv

    check_destination(stored.folder, overwrite)
    with atomic(stored.folder) as scratch:
        scratch.mkdir()
        save_tensors(stored.tensors, scratch / WEIGHTS)
        bundles.add_backbones(scratch, backbones or {})
        layouts = {}
        for name, table in stored.tables.items():
            write_csv(table, scratch / name)
            if (as_read := read_model_table(scratch / name)) is not None:
                layouts[name] = layout_of(as_read)
        manifest = {
            "format_version": FORMAT_VERSION,
            "quadrat_version": __version__,
            "task": stored.task,
            "weights_sha256": digest_of(scratch / WEIGHTS),
            "table_layouts": layouts,
            **stored.description,
        }
        (scratch / MANIFEST).write_text(
            json.dumps(manifest, indent=2, allow_nan=False) + "\n", encoding="utf-8"
        )
        (scratch / CARD).write_text(card, encoding="utf-8")
