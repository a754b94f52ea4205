"""One recipe's network on its way through the trainer."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pandas as pd

from quadrat.cover.data.pieces import Pieces
from quadrat.cover.data.split import Split
from quadrat.cover.methods.networks.learner import CoverLearner
from quadrat.cover.methods.pidnet.learner import PidnetLearner
from quadrat.cover.methods.probe.learner import ProbeLearner
from quadrat.cover.methods.readout import request_for
from quadrat.cover.methods.small.learner import SmallLearner
from quadrat.cover.recipe import PidnetRecipe, Recipe, SmallRecipe
from quadrat.io.files import digest_of, key_of
from quadrat.learn.memory import check_inference_fits
from quadrat.learn.runs import run_folder, trains_in_bf16
from quadrat.learn.schedule import Schedule
from quadrat.learn.trainer import Plan, fit
from quadrat.run.pipeline import Pipeline
from quadrat.vision.backbone_spec import BackboneSpec, resolve_backbone
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.graph import CACHE_VERSION, PatchTokens, tapped_blocks, tensors_key

_FINAL_RATE = 0.5  # of the first, when training goes on with the held-out photos
_REFITTING = 0.25  # of the epochs, for a network that starts from another's weights
_ENCODER_RATE = 0.25  # of the decoder's


class Fitting:
    """Its checkpoints stay until `checkpoints` closes without an error, so that a stopped run can go on."""

    def __init__(
        self,
        pieces: Pieces,
        parts: Split,
        recipe: Recipe,
        runtime: Runtime,
        checkpoints: ExitStack,
        start: Fitting | None = None,
    ) -> None:
        """With a `start`, it takes over that one's weights and log, and needs fewer epochs."""
        self.pieces, self.parts, self.recipe, self._runtime = pieces, parts, recipe, runtime
        self.backbone, self.learner = _learner(pieces, recipe, runtime)
        self.log: pd.DataFrame = start.log if start else pd.DataFrame()  # a row per epoch
        self._epochs = math.ceil(recipe.epochs * _REFITTING) if start else recipe.epochs
        if start:
            self.learner.network.load_state_dict(start.learner.network.state_dict())
        self._folder: Path = checkpoints.enter_context(run_folder(self._key(), runtime.cache))

    def fit_without_held_out(self) -> None:
        recipe = self.recipe
        plan = self._plan(self._epochs, recipe.learning_rate, recipe.seed)
        watched = self.parts.validation if recipe.best_epoch else []
        self._fit(self.parts.training, watched, plan, "Training")

    def fit_all(self) -> None:
        recipe = self.recipe
        if recipe.final_epochs:
            plan = self._plan(recipe.final_epochs, recipe.learning_rate * _FINAL_RATE, recipe.seed + 1)
            self._fit(range(len(self.pieces.each)), [], plan, "Training on all photos")

    def _fit(self, pieces: Sequence[int], watched: Sequence[int], plan: Plan, label: str) -> None:
        epochs_done = len(self.log)
        folder = self._folder / str(epochs_done)
        added = fit(self.learner, self.learner.samples(pieces), watched, plan, folder, label)
        self.learner.leave_device()
        added["epoch"] += epochs_done
        self.log = pd.concat([self.log, added], ignore_index=True)

    def _plan(self, epochs: int, rate: float, seed: int) -> Plan:
        recipe = self.recipe
        has_encoder = "backbone" in self.learner.parameter_groups()
        schedule = Schedule(
            frozen_epochs=0,
            epochs=epochs,
            layers=0,
            stages=1,
            curve=recipe.schedule,
            frozen_rate=(0, 0),
            head_rate=(rate, 0),
            backbone_rate=(rate * _ENCODER_RATE if has_encoder else 0, 0),
            warmup=recipe.warmup,
            head_warmup=recipe.warmup,
        )
        return Plan(
            schedule,
            **recipe.model_dump(include={"batch_size", "weight_decay", "devices", "nodes", "optimiser"}),
            accumulate=1,
            patience=epochs,
            seed=seed,
            device=self._runtime.device,
            bf16=trains_in_bf16(recipe.precision, self._runtime),
        )

    def _key(self) -> str:
        """Changes with all that a checkpoint depends on."""
        digest = cache(digest_of)  # a mosaic's blocks share one file of labels
        inputs = [(piece.photo.digest, digest(piece.example.labels.path)) for piece in self.pieces.each]
        return key_of(
            CACHE_VERSION,
            self.recipe.model_dump(),
            self.backbone and self.backbone.key,
            repr(self._plan(self.recipe.epochs, self.recipe.learning_rate, self.recipe.seed)),
            repr(self.parts),
            inputs,
            self.pieces.areas.tolist(),
            tensors_key(self.learner.weights()),  # those that it starts from
        )


def _learner(pieces: Pieces, recipe: Recipe, runtime: Runtime) -> tuple[BackboneSpec | None, CoverLearner]:
    if isinstance(recipe, PidnetRecipe):
        return None, PidnetLearner(pieces, recipe)
    if isinstance(recipe, SmallRecipe):
        return None, SmallLearner(pieces, recipe)
    backbone = resolve_backbone(recipe.backbone, lambda shape: check_inference_fits(shape, runtime))
    readout = PatchTokens(tapped_blocks(recipe.taps, backbone.architecture.depth))
    # Never in integers: the decoder would learn their rounding errors.
    request = request_for(recipe, backbone, readout, finest(recipe.precision, "bf16"))
    return backbone, ProbeLearner(pieces, recipe, Pipeline([request], runtime))
