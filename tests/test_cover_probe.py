"""The probe's views and crops, and its choice of a cheaper setting."""

import numpy as np
import pytest
import torch
from drawing import draw_cover

import quadrat
from quadrat.cover import training
from quadrat.cover.data.pieces import Pieces
from quadrat.cover.data.split import Split
from quadrat.cover.methods.probe.economy import can_judge, cheaper_recipes, is_as_good
from quadrat.cover.methods.probe.views import Views
from quadrat.cover.precision import keeps_the_map
from quadrat.cover.recipe import load_recipe


def test_a_crop_keeps_pixels_labels_and_tokens_together_around_a_labelled_patch():
    rows, columns = np.mgrid[:64, :64].astype(np.uint8)
    pictures = [np.dstack([np.full_like(rows, view), rows, columns]) for view in range(3)]
    labels = np.full((3, 64, 64), 255, np.uint8)
    labels[0, 0, 0] = labels[1, 63, 20] = labels[2, 30, 41] = 1
    tokens = (picture[::8, ::8].astype(np.float16) for picture in pictures)
    views = Views.of(list(zip(pictures, labels, strict=True)), tokens, (torch.arange(256) < 2).float())

    torch.manual_seed(0)
    asked, corners = [0, 1, 2] * 60, set()
    for view, *crop in zip(asked, *views.crops(torch.tensor(asked), patches=3), strict=True):
        top, left = crop[0][0, 0, 1:].tolist()
        part = np.s_[top : top + 24, left : left + 24]
        expected = pictures[view][part], labels[view][part], pictures[view][part][::8, ::8]
        assert all(map(np.array_equal, crop, expected, strict=True))
        assert (crop[1] == 1).sum() == 1
        corners.add((view, top, left))
    assert sum(view == 2 for view, _, _ in corners) == 9


def confusions(wrong, area=1000):
    """Of photos with two classes, each of which has `wrong` pixels of the other."""
    return np.array([[[area - n, n], [n, area - n], [0, 0]] for n in wrong])


def test_a_cheaper_probe_must_be_shown_to_be_as_good():
    full = confusions([50] * 8)
    assert is_as_good(confusions([53] * 8), full)  # 0.005 lower on every photo
    assert not is_as_good(confusions([58] * 8), full)
    assert not is_as_good(confusions([0, 100] * 4), full)  # the same score, but the photos disagree


def test_a_gain_on_one_class_does_not_excuse_a_loss_on_another():
    full = np.array([[[9000, 100, 0], [100, 900, 0], [0, 0, 100], [0, 0, 0]]] * 8)
    cheap = np.array([[[9100, 0, 0], [0, 1000, 0], [10, 0, 90], [0, 0, 0]]] * 8)
    assert not is_as_good(cheap, full)


def test_a_class_in_few_held_out_photos_cannot_be_judged():
    pieces = Pieces(None, None, {}, areas=np.array([[9, 1]] * 5 + [[9, 0]] * 5))
    assert can_judge(pieces, Split([0, 9], [1, 2, 3, 4, 5]))
    assert not can_judge(pieces, Split([0, 1], [2, 3, 4, 5, 6, 7, 8, 9]))


def test_cheaper_settings_widen_the_patches_and_then_drop_blocks():
    cheaper = cheaper_recipes(load_recipe("probe", {"taps": [6, -1]}), depth=12)
    assert [(recipe.pixels_per_patch, recipe.taps) for recipe in cheaper] == [(16, [6, 12]), (16, [3, 6])]
    assert cheaper_recipes(cheaper[0], depth=12) == []


@pytest.mark.parametrize(("verdict", "patch"), [(True, 16), (False, 8)])
def test_training_ships_the_setting_that_was_kept(masks, small_probe, monkeypatch, tmp_path, verdict, patch):
    monkeypatch.setattr(training, "is_as_good", lambda cheap, full: verdict)
    settings = small_probe | {"pixels_per_patch": 8, "economise": True, "validation_share": 0.5}
    quadrat.train("cover", masks, set=settings, device="cpu", engine="torch").save(tmp_path / "model")
    model = quadrat.load(tmp_path / "model", engine="torch")
    picture, truth = draw_cover(77)
    assert model.record.recipe.pixels_per_patch == patch
    assert np.mean(model.segment(picture) == np.asarray(truth)) > 0.9


@pytest.mark.parametrize(
    ("plants_lost", "weeds_lost", "is_kept"), [(40, 0, True), (60, 0, False), (0, 4, True), (0, 20, False)]
)
def test_coarser_arithmetic_must_keep_even_a_rare_class(plants_lost, weeds_lost, is_kept):
    exact = np.repeat([0, 1, 2], [6970, 3000, 30])
    coarse = exact.copy()
    coarse[6970 : 6970 + plants_lost] = coarse[9970 : 9970 + weeds_lost] = 0
    changes = (np.eye(3)[coarse] - np.eye(3)[exact]).T.reshape(1, 3, 100, 100)
    assert keeps_the_map(changes, np.bincount(exact) / len(exact)) == is_kept
