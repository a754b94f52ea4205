"""Which backbone a model uses, pinned to exact weights. Needs no torch once a backbone is known."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from quadrat.errors import QuadratError
from quadrat.io.files import atomic, cache_root, digest_of, key_of, stamp_of
from quadrat.io.models.bundles import bundled_weights
from quadrat.io.models.hub import fetch
from quadrat.io.models.recipes import Strict

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


def loading_nothing(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments for timm, unless one of them has it read a file."""
    if loading := [key for key in arguments if re.search("pretrained|checkpoint_path|cache_dir", key)]:
        raise ValueError(f"'{loading[0]}' would load another file")
    return arguments


class Architecture(Strict):
    """All that can be known of a backbone without its weights."""

    name: Annotated[str, Field(pattern=r"^\w+$")]  # in timm, which takes other names for places to load from
    arguments: dict[str, Any]
    patch: int
    depth: int  # 0 for a classifier that only runs whole
    width: int
    parameters: int
    mean: list[float]
    std: list[float]
    licence: str
    repository: str | None
    folder: str | None
    file: str = _WEIGHTS  # in the repository or the folder

    @field_validator("arguments")
    @classmethod
    def _load_nothing(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        return loading_nothing(arguments)

    def tile_size(self, wanted: int) -> int:
        """The nearest size that is a whole number of patches."""
        return max(1, round(wanted / self.patch)) * self.patch


class BackboneSpec(Strict):
    architecture: Architecture
    revision: str | None
    sha256: str

    @property
    def key(self) -> str:
        shape = self.architecture
        return key_of(shape.name, shape.arguments, shape.mean, shape.std, self.sha256)

    @property
    def source(self) -> str:
        return str(self.architecture.repository or self.architecture.folder)

    def weights(self) -> Path:
        """The weights file, downloaded if need be, and checked to be the one that was trained with."""
        bundled = bundled_weights(self.sha256, self.architecture.file)
        path = bundled or _weights_file(self.architecture, self.revision)
        if digest_of(path) == self.sha256:
            return path
        problem = "is not the backbone that this model was trained with."
        if self.architecture.repository:
            raise QuadratError(f"{path.resolve()} {problem} Delete it, and it is downloaded again.")
        raise QuadratError(f"{path} {problem}")


def resolve_backbone(name: str, approve: Callable[[Architecture], None] = lambda _: None) -> BackboneSpec:
    """Pin a timm name, a Hugging Face repository or a local timm folder, downloading it if need be.

    `approve` sees the architecture before any download, and may raise.
    """
    folder = Path(name)
    local = [folder / _CONFIG, folder / _WEIGHTS]
    stamps = [stamp_of(path) for path in local if path.exists()]
    remembered = cache_root() / "backbones" / f"{key_of(name, stamps)}.json"
    with suppress(OSError, ValueError):
        spec = BackboneSpec.model_validate_json(remembered.read_bytes())
        approve(spec.architecture)
        return spec
    architecture = describe_backbone(name)
    approve(architecture)
    weights = _weights_file(architecture, None)
    revision = weights.parent.name if architecture.repository else None
    spec = BackboneSpec(architecture=architecture, revision=revision, sha256=digest_of(weights))
    with suppress(OSError), atomic(remembered) as scratch:
        scratch.write_text(spec.model_dump_json(), encoding="utf-8")
    return spec


def describe_backbone(name: str) -> Architecture:
    """Look a backbone up without downloading its weights."""
    from quadrat.vision.backbone_sizes import sizes_of  # imports torch

    config, repository, folder = _find_config(name)
    try:
        architecture, arguments = config["architecture"], config.get("model_args", {})
        pretrained = config["pretrained_cfg"]
        return Architecture(
            name=architecture,
            arguments=arguments,
            mean=[float(value) for value in pretrained["mean"]],
            std=[float(value) for value in pretrained["std"]],
            licence=pretrained.get("license") or "not stated",
            repository=repository,
            folder=folder,
            **sizes_of(architecture, arguments),
        )
    except KeyError as error:
        raise QuadratError(f"Backbone '{name}' is not a timm model: its {_CONFIG} lacks {error}.") from None
    except (ValueError, TypeError) as error:
        raise QuadratError(f"Backbone '{name}' has a {_CONFIG} that cannot be used: {error}") from None


def _find_config(name: str) -> tuple[dict[str, Any], str | None, str | None]:
    """A backbone's timm configuration, and its repository or its folder."""
    import timm

    if Path(name).is_dir():
        return _read_config(Path(name) / _CONFIG), None, str(Path(name).resolve())
    short = name.removeprefix("hf-hub:").removeprefix("timm/")
    if timm.is_model(short):
        # Only full tags: look-alike tags of one architecture differ in their licences.
        tags = timm.list_pretrained(f"{short.partition('.')[0]}.*")
        known: Any = timm.get_pretrained_cfg(short) if short in tags else None
        if known is None or not known.hf_hub_id:
            raise QuadratError(
                f"Give backbone '{name}' with its full tag: {', '.join(tags) or 'it has none'}."
            )
        config = {"architecture": short.partition(".")[0], "pretrained_cfg": known.to_dict()}
        return config, known.hf_hub_id, None
    if short.count("/") == 1 and not Path(short).parent.exists():
        return _read_config(fetch(short, _CONFIG)), short, None
    raise QuadratError(
        f"Backbone '{name}' is neither a timm name (such as vit_small_patch14_reg4_dinov2.lvd142m), "
        "a Hugging Face repository nor a folder."
    )


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise QuadratError(f"A backbone folder needs timm's {_CONFIG} and {_WEIGHTS}: {error}") from None


def _weights_file(architecture: Architecture, revision: str | None) -> Path:
    if architecture.repository:
        return fetch(architecture.repository, architecture.file, revision)
    path = Path(str(architecture.folder)) / architecture.file
    if not path.is_file():
        raise QuadratError(
            f"The backbone's weights are missing: there is no {path}. "
            "If its folder has moved, correct 'folder' in the model's model.json."
        )
    return path
