"""What the benchmarks share: the data, and timing a whole process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import quadrat  # noqa: F401 (switches telemetry off, for the baselines' processes too)

DATA = Path(os.environ.get("QUADRAT_DATA", "../shared/data")).resolve()
CSIRO = DATA / "csiro"
VIT_S, VIT_B = (f"vit_{size}_patch14_reg4_dinov2.lvd142m" for size in ("small", "base"))


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_gb: float
    output: str


def python(*arguments: object, **environment: str) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, stderr=errors, env=os.environ | environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.05)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode and "could not be measured" not in (message := errors.read()):
            raise SystemExit(message)
        return Finished(seconds, peak / 1e9, output.read())


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def print_machine() -> None:
    from quadrat.vision.engines import Runtime
    from quadrat.vision.engines.processor import processor_name

    print(f"{processor_name()}, {os.cpu_count()} cores, {Runtime.choose('cpu').precisions()}\n")


def save_random_backbone(folder: Path, name: str = VIT_S, device: str = "cpu", **arguments: int) -> str:
    """A backbone folder that needs no download. Speed does not depend on the weights."""
    import timm
    import torch
    from safetensors.torch import save_file

    name, arguments = name.partition(".")[0], arguments | {"init_values": 0.5}
    with torch.device(device):  # a card makes a large one far sooner
        network = timm.create_model(name, num_classes=0, **arguments).half()
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    normalising = {key: network.pretrained_cfg[key] for key in ("mean", "std")}
    config = {"architecture": name, "model_args": arguments, "num_classes": 0, "pretrained_cfg": normalising}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
