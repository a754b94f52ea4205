import numpy as np
import pytest
import torch
from torch.nn import functional

import quadrat
from quadrat import QuadratError
from quadrat.cover.methods.networks import augment
from quadrat.cover.methods.networks.branch import votes
from quadrat.cover.methods.pidnet import losses
from quadrat.cover.methods.pidnet.network import Pidnet
from quadrat.cover.recipe import load_recipe


@pytest.mark.parametrize(
    ("name", "classes", "head", "training", "expected"),
    [
        ("pidnet-s", 14, "transposed", False, 7_737_966),
        ("pidnet-s", 19, "original", False, 7_625_715),
        ("pidnet-s", 19, "original", True, 7_720_935),
        ("pidnet-m", 19, "original", False, 28_538_515),
        ("pidnet-m", 19, "original", True, 28_763_111),
        ("pidnet-l", 19, "original", False, 36_939_571),
        ("pidnet-l", 19, "original", True, 37_314_311),
    ],
)
def test_published_sizes(name, classes, head, training, expected):
    with torch.device("meta"):
        network = Pidnet(name, classes, head, training).eval()
        assert network(torch.zeros(1, 128, 64, 3)).shape == (1, classes, 128, 64)
    assert sum(parameter.numel() for parameter in network.parameters()) == expected


def test_the_head_is_the_transposed_convolution():
    head, values = Pidnet("pidnet-s", 14, "transposed").eval().final_layer, torch.randn(1, 128, 3, 5)
    expected = head.conv2(head.bn2(head.conv1(head.bn1(values).relu())).relu())
    assert head.conv2.weight.shape == (128, 14, 8, 8)
    torch.testing.assert_close(head(values), expected, atol=1e-4, rtol=1e-4)


def test_starts_from_an_official_layout(tmp_path):
    theirs = Pidnet("pidnet-s", 19, "original", True).state_dict()
    published = (
        "conv1.4.weight layer3_d.downsample.1.bias layer4_d.0.conv3.weight pag3.f_y.0.weight diff4.1.bias "
    )
    published += "spp.scale0.2.weight spp.scale4.3.weight spp.scale_process.2.weight "
    published += "dfm.conv_i.1.bias seghead_d.bn2.bias"
    assert set(published.split()) < set(theirs)
    torch.save(
        {"state_dict": {f"model.{name}": value for name, value in theirs.items()}}, tmp_path / "city.pt"
    )
    ours = Pidnet("pidnet-s", 3, "transposed", True)
    ours.start_from(tmp_path / "city.pt")
    different = {name for name, value in ours.state_dict().items() if not torch.equal(value, theirs[name])}
    assert different == {
        f"{head}.conv2.{part}" for head in ("final_layer", "seghead_p") for part in ("weight", "bias")
    }
    with pytest.raises(QuadratError, match="this size of PIDNet"):
        Pidnet("pidnet-m", 3, "original").start_from(tmp_path / "city.pt")


def test_hard_pixels_by_hand():
    likely, among = torch.tensor([0.99, 0.95, 0.5, 0.2, 0.1]), torch.tensor([True, True, True, True, False])
    weights = torch.tensor([1.0, 1, 2, 1, 1])
    assert losses.hard_mean(-likely.log(), weights, among, 0.9, 1) == pytest.approx(-np.log(0.5**2 * 0.2) / 2)
    assert losses.hard_mean(-likely.log(), weights, among, 0.9, 3) == pytest.approx(
        -np.log(0.95 * 0.5**2 * 0.2) / 3
    )


def test_the_loss_is_finite_with_no_sure_boundary_and_no_label():
    recipe, labels = load_recipe("pidnet", {}), np.zeros((16, 16), np.uint8)
    labels[:, 8:], labels[12:] = 1, 255
    edges = losses.boundaries(labels)
    assert edges[:8].sum(axis=1).tolist() == [4] * 8
    assert not edges[:, :4].any()
    logits, boundary = torch.randn(1, 2, 16, 16), torch.full((1, 1, 16, 16), -5.0)
    truth, edges = torch.tensor(labels)[None].long(), torch.tensor(edges)[None].float()
    only_main = recipe.model_copy(update={"loss_weights": [0, 0, 1, 1]})
    loss = losses.pidnet_loss([logits, logits, boundary], truth, edges, torch.ones(256), only_main)
    assert loss == pytest.approx(functional.cross_entropy(logits, truth, ignore_index=255).item(), rel=1e-5)
    assert (
        losses.pidnet_loss([logits, logits, boundary], truth * 0 + 255, edges, torch.ones(256), recipe) == 0
    )


@pytest.mark.parametrize("seed", range(6))
def test_augmented_labels_stay_on_their_pixels(seed):
    labels = np.kron(np.random.default_rng(seed).integers(0, 2, (5, 7)), np.ones((20, 20))).astype(np.uint8)
    recipe = load_recipe("pidnet", {"size": 64, "augment_chance": 1.0, "turns": True})
    pixels, seen = augment.view(
        np.dstack([labels * 200 + 20] * 3), labels, (50, 70), recipe, np.random.default_rng(seed)
    )
    assert np.mean((pixels[..., 1] > 128)[seen < 255] == seen[seen < 255]) > 0.95


def test_pidnet_learns_and_keeps_its_best_epoch(masks):
    small = {
        "size": 64,
        "epochs": 50,  # with half as many, the score is a matter of the seed
        "batch_size": 4,
        "learning_rate": 0.01,
        "optimiser": "adamw",
        "head": "original",
    }
    model = quadrat.train(
        "cover",
        masks,
        recipe="pidnet",
        set=small | {"scales": [1.0, 1.5], "precision": "float32"},
        device="cpu",
    )
    assert model.validation.dice == pytest.approx(1 - model.training_log["validation_loss"].min(), abs=0.01)
    assert model.validation.dice > 0.6
    assert not any(name.startswith("seghead") for name in model.weights)


@pytest.mark.parametrize("head", ["transposed", "original"])
def test_votes_are_those_of_the_full_logits(head):
    torch.manual_seed(0)
    network, pixels = (
        Pidnet("pidnet-s", 5, head).eval(),
        torch.randint(255, (2, 64, 128, 3), dtype=torch.uint8),
    )
    with torch.no_grad():
        assert torch.equal(network.with_context(pixels, votes)[0], votes(network(pixels)))
