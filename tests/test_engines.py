import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from helpers import TINY, fresh_python, save_backbone
from PIL import Image

from quadrat import QuadratError
from quadrat.io.photos.photo import read_photo
from quadrat.learn.precision import int8_ranges_for, settle_precision
from quadrat.run.pipeline import Pipeline
from quadrat.vision.backbone_spec import describe_backbone, resolve_backbone
from quadrat.vision.engines import Runtime
from quadrat.vision.engines.pytorch import Runner
from quadrat.vision.graph import FeatureRequest, Graph, PooledTaps, Readout
from quadrat.vision.network import Branch
from quadrat.vision.quantise import measure_ranges
from quadrat.vision.tiling import Tiling

CPU = Runtime.choose("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
needs_integers = pytest.mark.skipif(len(CPU.precisions()) == 1, reason="this processor runs float32 only")


@pytest.fixture(scope="module")
def photos(cuts):
    return [read_photo(path) for path in sorted(cuts.parent.glob("cuts/*.jpg"))[:8]]


def request_of(folder, blocks=(2, 4), precision="float32"):
    spec = resolve_backbone(folder)
    tiling = Tiling(rows=1, columns=2, size=spec.architecture.tile_size(60), shape=2.0)
    return FeatureRequest(spec, tiling, PooledTaps(blocks), precision)


def features(request, photos, runtime=CPU):
    return np.array(Pipeline([request], runtime).all(photos))[:, 0]


@pytest.mark.parametrize("family", TINY)
@pytest.mark.parametrize(
    ("device", "engine"),
    [("cpu", "openvino"), ("cpu", "torch"), pytest.param("cuda", "torch", marks=needs_cuda)],
)
def test_features_are_timms(backbones, photos, family, device, engine):
    request = request_of(backbones[family])
    vit = timm.create_model(
        f"local-dir:{backbones[family]}", pretrained=True, img_size=request.tiling.size
    ).eval()
    mean, std = (np.array(vit.pretrained_cfg[key]) for key in ("mean", "std"))
    expected = []
    for photo in photos:
        tiles = request.tiling.tiles(photo.pixels(request.tiling.reduction(photo.size)))
        pixels = torch.tensor((tiles / 255 - mean) / std).float().permute(0, 3, 1, 2)
        with torch.no_grad():
            taps = vit.forward_intermediates(
                pixels, [1, 3], norm=True, output_fmt="NLC", intermediates_only=True
            )
            taps = np.array([(vit.fc_norm(tap) if family == "eva02" else tap).numpy() for tap in taps])
        pooled = [taps.mean(2), taps.max(2), taps.min(2), (taps**3).mean(2)]
        pooled[3] = np.cbrt(pooled[3])
        expected.append(np.stack(pooled, axis=1).mean(2))
    got = features(request, photos, Runtime.choose(device, engine))
    assert got[:, :, :3] == pytest.approx(np.array(expected)[:, :, :3], abs=2e-3)
    assert got[:, :, 3] == pytest.approx(np.array(expected)[:, :, 3], abs=0.05)  # a cube root is steep at 0


@needs_integers
@pytest.mark.parametrize("family", TINY)
def test_integers_stay_close_on_photos_they_were_not_calibrated_on(backbones, photos, family):
    exact = request_of(backbones[family])
    integer = replace(exact, precision="int8", int8_ranges=int8_ranges_for(exact, photos[:4]))
    gap = (features(integer, photos[4:]) - features(exact, photos[4:]))[:, :, 0]
    assert 0 < np.abs(gap).mean() < 0.01


class Convolutions(Readout, Branch):
    key, any_shape, depths = "two convolutions", True, (0,)

    def build(self, backbone):
        torch.manual_seed(0)
        branch = Convolutions()
        branch.first, branch.second = torch.nn.Conv2d(3, 32, 3), torch.nn.Conv2d(32, 8, 3)
        return branch

    def forward(self, states, tiles):
        return self.second(self.first(states[0].permute(0, 3, 1, 2) / 255).relu())


@needs_integers
def test_integer_convolutions_take_pictures_of_any_shape():
    graph = Graph(None, 1, 32, (Convolutions(),))
    tiles = np.random.default_rng(0).integers(0, 255, (1, 40, 56, 3), np.uint8)
    engine = CPU.start(graph, "int8", measure_ranges(graph.build, [tiles]))
    exact = graph.build()(torch.tensor(tiles)[None])[0][0].numpy()
    assert 1e-4 < np.abs(engine.submit(tiles).result()[0] - exact).max() < 0.02


@needs_integers
def test_a_precision_that_changes_the_answer_is_not_allowed(backbones, photos):
    request = request_of(backbones["dinov2"], precision="int8")

    def settled(tolerance):
        return settle_precision(
            [request], lambda outputs: outputs[0][0, 0], np.array(tolerance), photos, CPU, {}
        )[0]

    assert (settled(1.0), settled(1e-7)) == (CPU.precisions()[0], "float32")


@needs_integers
@pytest.mark.parametrize("layer", ["_IntegerLinear", "_IntegerConvolution"])
def test_integers_do_not_overflow_on_a_processor_without_vnni(layer):
    code = """
import numpy as np, openvino as ov, torch
from quadrat.vision.engines import Runtime
torch.manual_seed(0)
linear, inputs = torch.nn.Linear(768, 768).requires_grad_(False), torch.rand(1, 400, 768).round()
layer = Layer(linear, torch.zeros(768), torch.ones(768))
model = ov.convert_model(torch.export.export(layer, (inputs,)), input=[(1, 400, 768)])
outputs = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs.numpy())[0]
print(np.abs(outputs - linear(inputs).numpy()).max() < 0.03, *Runtime.choose("cpu").precisions())
"""
    code = f"from quadrat.vision.quantise import {layer} as Layer" + code
    printed = fresh_python(code, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert printed.split() == ["True", "int8", "float32"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_batches_shrink_to_the_memory(backbones, device):
    graph = request_of(backbones["dinov2"]).graph
    runner = Runner(graph, "float32", device)
    tiles = np.random.default_rng(0).integers(0, 255, (5, *graph.input_shape), np.uint8)
    expected = [runner.run([run])[0][0] for run in tiles]

    def small_card(_, given):
        if len(given[0]) > 1:
            raise torch.OutOfMemoryError

    runner.network.register_forward_pre_hook(small_card)
    assert np.array(runner.run(list(tiles)))[:, 0] == pytest.approx(np.array(expected), abs=0.05)
    assert runner.batch == 1


def test_runs_give_the_same_alone_and_side_by_side(backbones):
    graph = request_of(backbones["dinov2"]).graph
    engine = CPU.start(graph, "float32", None)
    tiles = np.random.default_rng(0).integers(0, 255, (3, *graph.input_shape), np.uint8)
    engine.submit(tiles[0]).cancel()
    alone = [engine.submit(run).result()[0] for run in tiles]
    assert engine.queue_depth == 1
    pending = [engine.submit(run) for run in tiles]
    assert np.array([run.result()[0] for run in pending]) == pytest.approx(np.array(alone), abs=1e-4)
    assert engine.queue_depth > 1


def test_requests_of_one_tiling_share_a_pass(backbones, photos):
    requests = [request_of(backbones["dinov2"], blocks) for blocks in [(2, 4), (1,), (2, 4)]]
    together = Pipeline(requests, CPU)
    assert len(together.passes) == 1
    for request, output in zip(requests, together.all(photos[:1])[0], strict=True):
        assert output == pytest.approx(features(request, photos[:1])[0], abs=1e-3)


def test_the_cache_follows_content_not_names(backbones, photos, tmp_path, monkeypatch):
    request = request_of(backbones["dinov2"])
    first = features(request, photos[:1])
    shutil.copy(photos[0].path, tmp_path / "copy.jpg")
    monkeypatch.setattr(Runtime, "start", lambda *_: pytest.fail("a miss", pytrace=False))
    assert np.array_equal(features(request, [read_photo(tmp_path / "copy.jpg")]), first)

    Image.open(photos[0].path).rotate(180).save(tmp_path / "copy.jpg")
    other_weights = save_backbone(tmp_path / "other", *TINY["dinov2"], seed=1)
    cropped = request.tiling.model_copy(update={"crop_bottom": 0.1})
    for changed, photo, runtime in [
        (request, read_photo(tmp_path / "copy.jpg"), CPU),
        (request_of(other_weights), photos[0], CPU),
        (replace(request, tiling=cropped), photos[0], CPU),
        (replace(request, readout=PooledTaps((3,))), photos[0], CPU),
        (request, photos[0], replace(CPU, cache=False)),
    ]:
        with pytest.raises(pytest.fail.Exception, match="a miss"):
            features(changed, [photo], runtime)


def test_damaged_cache_entries_are_rebuilt(backbones, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("QUADRAT_CACHE", str(tmp_path))
    first = features(request_of(backbones["dinov2"]), photos)
    for path in [*tmp_path.glob("*/features/*/*"), *tmp_path.rglob("*.bin"), *tmp_path.rglob("*.json")]:
        path.write_bytes(path.read_bytes()[:100])
    assert np.array_equal(features(request_of(backbones["dinov2"]), photos), first)


def test_changed_backbone_weights_are_refused(tmp_path):
    request = request_of(save_backbone(tmp_path / "b", *TINY["dinov2"]))
    save_backbone(tmp_path / "b", *TINY["dinov2"], seed=1)
    with pytest.raises(QuadratError, match="not the backbone that this model was trained with"):
        request.graph.build()


def test_backbones_are_described_without_a_download():
    huge = describe_backbone("vit_7b_patch16_dinov3.lvd1689m")
    assert (huge.depth, huge.patch, round(huge.parameters / 1e9, 1)) == (40, 16, 6.7)
    for name, message in [
        ("vit_base_patch16_dinov3", "full tag"),
        ("resnet18.a1_in1k", "not a plain vision"),
    ]:
        with pytest.raises(QuadratError, match=message):
            describe_backbone(name)
