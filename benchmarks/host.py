"""What a photo costs the processor when the network costs nothing, in all and under the GIL.

The part under the GIL cannot be spread over cores, and so caps a GPU or a cluster. It is sampled by py-spy.
Arguments: the tasks to time, and a folder to keep py-spy's stacks in.
"""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import Future
from pathlib import Path

import psutil
from common import print_machine, print_table, save_random_backbone
from stand_ins import PLOTS, SWARDS, copies, plants

import quadrat
from quadrat.vision.engines import Runtime

PHOTOS, WARM_UP = 400, 100
SAMPLES_A_SECOND = 200
_start = Runtime._new_engine


class InstantEngine:
    """Runs the real network once for each shape, and from then on repeats that answer."""

    queue_depth = 8

    def __init__(self, *arguments) -> None:
        self.engine, self.answers = _start(*arguments), {}

    def submit(self, tiles) -> Future:
        if tiles.shape not in self.answers:
            self.answers[tiles.shape] = self.engine.submit(tiles).result()
        future = Future()
        future.set_result(self.answers[tiles.shape])
        return future


def species_model(scratch: Path) -> quadrat.Model:
    """One block of the real width, so that features have their real size."""
    settings = {"backbone": save_random_backbone(scratch / "backbone", depth=1), "precision": "bf16"}
    return quadrat.train("species", plants(6), set=settings)


def processor_seconds() -> float:
    """Of this process and its workers."""
    here = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [here, *here.children(recursive=True)])


def milliseconds(model: quadrat.Model, photos: list[Path], stacks: Path) -> list[str]:
    """For each photo: processor time in all, and under the main process's GIL."""
    model.predict(photos[:WARM_UP])
    spy = ["py-spy", "record", "--gil", "--nonblocking", "--format", "raw", "--rate", str(SAMPLES_A_SECOND)]
    with subprocess.Popen([*spy, "-o", stacks, "-p", str(os.getpid())], stdout=subprocess.PIPE) as sampler:
        sampler.stdout.readline()  # it has started
        started = processor_seconds()
        model.predict(photos[WARM_UP:])
        sampler.send_signal(signal.SIGINT)
        sampler.communicate()
    in_all = processor_seconds() - started
    samples = sum(int(line.rpartition(" ")[2]) for line in stacks.read_text().splitlines())
    return [f"{1000 * in_all / PHOTOS:.1f}", f"{1000 * samples / SAMPLES_A_SECOND / PHOTOS:.2f}"]


def main(scratch: Path, tasks: list[str], kept: Path) -> None:
    jobs = {
        "biomass": (lambda: quadrat.load("pasture", device="cpu"), SWARDS, "2000×1000"),
        "species": (lambda: species_model(scratch), PLOTS["photo"], "640×640"),
        "cover": (lambda: quadrat.load("green-cover", device="cpu"), PLOTS["photo"], "640×640"),
    }
    rows = []
    for task in tasks or jobs:
        load, sources, size = jobs[task]
        Runtime._new_engine = _start  # for training
        model, times = load(), []
        Runtime._new_engine = lambda *arguments: InstantEngine(*arguments)
        for workers in ("0", "2"):
            os.environ["QUADRAT_WORKERS"], name = workers, f"{task}-{workers}"
            times += milliseconds(
                model, copies(sources, WARM_UP + PHOTOS, scratch / name), kept / f"{name}.txt"
            )
        del os.environ["QUADRAT_WORKERS"]
        rows.append([task, size, *times])
    columns = ["ms a photo, in all", "under the GIL"]
    print_table(["task", "JPEG", *columns, *(f"with workers: {name}" for name in columns)], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        folders = [Path(word) for word in sys.argv[1:] if Path(word).is_dir()]
        wanted = [word for word in sys.argv[1:] if not Path(word).is_dir()]
        main(Path(folder), wanted, folders[0] if folders else Path(folder))
