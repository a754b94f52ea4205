"""What a photo costs the processor when the network costs nothing, in all and under the GIL.

The part under the GIL cannot be spread over cores, and so caps a GPU or a cluster. It is sampled by py-spy.
Arguments: the tasks to time, and a folder to keep py-spy's stacks in.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from pathlib import Path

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


def alone(model: quadrat.Model, photos: list[Path], stacks: Path) -> list[float]:
    """Seconds of processor time in all, and under the GIL."""
    os.environ["QUADRAT_WORKERS"] = "0"
    model.predict(photos[:4])
    spy = ["py-spy", "record", "--gil", "--nonblocking", "--format", "raw", "--rate", str(SAMPLES_A_SECOND)]
    with subprocess.Popen([*spy, "-o", stacks, "-p", str(os.getpid())], stdout=subprocess.PIPE) as sampler:
        sampler.stdout.readline()  # it has started
        started = time.process_time()
        model.predict(photos[WARM_UP:])
        in_all = time.process_time() - started
        sampler.send_signal(signal.SIGINT)
        sampler.communicate()
    samples = sum(int(line.rpartition(" ")[2]) for line in stacks.read_text().splitlines())
    return [in_all, samples / SAMPLES_A_SECOND]


def with_workers(model: quadrat.Model, photos: list[Path]) -> list[float]:
    """Seconds of the main process: in all, and outside the kernel, which copies arrays without the GIL.

    py-spy would also count the time for which a worker has taken its core.
    """
    os.environ["QUADRAT_WORKERS"] = "2"
    model.predict(photos[:WARM_UP])
    before = os.times()
    model.predict(photos[WARM_UP:])
    after = os.times()
    return [after.user + after.system - before.user - before.system, after.user - before.user]


def main(scratch: Path, tasks: list[str], kept: Path) -> None:
    jobs = {
        "biomass": (lambda: quadrat.load("pasture", device="cpu"), SWARDS, "2000×1000"),
        "species": (lambda: species_model(scratch), PLOTS["photo"], "640×640"),
        "cover": (lambda: quadrat.load("green-cover", device="cpu"), PLOTS["photo"], "640×640"),
    }
    rows = []
    for task in tasks or jobs:
        load, sources, size = jobs[task]
        Runtime._new_engine, os.environ["QUADRAT_WORKERS"] = _start, "0"  # for training
        model = load()
        Runtime._new_engine = lambda *arguments: InstantEngine(*arguments)
        photos = copies(sources, 2 * (WARM_UP + PHOTOS), scratch / task)
        seconds = alone(model, photos[::2], kept / f"{task}.txt") + with_workers(model, photos[1::2])
        rows.append([task, size, *(f"{1000 * part / PHOTOS:.2f}" for part in seconds)])
    columns = [
        "ms a photo, one process",
        "under the GIL",
        "with workers: the main process",
        "outside the kernel",
    ]
    print_table(["task", "JPEG", *columns], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        folders = [Path(word) for word in sys.argv[1:] if Path(word).is_dir()]
        wanted = [word for word in sys.argv[1:] if not Path(word).is_dir()]
        main(Path(folder), wanted, folders[0] if folders else Path(folder))
