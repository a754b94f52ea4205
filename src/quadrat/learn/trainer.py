"""The one trainer, a plain loop on Lightning Fabric.

Batches, rates and random draws are all functions of the seed, the epoch and the step. So a run
that resumes from its checkpoint goes on exactly as an unbroken one would.
"""

import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import torch
import torch.utils.deterministic
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.strategies import DDPStrategy
from torch import Tensor, nn

from quadrat.errors import QuadratError
from quadrat.io.files import atomic
from quadrat.learn.launch import launched_processes
from quadrat.learn.schedule import Schedule
from quadrat.messages import Meter, log

CHECKPOINT = "training.pt"
_WORK_PER_SAVE = 20  # a checkpoint is written once the work since the last took this many times as long


class Learner(nn.Module):
    """A network with its data. `forward(samples, epoch)` is the mean training loss of those samples."""

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """By the names in `Schedule.rates`."""
        raise NotImplementedError

    def validation_loss(self, samples: Sequence[int], epoch: int) -> float:
        raise NotImplementedError


def upload(values: Any, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that a GPU has queued."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")


@dataclass(frozen=True)
class Plan:
    schedule: Schedule
    batch_size: int  # per process
    accumulate: int
    weight_decay: float
    patience: int  # epochs without gain on the validation samples before stopping
    seed: int
    device: str
    bf16: bool
    devices: int = 1
    nodes: int = 1
    optimiser: Literal["adamw", "radam", "sgd"] = "adamw"


@dataclass
class _Progress:
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each epoch
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights with the lowest validation loss

    def is_finished(self, plan: Plan) -> bool:
        epochs = len(self.history)
        if epochs >= plan.schedule.total_epochs:
            return True
        if not self.history or "validation_loss" not in self.history[0]:
            return False
        best_epoch = min(self.history, key=lambda row: row["validation_loss"])["epoch"]
        # The backbone gets its chance, however early the head alone levelled off.
        return epochs - max(best_epoch, plan.schedule.frozen_epochs) >= plan.patience


def fit(
    learner: Learner, samples: Sequence[int], validation: Sequence[int], plan: Plan, folder: Path, label: str
) -> pd.DataFrame:
    """Train in place, going on from any checkpoint in `folder`, and return the metrics of each epoch.

    With validation samples the best epoch on them is kept, and otherwise the last.
    """
    if resuming := _is_whole(folder / CHECKPOINT):
        log.info("%s: resuming from its checkpoint.", label)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning_fabric\.")
        fabric = _fabric(plan)
        train = partial(
            _train,
            samples=list(samples),
            validation=list(validation),
            plan=plan,
            folder=folder,
            label=label,
            resuming=resuming,
        )
        fabric.launch(train, learner)  # as an argument, of which each process gets its own copy
    # From the file, since that is all that processes spawned for other devices leave behind.
    last = torch.load(folder / CHECKPOINT, "cpu", weights_only=True)
    learner.cpu().load_state_dict(last["best"] or last["weights"])
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        fabric.barrier()
    return pd.DataFrame(last["history"])


def _train(
    fabric: Any,
    learner: Learner,
    samples: list[int],
    validation: list[int],
    plan: Plan,
    folder: Path,
    label: str,
    resuming: bool,
) -> None:
    """What each process does."""
    network = fabric.setup_module(learner)
    optimiser, progress = _optimiser(learner, plan), _Progress()
    if resuming:
        saved = torch.load(folder / CHECKPOINT, "cpu", weights_only=True)
        learner.load_state_dict(saved["weights"])
        if saved["optimiser"]:
            optimiser.load_state_dict(saved["optimiser"])
        progress = _Progress(saved["history"], saved["best"])
    steps = math.ceil(len(samples) / (plan.batch_size * fabric.world_size))
    epochs_left = plan.schedule.total_epochs - len(progress.history)
    meter = Meter(epochs_left * steps, label, "step", shown=fabric.is_global_zero)
    next_save = 0.0
    while not progress.is_finished(plan):
        epoch, started = len(progress.history), time.monotonic()
        batches = np.array_split(_share_of(samples, plan.seed, epoch, fabric), steps)
        with _repeatable(fabric.device):
            loss = _train_epoch(fabric, network, optimiser, batches, epoch, plan, meter)
        if not math.isfinite(loss):
            raise QuadratError(f"{label}: the loss diverged in epoch {epoch + 1}. Lower the learning rates.")
        row = {"epoch": epoch + 1, "loss": loss}
        if validation:
            row["validation_loss"] = fabric.broadcast(_validation_loss(fabric, learner, validation, epoch))
            if all(row["validation_loss"] < earlier["validation_loss"] for earlier in progress.history):
                progress.best = {
                    name: value.to("cpu", copy=True) for name, value in learner.state_dict().items()
                }
        row |= {f"{name}_rate": rate for name, rate in plan.schedule.rates(epoch).items()}
        progress.history.append(row | {"seconds": round(time.monotonic() - started, 3)})
        meter.note(f"epoch {epoch + 1}, loss {loss:.3f}")
        if fabric.is_global_zero:
            _write_metrics(progress, folder)
            if progress.is_finished(plan):
                _save(learner, {}, progress, folder)  # the optimiser's state would treble the file
            elif time.monotonic() >= next_save:
                next_save = _save(learner, optimiser.state_dict(), progress, folder)
    meter.close()
    fabric.barrier()


def _train_epoch(
    fabric: Any,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batches: Sequence[np.ndarray],
    epoch: int,
    plan: Plan,
    meter: Meter,
) -> float:
    """Returns the mean loss, which is read back from the device only here, once."""
    losses = []
    for step, batch in enumerate(batches):
        torch.manual_seed(np.random.default_rng([plan.seed, epoch, step, fabric.global_rank]).integers(2**62))
        updates = (step + 1) % plan.accumulate == 0 or step + 1 == len(batches)
        with fabric.no_backward_sync(network, enabled=not updates and fabric.world_size > 1):
            loss = network(batch.tolist(), epoch)
            fabric.backward(loss / plan.accumulate)
        if updates:
            rates = plan.schedule.rates(epoch + step / len(batches))
            for group in optimiser.param_groups:
                group["lr"] = rates[group["name"]]
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.detach())
        meter.advance()
    return float(fabric.all_reduce(torch.stack(losses).mean()))


def _share_of(samples: list[int], seed: int, epoch: int, fabric: Any) -> np.ndarray:
    """This process's samples, shuffled. A short share is topped up, as every process must take every step."""
    shuffled = np.random.default_rng([seed, epoch]).permutation(samples)
    shares = np.resize(shuffled, (math.ceil(len(shuffled) / fabric.world_size), fabric.world_size))
    return shares[:, fabric.global_rank]


def _validation_loss(fabric: Any, learner: Learner, samples: list[int], epoch: int) -> float:
    learner.eval()
    with torch.no_grad(), fabric.autocast():
        loss = learner.validation_loss(samples, epoch)
    learner.train()
    return loss


def _optimiser(learner: Learner, plan: Plan) -> torch.optim.Optimizer:
    groups = [{"name": name, "params": group} for name, group in learner.parameter_groups().items() if group]
    if plan.optimiser == "radam":
        return torch.optim.RAdam(groups, weight_decay=plan.weight_decay, foreach=True)
    if plan.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=plan.weight_decay, fused=True)
    return torch.optim.AdamW(groups, weight_decay=plan.weight_decay, fused=True)


def _fabric(plan: Plan) -> Any:
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    device, is_launched = torch.device(plan.device), launched_processes() > 1
    strategy: Any = "auto"
    if plan.devices * plan.nodes > 1:
        torch.multiprocessing.set_sharing_strategy("file_system")  # else a file handle per weight tensor
        strategy = DDPStrategy(
            # Spawning runs only the loop in the new processes. The default would rerun the user's program.
            start_method="popen" if is_launched else "spawn",
            find_unused_parameters=True,
            broadcast_buffers=False,
            process_group_backend="gloo" if sys.platform == "win32" else None,
        )
    return Fabric(
        accelerator=device.type,
        devices=[device.index] if device.index and plan.devices == 1 else plan.devices,
        num_nodes=plan.nodes,
        strategy=strategy,
        precision="bf16-mixed" if plan.bf16 else "32-true",
        # Inside a Slurm allocation but not under srun, Fabric must not look for Slurm's other tasks.
        plugins=None if is_launched else [LightningEnvironment()],
    )


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """Ask a GPU for repeatable kernels. Attention has none, and the user can do nothing about that."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    # That would cost a kernel for each new tensor.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="(?s).*determinis")
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def _write_metrics(progress: _Progress, folder: Path) -> None:
    # Windows refuses while a spreadsheet has it open.
    with suppress(PermissionError), atomic(folder / "metrics.csv", durable=False) as scratch:
        pd.DataFrame(progress.history).to_csv(scratch, index=False)


def _save(learner: Learner, optimiser: dict[str, Any], progress: _Progress, folder: Path) -> float:
    """Write the checkpoint. Returns the time from which another is worth its cost."""
    started = time.monotonic()
    with atomic(folder / CHECKPOINT) as scratch:
        state = {"weights": learner.state_dict(), "optimiser": optimiser, **vars(progress)}
        torch.save(state, scratch)
    return time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - started)


def _is_whole(checkpoint: Path) -> bool:
    with suppress(OSError, BadZipFile), ZipFile(checkpoint) as archive:
        return archive.testzip() is None
    return False
