import argparse
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from helpers import TINY, fresh_python
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import save, save_file
from test_downloads import hub  # noqa: F401 (a fixture)

import quadrat
from quadrat import QuadratError
from quadrat.run.sources import list_photos
from quadrat.species.classifiers.sources import BUILT_IN
from quadrat.species.precision import checked_on_first_use

WHOLE = {"scales": [1], "jpeg_quality": 0, "threshold": 0, "most_species": 5}


def timm_scores(network, photo, size, stated=None):
    stated = stated or network.pretrained_cfg
    image = Image.open(photo).convert("RGB")
    resized = image.resize(
        [round(side * size / min(image.size)) for side in image.size], Image.Resampling.LANCZOS
    )
    left, top = ((side - size) // 2 for side in resized.size)
    pixels = (np.asarray(resized)[top : top + size, left : left + size] / 255 - stated["mean"]) / stated[
        "std"
    ]
    with torch.no_grad():
        return network.eval()(torch.tensor(pixels).permute(2, 0, 1)[None].float()).softmax(-1)[0].numpy()


def classifier(name, classes, **arguments):
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=classes, **arguments)
    torch.nn.init.normal_(network.get_classifier().weight, std=0.15)
    return network


@pytest.mark.parametrize("family", ["dinov2", "eva02", "resnet"])
def test_a_checkpoint_gives_timms_scores(family, plots, tmp_path):
    name, arguments = TINY.get(family, ("resnet10t", {}))
    network, stated = classifier(name, 5, **arguments), {"mean": [0.4] * 3, "std": [0.3] * 3}
    size = {"dinov2": 70, "eva02": 224, "resnet": 64}[family]
    run = argparse.Namespace(model=name, model_kwargs=arguments, img_size=size, **stated)
    torch.save({"arch": name, "state_dict": network.state_dict(), "args": run}, tmp_path / "best.pth.tar")
    with pytest.raises(QuadratError, match="no class list"):
        quadrat.load(tmp_path / "best.pth.tar")
    (tmp_path / "mine.txt").write_text("a\nb\nc\nd\ne\n")
    model = quadrat.load(
        tmp_path / "best.pth.tar", classes=tmp_path / "mine.txt", set=WHOLE, precision="float32"
    )
    photo = plots.parent / "Alp-7-20210701.png"
    scores = model.predict(photo).set_index("species")["score"].sort_index()
    assert scores.to_numpy() == pytest.approx(timm_scores(network, photo, size, stated), abs=2e-3)


def test_a_checkpoint_with_code_is_refused_unrun(tmp_path):
    class Trap:
        def __reduce__(self):
            return (open, (str(tmp_path / "ran"), "w"))

    (tmp_path / "model.pth").write_bytes(pickle.dumps({"state_dict": Trap()}, protocol=2))
    with pytest.raises(QuadratError, match="does not run"):
        quadrat.load(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def test_plantclef_on_its_real_architecture_and_files(data, tmp_path, monkeypatch):
    """With random weights, in a download cache laid out as the hub's."""
    name, files = "vit_base_patch14_reg4_dinov2", data / "plantclef"
    repository = tmp_path / f"models--{BUILT_IN['plantclef'].replace('/', '--')}"
    (snapshot := repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    network = classifier(name, 7806, init_values=0.3)
    save_file(network.state_dict(), snapshot / "model.safetensors")
    (snapshot / "config.json").write_text(
        json.dumps({"architecture": name, "pretrained_cfg": {"license": "cc-by-nc-4.0"}})
    )
    for listing in ("class_mapping.txt", "species_id_to_name.txt"):
        shutil.copy(files / listing, snapshot)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))

    model = quadrat.load("plantclef", set=WHOLE, engine="torch", precision="float32")
    assert "cc-by-nc-4.0" in model.card
    assert quadrat.load("plantclef", device="cpu").recipe.scales == [3, 4]
    photo = files / "quadrats/CBN-PdlC-F5-20130723.jpg"
    results, expected = model.predict(photo, cropped=True), timm_scores(network, photo, 518)
    best = np.argsort(-expected)[:5]
    ids = np.loadtxt(files / "class_mapping.txt", int)[best]
    names = pd.read_csv(files / "species_id_to_name.txt", sep=";", index_col="species_id")["species"]
    assert results["species"].tolist() == names[ids].tolist()
    assert results["score"].to_numpy() == pytest.approx(expected[best], rel=0.02)

    submission = model.predict(photo, "submission", cropped=True)
    assert submission.iloc[0].tolist() == ["CBN-PdlC-F5-20130723", str(ids.tolist())]
    assert quadrat.evaluate(submission, predictions=results)["f1"] == 1
    example = files / "example_submission.csv"
    scores = quadrat.evaluate(example, predictions=example)
    assert (scores["f1"], scores["photos"], scores["grouped_by"]) == (1, 2105, "the plot in each name")


def test_plantclef_small_is_downloaded_with_the_names_of_the_other_repository(hub, plots, monkeypatch):  # noqa: F811
    network = classifier("mobilenetv4_conv_small", 3)
    stated = {"input_size": [3, 64, 64]}
    config = {
        "architecture": "mobilenetv4_conv_small",
        "label_names": ["30", "10", "20"],
        "pretrained_cfg": stated,
    }
    hub.files = {
        "model.safetensors": save(network.state_dict()),
        "config.json": json.dumps(config).encode(),
        "species_id_to_name.txt": b'"species_id";"species"\n"10";"Poa b"\n"20";"Poa c"\n"30";"Poa a"\n',
    }
    with monkeypatch.context() as patch, pytest.raises(QuadratError, match="nothing has arrived"):
        patch.setattr("quadrat.io.models.hub.STALLED_AFTER_SECONDS", 0.3)
        hub.stalls = True
        quadrat.load("plantclef-small")
    hub.released.set()
    model = quadrat.load("plantclef-small", set=WHOLE, engine="torch", precision="float32")
    photo = plots.parent / "Alp-7-20210701.png"
    results = model.predict(photo).sort_values("species")
    assert results["species_id"].tolist() == ["30", "10", "20"]
    assert results["score"].to_numpy() == pytest.approx(timm_scores(network, photo, 64), abs=2e-3)
    (names,) = hub.cache.rglob("species_id_to_name.txt")
    assert "pc24_all" in str(names)


@pytest.mark.parametrize(("weight", "precision"), [(0.05, "bf16"), (100, "float32")])
def test_a_classifiers_precision_is_checked_on_first_use(plots, tmp_path, monkeypatch, weight, precision):
    """Rounding upsets a head with large weights."""
    monkeypatch.setattr("quadrat.vision.engines.pytorch.device_precisions", lambda _: ("bf16", "float32"))
    name, arguments = TINY["dinov2"]
    network = classifier(name, 3, **arguments).eval().requires_grad_(False)
    torch.nn.init.normal_(network.head.weight, std=weight)
    # Its classes tie on this photo, so that no score is beyond doubt.
    photo = plots.parent / "Alp-7-20210701.png"
    pixels = np.asarray(Image.open(photo).resize((70, 70), Image.Resampling.LANCZOS)) / 255
    pixels = (pixels - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
    network.head.bias -= network(torch.tensor(pixels).permute(2, 0, 1)[None].float())[0]
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": name, "model_args": arguments, "label_names": ["a", "b", "c"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = quadrat.load(tmp_path, set=WHOLE, engine="torch", device="cpu")
    assert checked_on_first_use(model, list_photos(photo)).request.precision == precision


def test_an_adapted_classifier_is_a_model_folder_that_needs_no_torch(plots, tmp_path):
    name, arguments = TINY["dinov2"]
    save_file(classifier(name, 3, **arguments).state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": name, "model_args": arguments, "label_names": ["a", "b", "c"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    original = quadrat.load(tmp_path, set={"scales": [2]})
    adapted = quadrat.adapt(plots, original, set={"top_above": 0.4, "second_below": 0.5})
    assert (adapted.weights.heads[0].weight != original.weights.heads[0].weight).any()
    adapted.save(tmp_path / "m")
    code = "import sys, quadrat; model = quadrat.load(sys.argv[1], device='cpu'); "
    code += "print(len(model.predict(sys.argv[2])), 'torch' in sys.modules)"
    expected = len(adapted.predict(plots))
    assert fresh_python(code, tmp_path / "m", plots).split() == [str(expected), "False"]


def test_a_configuration_cannot_have_timm_read_another_file(tmp_path):
    save_file(classifier("resnet10t", 2).state_dict(), tmp_path / "model.safetensors")
    config = {
        "architecture": "resnet10t",
        "model_args": {"checkpoint_path": "x.pth"},
        "label_names": ["a", "b"],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(QuadratError, match="would load another file"):
        quadrat.load(tmp_path)
