import shutil

import numpy as np
import pandas as pd
import pytest
from drawing import COVER, draw_cover, write_cover
from helpers import as_options
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score

import quadrat
from quadrat import QuadratError
from quadrat.cover import metrics
from quadrat.cover.data.classes import Class, Legend, read_legend
from quadrat.cover.data.datasets import read_examples
from quadrat.cover.data.masks import read_mask
from quadrat.cover.data.pieces import read_pieces
from quadrat.cover.data.split import split
from quadrat.cover.inference import rules
from quadrat.cover.inference.subject import stated_resolutions
from quadrat.cover.recipe import Rule, load_recipe
from quadrat.errors import PhotoError
from quadrat.learn.folds import FoldOptions
from quadrat.run.sources import list_photos

CHALLENGE = read_legend("challenge")


def test_maps_shares_and_scores_agree_with_the_masks(run, cover_model, tmp_path):
    truth = write_cover(tmp_path / "new", photos=3, seed=50)
    cover_model.save(tmp_path / "m")
    assert (
        run(
            "predict", truth, "-m", tmp_path / "m", "--maps", tmp_path / "maps", "-o", tmp_path / "out.csv"
        ).status
        == 0
    )
    found, mask = Image.open(tmp_path / "maps/0.png"), np.asarray(draw_cover(50)[1])
    assert found.mode == "P"
    assert np.mean(np.asarray(found) == mask) > 0.95
    row = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert row["water_percent"] == pytest.approx(100 * np.mean(np.asarray(found) == 2), abs=1e-3)
    by_model = run("evaluate", truth, "-m", tmp_path / "m", "--json").json
    assert by_model["miou"] > 0.85
    for source in ("out.csv", "maps"):
        assert (
            run("evaluate", truth, "--predictions", tmp_path / source, "--json").json["dice"]
            == by_model["dice"]
        )
    by_shares = quadrat.evaluate(truth, predictions=cover_model.predict(truth))
    assert by_shares["classes"]["water"]["share_error"] == pytest.approx(
        by_model["classes"]["water"]["share_error"], abs=1e-3
    )


def test_maps_never_replace_photos_or_masks(cover_model, masks):
    for folder in ("images", "masks"):
        with pytest.raises(QuadratError, match="is an input"):
            cover_model.predict(masks, maps=masks.parent / folder)


@given(st.integers(0, 10**6))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1, 3, 255], (3, 30), p=[0.6, 0.25, 0.05, 0.1]).astype(np.uint8)
    given = rng.choice([0, 1, 2], (3, 30), p=[0.6, 0.38, 0.02]).astype(np.uint8)
    scores = metrics.score(
        np.stack([metrics.confusion(*pair, 5) for pair in zip(truth, given, strict=True)]), list("abcde")
    )
    each = [f1_score(t[t < 255], g[t < 255], average="macro") for t, g in zip(truth, given, strict=True)]
    assert scores.dice == pytest.approx(np.mean(each))
    assert scores.miou == pytest.approx(
        jaccard_score(truth[truth < 255], given[truth < 255], average="macro")
    )


def cleaned(mask, listed, side=None, rows=1000):
    steps = rules.steps_of(rules.listed_rules(listed, CHALLENGE), CHALLENGE, None)
    strips = [(top, mask[top : top + rows]) for top in range(0, len(mask), rows)]
    return np.concatenate([part for _, part in rules.cleaned(strips, mask.shape[::-1], 14, steps, side, 1)])


def test_the_challenges_rules_in_their_order():
    mask = np.zeros((100, 100), np.uint8)
    mask[:30], mask[40:45], mask[50:55], mask[90:] = 9, 7, 13, 255
    mask[50, 0] = 0  # leaves class 13 with 499 pixels
    assert set(np.unique(cleaned(mask, "challenge"))) == {0, 7, 9, 255}
    mask[70, 70] = 4  # fires the first rule before the second removes it
    assert set(np.unique(cleaned(mask, "challenge"))) == {0, 7, 255}


def test_on_a_mosaic_a_speck_acts_only_nearby_whatever_the_strips():
    mask = np.full((400, 400), 9, np.uint8)
    mask[205, 205] = 4
    results = [cleaned(mask, "challenge", (100, 100), rows) for rows in (7, 64, 400)]
    assert all((found == results[0]).all() for found in results)
    assert (results[0][160:260, 160:260] == 0).all()
    assert (results[0] == 0).sum() == 100 * 100


def test_rules_are_learned_only_where_they_help():
    legend, areas = Legend.of(["soil", "crop", "weed"]), np.array([[900, 100, 0], [900, 0, 100]] * 3)
    speckled = np.array([[[897, 0, 3], [0, 100, 0], [0, 0, 0], [0, 0, 0]]] * 2)
    learned = rules.learn_rules(areas, speckled, legend)
    assert learned == [Rule(if_present="crop", change="weed", to="soil")]
    assert metrics.dice(rules.after_rules(speckled, rules.steps_of(learned, legend, None))) == 1
    together = np.array([[[800, 0, 0], [0, 100, 0], [0, 0, 100], [0, 0, 0]]])
    assert rules.learn_rules(areas, together, legend) == []


def test_every_kind_of_mask_reads_the_same(tmp_path):
    ids, colours = np.array([[0, 7], [255, 7]], np.uint8), {0: (9, 9, 9), 7: (0, 200, 0), 255: (255, 0, 0)}
    legend = Legend(
        classes=[Class(id=0, name="a", colour="#090909"), Class(id=7, name="b", colour="#00c800")],
        ignored=[Class(id=255, name="ignore", colour="#ff0000")],
    )
    rgb, indexed = (
        Image.fromarray(np.array([[colours[v] for v in row] for row in ids], np.uint8)),
        Image.fromarray(ids),
    )
    indexed.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    clear = Image.fromarray(
        np.dstack([np.where(ids[..., None] == 255, 1, rgb), (ids < 255) * 255]).astype(np.uint8)
    )
    kinds = [
        Image.fromarray(ids),
        Image.fromarray(ids).convert("RGB"),
        Image.fromarray(ids.astype(np.uint16)),
    ]
    for image in [*kinds, rgb, rgb.quantize(), indexed, clear]:
        image.save(tmp_path / "mask.png")
        assert read_mask(tmp_path / "mask.png", legend).tolist() == [[0, 1], [255, 1]]
    rgb.putpixel((0, 0), (1, 2, 3))
    rgb.save(tmp_path / "mask.png")
    with pytest.raises(PhotoError, match=r"#010203 \(1 px\)"):
        read_mask(tmp_path / "mask.png", legend)


def test_published_colour_masks_equal_their_ids(data):
    legend = read_legend(data / "dubai/classes.csv")
    for path in (data / "dubai/colour-masks").iterdir():
        assert (read_mask(path, legend) == np.asarray(Image.open(data / "dubai/masks" / path.name))).all()


def test_all_bad_masks_are_named_before_training(run, masks, small_probe, tmp_path):
    shutil.copytree(masks.parent, tmp_path / "set")
    Image.new("L", (96, 80), 9).save(tmp_path / "set/masks/1.png")
    Image.new("L", (50, 50)).save(tmp_path / "set/masks/4.png")
    done = run("train", "cover", tmp_path / "set/masks.csv", "-o", tmp_path / "m", *as_options(small_probe))
    assert done.status == 2
    assert "row 3" in done.err and "no class: 9 (7680 px)" in done.err
    assert "row 6" in done.err and "50×50 px, and its photo 96×80" in done.err


def pieces_of(*sources, **settings):
    recipe = load_recipe("probe", settings)
    return read_pieces([example for source in sources for example in read_examples(source, recipe)], recipe)


def test_the_challenges_layout_and_uavid_train_together(tmp_path):
    for number, (images, labels, mask) in enumerate(
        [
            ("lpcv/IMG/train", "lpcv/GT/train", Image.new("RGB", (96, 80), (7, 7, 7))),
            ("uavid/seq1/Images", "uavid/seq1/Labels", Image.new("RGB", (96, 80), (64, 0, 128))),
        ]
    ):
        for folder, image in ((images, draw_cover(number)[0]), (labels, mask)):
            (tmp_path / folder).mkdir(parents=True)
            image.save(tmp_path / folder / "0.png")
    pieces = pieces_of(tmp_path / "lpcv", tmp_path / "uavid", mapping="uavid")
    assert pieces.legend == CHALLENGE
    assert pieces.areas.argmax(axis=1).tolist() == [7, 13]


def test_a_mapping_merges_and_ignores(masks, tmp_path):
    (tmp_path / "map.csv").write_text("from,to\nWater,soil\n")
    plain, joined = pieces_of(masks), pieces_of(masks.parent, mapping=tmp_path / "map.csv")
    assert joined.legend.names == list(COVER)[:2]
    assert (joined.areas == plain.areas @ [[1, 0], [0, 1], [1, 0]]).all()
    (tmp_path / "map.csv").write_text("from,to\nwater,ignore\n")
    assert (pieces_of(masks, mapping=tmp_path / "map.csv").areas == plain.areas[:, :2]).all()


def test_groups_are_held_out_whole(masks):
    parts = split(pieces_of(masks), FoldOptions(), load_recipe("probe", {}))
    assert sorted(parts.training + parts.validation) == list(range(10))
    assert len(parts.validation) == 2
    assert parts.validation[0] // 2 == parts.validation[1] // 2


def test_a_large_photo_is_read_smaller_and_mapped_at_its_own_size(cover_model, tmp_path):
    image = draw_cover(5)[0]
    image.save(tmp_path / "small.png")
    image.resize((480, 400), Image.Resampling.NEAREST).save(tmp_path / "large.png")
    results = cover_model.with_settings({"longest_side": 96}).predict(tmp_path, maps=tmp_path / "maps")
    assert results["plant_percent"][0] == pytest.approx(results["plant_percent"][1], abs=1)
    assert Image.open(tmp_path / "maps/large.png").size == (480, 400)


def test_segment_takes_arrays_images_and_files(cover_model, tmp_path):
    image, mask = draw_cover(9)
    image.save(tmp_path / "a.png")
    ids, probabilities = cover_model.segment(np.asarray(image), probabilities=True)
    assert np.mean(ids == mask) > 0.95
    assert (cover_model.segment(image) == ids).all() and (
        cover_model.segment(tmp_path / "a.png") == ids
    ).all()
    assert probabilities.sum(axis=2) == pytest.approx(np.ones((80, 96)), abs=1e-5)
    assert np.mean(probabilities.argmax(axis=2) == ids) > 0.995


def test_a_repeated_photo_counts_once_in_training(masks):
    table = pd.read_csv(masks).iloc[[0, 1, 2, 1]].map(lambda cell: masks.parent / str(cell))
    pieces = pieces_of(table[["photo", "mask"]], classes=masks.parent / "classes.csv")
    assert len(pieces.each) == 3


def test_a_photo_that_now_fails_leaves_no_map(cover_model, tmp_path):
    draw_cover(1)[0].save(tmp_path / "a.png")
    cover_model.predict(tmp_path / "a.png", maps=tmp_path / "maps")
    (tmp_path / "a.png").write_bytes(b"damaged")
    assert cover_model.predict(tmp_path / "a.png", maps=tmp_path / "maps")["status"][0] != "ok"
    assert not list((tmp_path / "maps").glob("*.png"))


def test_a_camera_height_gives_the_resolution(cover_model, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 26  # mm, on 35 mm film
    draw_cover(1)[0].resize((400, 300)).save(tmp_path / "a.jpg", exif=exif)
    near, far = (cover_model.predict(tmp_path / "a.jpg", camera_height=cm).iloc[0] for cm in (150, 30))
    assert near["framing"] == "camera height"
    assert pd.notna(near["plant_percent"])
    # The picture's diagonal is 43.267 / 26 of the height, over 500 pixels.
    assert f"its pixels are {30 * 43.267 / 26 / 500:.3g} cm" in far["status"]


@pytest.mark.parametrize(
    ("header", "cell", "cm"),
    [("resolution_cm", 2, 2), ("GSD (mm)", 5, 0.5), ("GSD (cm/px)", 3, 3), ("Resolution", "4000x3000", None)],
)
def test_a_resolution_column_is_read_in_its_unit(masks, header, cell, cm):
    table = pd.DataFrame({"photo": [masks.parent / "images/0.png"], header: [cell]})
    assert stated_resolutions(list_photos(table)) == [cm]
    with pytest.raises(QuadratError, match="--column resolution_mm=gsd"):
        stated_resolutions(list_photos(table[["photo"]].assign(gsd=2)))


def test_results_that_are_fed_back_keep_no_earlier_answer_as_their_own(cover_model, masks):
    photos = pd.DataFrame({"photo": [masks.parent / "images/0.png"], "observer": "A"})
    again = cover_model.predict(cover_model.predict(photos, indices="exg"))
    assert {"observer", "plant_percent", "input_exg"} <= set(again.columns)
    assert not {"exg", "input_plant_percent"} & set(again.columns)


def test_common_classes_get_natural_colours():
    moss, rock = Legend.of(["Moss", "rock"]).colours().values()
    assert moss[1] == max(moss) and max(rock) - min(rock) < 20
