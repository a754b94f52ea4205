"""Taking a timm classifier apart into a backbone, a linear head and a list of species."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.data import ImageNetInfo, infer_imagenet_subset
from timm.models import VisionTransformer

from quadrat.errors import QuadratError
from quadrat.io.files import digest_of
from quadrat.io.models.card import TrainingData
from quadrat.io.tables.headers import NoHeaderError
from quadrat.io.tables.sheets import read_text
from quadrat.io.tables.table import read_table
from quadrat.messages import log
from quadrat.species.classifiers.sources import CLASS_FILES, CONFIG, NAMES_FILE, WEIGHT_FILES, Source
from quadrat.species.data.columns import SPECIES, SPECIES_ID
from quadrat.species.methods.head import Head
from quadrat.species.methods.weights import Weights
from quadrat.species.model import SpeciesModel
from quadrat.species.recipe import load_recipe
from quadrat.species.record import ModelRecord, SpeciesLabels
from quadrat.vision.backbone_spec import Architecture, BackboneSpec, loading_nothing
from quadrat.vision.checkpoint import Checkpoint, read_checkpoint
from quadrat.vision.engines import Runtime

_THRESHOLD = 0.1  # what PlantCLEF's teams use; `adapt --labels` tunes it
_FAST_SCALES = [3, 4]  # 25 tiles for 91
_LARGE = 20e6  # parameters, from which the fast mode is worth its different lists


def convert(source: Source) -> SpeciesModel:
    if not (file := source.weights or source.first(*WEIGHT_FILES)):
        raise QuadratError(f"{source.name} has none of the files {', '.join(WEIGHT_FILES)}.")
    checkpoint = read_checkpoint(file)
    config = _config(source, checkpoint)
    name, arguments = config["architecture"], config.get("model_args", {})
    network, arguments = _network(source, name, arguments, checkpoint)
    stated = network.pretrained_cfg | config.get("pretrained_cfg", {})
    size = int(arguments.get("img_size") or stated["input_size"][-1])
    head = _head(source, network, size)
    labels = _labels(source, config, len(head.bias))
    # A plain ViT can be run layer by layer, which allows int8 and a cheaper last block.
    layered = (
        type(network) is VisionTransformer
        and network.global_pool == "token"
        and isinstance(network.fc_norm, torch.nn.Identity)
    )
    licence = config.get("license") or config.get("pretrained_cfg", {}).get("license") or "not stated"
    architecture = Architecture(
        name=name.partition(".")[0],
        arguments=arguments,
        patch=network.patch_embed.patch_size[0] if layered else 1,
        depth=len(network.blocks) if layered else 0,
        width=len(head.weight),
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        mean=[float(value) for value in stated["mean"]],
        std=[float(value) for value in stated["std"]],
        licence=str(licence),
        repository=source.repository,
        folder=None if source.repository else str(file.parent),
        file=file.name,
    )
    record = ModelRecord(
        labels=labels,
        recipe=load_recipe("multiscale", {"backbone": source.name, "size": size, "threshold": _THRESHOLD}),
        backbone=BackboneSpec(
            architecture=architecture,
            revision=file.parent.name if source.repository else None,
            sha256=digest_of(file),
        ),
        precision="bf16",
        is_precision_checked=False,
        cpu_scales=_FAST_SCALES if architecture.parameters > _LARGE else None,
        validation=None,
        data=TrainingData(
            description=f"the photos behind {source.repository or file.name}",
            licence=str(licence),
            unreadable={},
            digests=[],
        ),
        notes=["It was taught no background, and may name a species on bare ground."],
    )
    weights = Weights([head], np.full(len(head.bias), _THRESHOLD), np.zeros(len(head.bias), bool))
    return SpeciesModel(record=record, weights=weights, runtime=Runtime.choose("cpu"))


def _config(source: Source, checkpoint: Checkpoint) -> dict[str, Any]:
    """timm's configuration, from its own file or from the arguments of the training run."""
    if file := source.first(CONFIG):
        try:
            if "architecture" in (config := dict(json.loads(file.read_bytes()))):
                return config
        except (ValueError, TypeError) as error:
            raise QuadratError(f"{file} cannot be read: {error}") from None
    run = checkpoint.arguments
    if not isinstance(run.get("model"), str):
        raise QuadratError(
            f"{source.name} does not say which timm architecture it is. "
            f'Put a {CONFIG} beside it, such as {{"architecture": "resnet50"}}.'
        )
    stated = {key: run[key] for key in ("mean", "std", "input_size") if run.get(key)}
    if size := run.get("img_size"):
        stated["input_size"] = (3, size, size)
    pooling = {"global_pool": run["gp"]} if run.get("gp") else {}
    return {
        "architecture": run["model"],
        "model_args": (run.get("model_kwargs") or {}) | pooling,
        "pretrained_cfg": stated,
    }


def _network(
    source: Source, name: str, arguments: dict[str, Any], checkpoint: Checkpoint
) -> tuple[Any, dict[str, Any]]:
    """The classifier with its weights, and the arguments that build it."""
    if not re.fullmatch(r"\w+(\.[\w-]+)?", name) or not timm.is_model(name):
        raise QuadratError(f"{source.name}: timm {timm.__version__} has no architecture '{name}'.")
    try:
        with torch.device("meta"):
            skeleton: Any = timm.create_model(
                name, **dict[str, Any](loading_nothing(arguments), num_classes=2)
            )
        last = next(
            (key for key, layer in skeleton.named_modules() if layer is skeleton.get_classifier()), ""
        )
        if f"{last}.weight" not in checkpoint.weights:
            raise QuadratError(
                f"{source.name} is no classifier with one linear head. "
                "To teach a backbone your species, use: quadrat train species FOLDER --set backbone=..."
            )
        arguments = arguments | {"num_classes": len(checkpoint.weights[f"{last}.weight"])}
        positions = checkpoint.weights.get("pos_embed")
        # The number of position embeddings tells the size that it was trained at.
        if isinstance(skeleton, VisionTransformer) and positions is not None:
            extra = skeleton.pos_embed.shape[1] - skeleton.patch_embed.num_patches  # type: ignore[union-attr]
            arguments["img_size"] = (
                round((positions.shape[1] - extra) ** 0.5) * skeleton.patch_embed.patch_size[0]
            )
        network = timm.create_model(name, **arguments)
        network.load_state_dict(checkpoint.weights)
    except (RuntimeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise QuadratError(f"{source.name} does not fit the architecture '{name}': {reason}") from None
    return network.eval().requires_grad_(False), arguments


def _head(source: Source, network: Any, size: int) -> Head:
    layer = network.get_classifier()
    weight = layer.weight.flatten(1).T.contiguous().numpy()
    head = Head(weight, np.zeros(weight.shape[1], np.float32) if layer.bias is None else layer.bias.numpy())
    tokens = network.forward_features(
        torch.randn(1, 3, size, size, generator=torch.Generator().manual_seed(0))
    )
    features = network.forward_head(tokens, pre_logits=True).flatten(1).numpy()
    expected = network.forward_head(tokens).softmax(-1).numpy()
    if features.shape[1] != len(weight) or not np.allclose(head.probabilities(features), expected, atol=1e-3):
        raise QuadratError(f"{source.name} does not end in one linear layer, which Quadrat needs.")
    return head


def _labels(source: Source, config: dict[str, Any], classes: int) -> SpeciesLabels:
    file = source.classes or (None if config.get("label_names") else source.first(*CLASS_FILES))
    described = config.get("label_descriptions") or {}
    if file and file.name == NAMES_FILE and not (file := file.with_name(CLASS_FILES[0])).exists():
        raise QuadratError(
            f"{NAMES_FILE} is not in the order of the classes. Put {CLASS_FILES[0]} beside it."
        )
    if file:
        labels = _class_list(file)
    elif config.get("label_names"):
        file, labels = Path(CONFIG), config["label_names"]
    elif source.repository and (subset := infer_imagenet_subset({"num_classes": classes})):
        return SpeciesLabels(names=[ImageNetInfo(subset).index_to_description(k) for k in range(classes)])
    else:
        raise QuadratError(f"{source.name} has no class list. Give one, a name on each line, with --classes.")
    labels = [str(label) for label in (labels.values() if isinstance(labels, dict) else labels)]
    if len(labels) != classes:
        raise QuadratError(f"{file} lists {len(labels)} classes, and {source.name} has {classes}.")
    if all(label.isdigit() and str(described.get(label, label)) == label for label in labels):
        if names := source.names_file():
            table = read_table(names, [SPECIES_ID], roles=[SPECIES])
            described = dict(
                zip(*(table.text[table.need(role).key] for role in (SPECIES_ID, SPECIES)), strict=True)
            )
        else:
            log.warning(
                "There is no %s beside the class list, so species are given by their ids.", NAMES_FILE
            )
    has_ids = described or all(label.isdigit() for label in labels)
    return SpeciesLabels(
        names=[str(described.get(label, label)) for label in labels], ids=labels if has_ids else None
    )


def _class_list(file: Path) -> list[str]:
    try:
        table = read_table(file, ["species", "name", "species_id"])
        return list(table.text[str(table.find("species", "name", "species_id"))])
    except NoHeaderError:
        return [line.strip() for line in read_text(file).splitlines() if line.strip()]
