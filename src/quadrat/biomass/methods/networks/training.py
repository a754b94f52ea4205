"""Fine-tuning over the folds. Each finished network is kept, so the same command goes on after a kill."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from quadrat.biomass.data.cuts import Cuts
from quadrat.biomass.methods.member import Fitted, Member, MemberRecord
from quadrat.biomass.methods.networks.cost import check_training_fits, memory_needed
from quadrat.biomass.methods.networks.learner import MassLearner, Truth
from quadrat.biomass.methods.networks.member import NetworkMember
from quadrat.biomass.methods.networks.views import Views
from quadrat.biomass.recipe import NetworkRecipe
from quadrat.errors import QuadratError
from quadrat.io.files import atomic, checksum, key_of
from quadrat.io.models.model_folder import Tensors, prefixed, save_tensors, under
from quadrat.learn.folds import Folds, Labels, assign_folds, usable_groups
from quadrat.learn.launch import launched_processes, launched_rank
from quadrat.learn.memory import free_memory
from quadrat.learn.runs import check_processes, process_device, run_folder, trains_in_bf16
from quadrat.learn.trainer import CHECKPOINT, Plan, fit
from quadrat.messages import count, duration, log, progress
from quadrat.run.threads import read_ahead
from quadrat.vision.backbone import Backbone
from quadrat.vision.backbone_spec import BackboneSpec, resolve_backbone
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.graph import CACHE_VERSION
from quadrat.vision.tiling import Tiling

_RESULTS = ("result.safetensors", "history.csv")
_WORTH_SAYING = 60  # seconds


@dataclass(frozen=True)
class _Job:
    """One network to train."""

    label: str
    split: int
    samples: list[int]
    validation: list[int]  # picks the best epoch; never the scored fold
    scored: list[int]
    kept: bool  # as a member of the model


def train_networks(cuts: Cuts, folds: Folds, recipe: NetworkRecipe, runtime: Runtime) -> Fitted:
    recipe.check_targets(cuts.targets)
    truth, jobs = Truth(cuts.targets, cuts.masses, _heights(cuts, recipe)), list(_jobs(folds, recipe))
    check_processes(recipe.devices, recipe.nodes, runtime.device)
    bf16 = trains_in_bf16(recipe.precision, runtime)
    passes = sum(len(job.samples) for job in jobs)
    spec = resolve_backbone(
        recipe.backbone, lambda shape: check_training_fits(recipe, shape, passes, runtime.device, bf16)
    )
    size = spec.architecture.tile_size(recipe.size)
    tiling = Tiling(
        rows=recipe.rows,
        columns=recipe.columns,
        size=size,
        shape=cuts.shape,
        crop_bottom=recipe.crop_bottom,
        any_way_up=not recipe.crop_bottom,
    )
    plan = Plan(
        recipe.schedule_for(spec.architecture.depth + 1),
        **recipe.model_dump(
            include={"batch_size", "accumulate", "weight_decay", "patience", "seed", "devices", "nodes"}
        ),
        device=runtime.device,
        bf16=bf16,
    )
    inputs = [
        [photo.key for photo in cuts.photos],
        cuts.masses.tolist(),
        truth.heights.tolist(),
        repr(jobs),
    ]
    key = key_of(CACHE_VERSION, recipe.model_dump(), spec.key, cuts.targets.model_dump(), repr(plan), inputs)

    held_out = np.empty((len(folds.splits), *cuts.masses.shape))
    tilings = [tiling.model_copy(update={"flip": flip}) for flip in recipe.test_flips]
    record = MemberRecord(
        recipe=recipe, backbone=spec, preprocessing=tilings, precision=finest(recipe.precision, "bf16")
    )
    members: list[Member] = []
    logs, views = [], None
    with run_folder(key, runtime.cache) as folder:
        done = [_is_done(folder / str(number)) for number in range(len(jobs))]
        if not all(done):
            views = _load_views(cuts, spec, tiling, recipe, plan)
            bound = "up to " if recipe.patience else ""
            epochs = count(plan.schedule.total_epochs, "epoch")
            log.info("Training %s of %s%s.", count(done.count(False), "network"), bound, epochs)
            log.info("Each epoch's metrics go to %s.", folder / "*" / "metrics.csv")
        for number, job in enumerate(jobs):
            job_folder, started = folder / str(number), time.monotonic()
            if views and not done[number]:
                with _training_on(views, plan):
                    result, history = _train(job, views, truth, recipe, plan, job_folder)
                _say_time_left(time.monotonic() - started, job, jobs[number + 1 :])
            else:
                result = load_file(job_folder / "result.safetensors")
                history = pd.read_csv(job_folder / "history.csv")
            held_out[job.split, job.scored] = result["held_out"]
            logs.append(pd.DataFrame({"network": job.label}, history.index).join(history))
            if job.kept:
                members.append(
                    NetworkMember(record, cuts.targets, prefixed("network", under("network", result)))
                )
    return Fitted(
        members, cuts.targets.reconcile(held_out, recipe.reconcile), pd.concat(logs, ignore_index=True)
    )


def _heights(cuts: Cuts, recipe: NetworkRecipe) -> np.ndarray:
    if "height" not in recipe.auxiliary:
        return np.full(len(cuts.rows), np.nan)
    if np.isnan(cuts.readings[:, 0]).all():
        raise QuadratError(f"The auxiliary height needs a height column, and {cuts.table.name} has none.")
    return cuts.readings[:, 0]


def _jobs(folds: Folds, recipe: NetworkRecipe) -> Iterator[_Job]:
    def job(label: str, split: int, scored: np.ndarray, kept: bool) -> _Job:
        samples, validation = _set_aside(np.flatnonzero(~scored), folds.groups, recipe)
        return _Job(label, split, samples, validation, np.flatnonzero(scored).tolist(), kept)

    for split, (name, assigned) in enumerate(folds.splits.items()):
        for fold in range(assigned.max() + 1):
            label = f"fold {fold + 1} of {assigned.max() + 1}"
            if len(folds.splits) > 1:
                label = f"{name}, {label}"
            yield job(label, split, assigned == fold, kept=recipe.keep == "folds" and split == 0)
    if recipe.keep == "refit":
        yield job("all cuts", 0, np.zeros(len(folds.groups), bool), kept=True)


def _set_aside(rows: Labels, groups: Labels, recipe: NetworkRecipe) -> tuple[list[int], list[int]]:
    """Training rows, and the whole groups among them that early stopping watches instead."""
    if not recipe.patience:
        return rows.tolist(), []
    inner = assign_folds(usable_groups(groups[rows]), max(2, round(1 / recipe.validation_share)), recipe.seed)
    watched = inner == np.argmin(abs(np.bincount(inner) / len(rows) - recipe.validation_share))
    return rows[~watched].tolist(), rows[watched].tolist()


@contextmanager
def _training_on(views: Views, plan: Plan) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise QuadratError(
            "The device ran out of memory. Use --set checkpointing=true, "
            "or a smaller batch_size with a larger accumulate."
        ) from None
    if plan.devices > 1 and launched_processes() == 1:  # the next network's processes need the card empty
        views.move_to(torch.device("cpu"))
        torch.cuda.empty_cache()


def _load_views(cuts: Cuts, spec: BackboneSpec, tiling: Tiling, recipe: NetworkRecipe, plan: Plan) -> Views:
    decoded = read_ahead(lambda photo: tiling.tiles(photo.pixels(tiling.reduction(photo.size))), cuts.photos)
    tiles = list(progress(decoded, len(cuts.photos), "Reading photos"))
    spare = free_memory() / plan.devices
    if plan.device == "cpu":
        spare -= memory_needed(recipe, spec.architecture, plan.bf16)
    is_one_card = plan.device.startswith("cuda") and plan.devices * plan.nodes == 1
    with torch.device(plan.device if is_one_card else "cpu"):  # where it is quicker to make
        backbone = Backbone(spec, tiling.size)
    return Views(tiles, tiling, backbone, recipe.pooling, budget=int(max(spare, 0) / 2))


def _say_time_left(seconds: float, finished: _Job, later: Sequence[_Job]) -> None:
    left = seconds * sum(len(job.samples) for job in later) / len(finished.samples)
    if left > _WORTH_SAYING:
        log.info("Finished %s. The rest should take about %s.", finished.label, duration(left))


def _train(
    job: _Job, views: Views, truth: Truth, recipe: NetworkRecipe, plan: Plan, folder: Path
) -> tuple[Tensors, pd.DataFrame]:
    torch.manual_seed(recipe.seed)
    learner = MassLearner(views, truth, job.samples, recipe)
    history = fit(learner, job.samples, job.validation, plan, folder, job.label)
    device = process_device(plan)
    learner.to(device).eval()
    with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, plan.bf16):
        held_out = learner.estimates(job.scored)
    result = {"held_out": held_out} | prefixed(
        "network", learner.tuned.changes(views.backbone) if job.kept else {}
    )
    if not launched_rank():
        history.to_csv(folder / "history.csv", index=False)
        with atomic(folder / "result.safetensors") as scratch:
            save_tensors(result, scratch)
        with atomic(folder / "sha256") as scratch:
            scratch.write_bytes(checksum(folder / name for name in _RESULTS))
        (folder / CHECKPOINT).unlink()
    return result, history


def _is_done(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / "sha256").read_bytes() == checksum(folder / name for name in _RESULTS)
    return False
