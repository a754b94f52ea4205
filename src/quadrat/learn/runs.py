"""Where a training run happens: its processes, its device, its arithmetic and its folder."""

from contextlib import AbstractContextManager
from pathlib import Path

import torch

from quadrat.errors import QuadratError
from quadrat.io.models.recipes import Precision
from quadrat.learn.launch import launched_processes, launched_rank
from quadrat.learn.trainer import Plan
from quadrat.messages import count
from quadrat.vision.cache import working_folder
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.engines.pytorch import device_precisions


def trains_in_bf16(precision: Precision, runtime: Runtime) -> bool:
    return finest(precision, runtime.precision) != "float32" and "bf16" in device_precisions(runtime.device)


def check_processes(devices: int, nodes: int, device: str) -> None:
    wanted, launched = devices * nodes, launched_processes()
    if (launched > 1 or nodes > 1) and launched != wanted:
        raise QuadratError(
            f"devices × nodes is {wanted}, but this run has {launched} process(es). "
            "Start one per device with torchrun or srun, and --set devices and nodes to match."
        )
    if device.startswith("cuda") and devices > torch.cuda.device_count():
        raise QuadratError(f"devices = {devices}, but there are {count(torch.cuda.device_count(), 'GPU')}.")


def process_device(plan: Plan) -> torch.device:
    """Under torchrun or Slurm, each process keeps to its own card."""
    if plan.device == "cuda" and launched_processes() > 1:
        return torch.device("cuda", launched_rank() % plan.devices)
    return torch.device(plan.device)


def run_folder(key: str, lasting: bool) -> AbstractContextManager[Path]:
    return working_folder(key, lasting or launched_processes() > 1)
