"""Whether a recipe fits this machine, answered before anything is downloaded or trained."""

import sys
from pathlib import Path

import psutil

from quadrat.errors import QuadratError
from quadrat.vision.backbone_spec import Architecture
from quadrat.vision.engines import Runtime

GB = 2**30
# Openly licensed stand-ins, largest first.
SMALLER_BACKBONES = [f"vit_{size}_patch14_reg4_dinov2.lvd142m" for size in ("large", "base", "small")]


def device_memory(device: str) -> int:
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_properties(device).total_memory
    return min(psutil.virtual_memory().total, _container_limit())


def free_memory() -> int:
    return min(psutil.virtual_memory().available, _container_limit() - psutil.Process().memory_info().rss)


def _container_limit() -> int:
    try:
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    except OSError, ValueError:  # not Linux, or "max"
        return sys.maxsize


def check_inference_fits(architecture: Architecture, runtime: Runtime) -> None:
    # In float32, and twice over while a network is converted for the CPU.
    needed = architecture.parameters * (8 if runtime.engine == "openvino" else 4)
    if not runtime.cluster and needed > (available := device_memory(runtime.device)):
        raise QuadratError(
            f"{architecture.name} needs about {needed / GB:.0f} GB, and device '{runtime.device}' has "
            f"{available / GB:.0f} GB. Use --set backbone={SMALLER_BACKBONES[1]}"
        )
