import copy
import json
import os
from pathlib import Path

import pandas as pd
import pytest
from drawing import write_cover, write_plants, write_plots
from helpers import TINY, save_backbone
from hypothesis import settings

import quadrat
from quadrat.biomass.data.synthetic import write_swards
from quadrat.cli.main import main
from quadrat.io.files import cache_root


def pytest_configure():
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # for the test processes, which share the cores


settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUADRAT_CACHE", str(folder))
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        yield cache_root()


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("QUADRAT_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip("no real data: set QUADRAT_DATA")
    return folder


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """Folders of the three real architectures, shrunk, with random weights."""
    root = tmp_path_factory.mktemp("backbones")
    return {
        family: save_backbone(root / family, name, arguments) for family, (name, arguments) in TINY.items()
    }


@pytest.fixture(scope="session")
def cuts(tmp_path_factory):
    """A table of 24 synthetic cuts from 6 dates."""
    table = tmp_path_factory.mktemp("swards") / "cuts.csv"
    write_swards(table, visits=6, photos_per_visit=4, seed=0)
    return table


@pytest.fixture
def rows(cuts):
    """The same cuts as a DataFrame with absolute paths, to vary."""
    table = pd.read_csv(cuts)
    return table.assign(photo=[str(cuts.parent / name) for name in table["photo"]])


@pytest.fixture(scope="session")
def small(backbones):
    """Settings that shrink a ridge recipe."""
    return {"backbone": backbones["dinov2"], "sizes": [56], "precision": "float32"}


@pytest.fixture(scope="session")
def model(cuts, small):
    return quadrat.train("biomass", cuts, set=small, device="cpu")


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "farm"
    model.save(folder)
    return folder


class Finished:
    def __init__(self, status, captured):
        self.status, self.out, self.err = status, captured.out, captured.err

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def plants(tmp_path_factory):
    return write_plants(tmp_path_factory.mktemp("plants"))


@pytest.fixture(scope="session")
def plots(tmp_path_factory):
    """A table of 16 synthetic plot photos and their species."""
    return write_plots(tmp_path_factory.mktemp("plots"))


@pytest.fixture(scope="session")
def small_dense(backbones):
    return {"backbone": backbones["dinov2"], "size": 112, "zoom": 1.0, "precision": "float32"}


@pytest.fixture(scope="session")
def species_model(plants, small_dense):
    return quadrat.train("species", plants, set=small_dense, device="cpu")


@pytest.fixture(scope="session")
def masks(tmp_path_factory):
    """A table of 10 synthetic photos and their masks."""
    return write_cover(tmp_path_factory.mktemp("cover"))


@pytest.fixture(scope="session")
def small_probe(backbones):
    shrunk = {
        "size": 64,
        "pixels_per_patch": 16,
        "taps": [-1],
        "width": 8,
        "views": 48,
        "epochs": 12,
        "final_epochs": 1,
    }
    return shrunk | {
        "backbone": backbones["dinov2"],
        "learning_rate": 0.02,
        "learn_rules": False,
        "precision": "float32",
    }


@pytest.fixture(scope="session")
def cover_model(masks, small_probe):
    return quadrat.train("cover", masks, set=small_probe | {"resolution_cm": 2.0}, device="cpu")


@pytest.fixture(scope="session")
def new_cuts(tmp_path_factory):
    """Synthetic cuts that `model` never saw."""
    write_swards(
        table := tmp_path_factory.mktemp("new-swards") / "cuts.csv", visits=6, photos_per_visit=2, seed=1
    )
    return table


@pytest.fixture(scope="session")
def new_masks(tmp_path_factory):
    """Synthetic photos and masks that `cover_model` never saw."""
    return write_cover(tmp_path_factory.mktemp("new-cover"), photos=8, seed=100)


TASKS = {
    "biomass": ("model", "new_cuts", "weighted_r2"),
    "species": ("species_model", "plots", "f1"),
    "cover": ("cover_model", "new_masks", "miou"),
}


@pytest.fixture(scope="session", params=TASKS)
def task(request, tmp_path_factory):
    """A saved model's folder, the model, a table of held-out truth, and the headline score's key."""
    model, truth = map(request.getfixturevalue, TASKS[request.param][:2])
    model = copy.copy(model)  # a model takes the name of each folder that it is saved in
    model.save(folder := tmp_path_factory.mktemp("contract") / "model")
    return folder, model, truth, TASKS[request.param][2]
