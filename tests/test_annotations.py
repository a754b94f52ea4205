"""Labels as other tools export them, against masks that are written out by hand."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from drawing import COVER, grainy, write_mosaic
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

import quadrat
from quadrat import QuadratError
from quadrat.cover.data.annotations.shapes import ellipse, polygon, rectangle
from quadrat.cover.data.classes import Legend
from quadrat.cover.data.datasets import read_examples
from quadrat.cover.recipe import Labelling
from quadrat.io.photos.photo import read_photo

IDS = np.zeros((80, 96), np.uint8)
IDS[10:70, 30:90] = 2
IDS[20:40, 40:60] = IDS[10:30, 10:14] = IDS[50:55, 12:16] = 1
POND, ISLAND = [30, 10, 90, 10, 90, 70, 30, 70], [40, 20, 60, 20, 60, 40, 40, 40]
WEEDS = IDS[:, :20] == 1  # given as run lengths
WEEDS_BY_PYCOCOTOOLS = "Zi0d0l1000hNA??AAg1000^V6"
NAMES = np.array(["background", "plant", "water"])[IDS]
CLASSES = "id,name\n0,soil\n1,plant\n2,water\n"


def put(path, content=None, **options):
    """Text, JSON, an array as a picture, or by default the photo of IDS."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        content = grainy(np.array(list(COVER.values()))[IDS], np.random.default_rng(0))
    if isinstance(content, str | dict):
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path, **options)
    return path


def names_in(source, fallback=None, **settings):
    """For each photo, each pixel's class."""
    masks = []
    for example in read_examples(source, Labelling(**settings), fallback):
        size, names = read_photo(example.entry.path).size, example.labels.legend.names
        places = example.labels.reader(size)((0, 0, *size))
        masks.append(np.array(names + ["-"] * (256 - len(names)))[places])
    return masks


def runs_of(flags):
    return np.diff(np.flatnonzero(np.diff(flags, prepend=False, append=not flags[-1])), prepend=0).tolist()


def write_cvat(root):
    put(root / "images/a.png")
    runs = ", ".join(map(str, runs_of(WEEDS[10:55, 10:16].ravel())))
    return put(
        root / "annotations.xml",
        f"""<annotations><meta><job><labels><label><name>unused</name></label></labels></job></meta>
        <image name="gone.png" width="96" height="80"/><image name="walk/a.png" width="96" height="80">
        <box label="plant" xtl="40" ytl="20" xbr="60" ybr="40" z_order="1"/><tag label="sunny"/>
        <polygon label="water" points="30,10;90,10;90,70;30,70" z_order="0"/><points label="x" points="1,1"/>
        <mask label="plant" rle="{runs}" left="10" top="10" width="6" height="45"/></image></annotations>""",
    )


def write_coco(root, counts=WEEDS_BY_PYCOCOTOOLS):
    for subset in ("train", "val"):
        put(root / f"images/{subset}/a.png", None if subset == "train" else np.zeros((9, 9, 3), np.uint8))
    outlines = [(7, [ISLAND]), (3, [POND]), (7, {"size": [80, 96], "counts": counts})]
    content = {
        "images": [{"id": 5, "file_name": r"C:\Users\kim\a.png", "width": 96, "height": 80}],
        "categories": [{"id": 0, "name": "things"}, {"id": 7, "name": "plant"}, {"id": 3, "name": "water"}],
        "annotations": [{"image_id": 5, "category_id": id, "segmentation": shape} for id, shape in outlines],
    }
    return put(root / "annotations/instances_train.json", content)


def write_plain_coco(root):
    return write_coco(root, runs_of(np.pad(WEEDS, [(0, 0), (0, 76)]).ravel("F")))


def write_yolo(root):
    put(root / "train/images/a.b.png")
    weeds = [[10, 10, 14, 10, 14, 30, 10, 30], [12, 50, 16, 50, 16, 55, 12, 55]]
    lines = [
        " ".join(map(str, [id, *(np.array(ring) / ([96, 80] * 4)).round(6)]))
        for id, ring in [(1, POND), (0, ISLAND), (0, weeds[0]), (0, weeds[1])]
    ]
    put(root / "train/labels/a.b.txt", "\n".join(lines))
    put(root / "train/labels/gone.txt", lines[0])
    return put(
        root / "data.yaml", "path: /content/drive/x\ntrain: ../train/images\nnames: ['plant', 'water']"
    )


def write_labelme(root):
    put(root / "a.png")
    Image.fromarray(WEEDS[10:55, 10:16]).save(png := io.BytesIO(), "PNG")
    bitmap = base64.b64encode(png.getvalue()).decode()
    shapes = [
        {"label": "water", "points": np.reshape(POND, (-1, 2)).tolist()},
        {"label": "plant", "shape_type": "rectangle", "points": [[60, 40], [40, 20]]},
        {"label": "Plant", "shape_type": "mask", "points": [[10, 10], [15, 54]], "mask": bitmap},
    ]
    return put(
        root / "a.json", {"imagePath": "renamed.png", "imageWidth": 96, "imageHeight": 80, "shapes": shapes}
    )


def write_cvat_masks(root):
    put(root / "JPEGImages/a.png")
    put(root / "SegmentationObject/a.png", IDS)
    put(root / "SegmentationClass/a.png", np.uint8([(0, 0, 0), (9, 200, 9), (0, 9, 250)])[IDS])
    put(
        root / "labelmap.txt",
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\nwater:0,9,250::\nplant:9,200,9::",
    )
    return root


def write_roboflow_masks(root):
    put(root / "train/a_jpg.rf.1f.png")
    put(root / "train/a_jpg.rf.1f_mask.png", IDS)
    put(root / "train/_classes.csv", "Pixel Value, Class\n0, background\n1, plant\n2, water\n")
    return root


def write_labelme_masks(root):
    put(root / "a_json/img.png")
    put(root / "a_json/label.png", np.uint8([0, 2, 1])[IDS])
    put(root / "a_json/label_names.txt", "_background_\nwater\nplant\n")
    return root


EXPORTS = [write_cvat, write_coco, write_plain_coco, write_yolo, write_labelme]
EXPORTS += [write_cvat_masks, write_roboflow_masks, write_labelme_masks]


@pytest.mark.parametrize("write", EXPORTS)
def test_every_export_gives_the_same_mask(tmp_path, write):
    for source in (write(tmp_path), tmp_path):
        (names,) = names_in(source)
        assert (np.char.lower(names) == NAMES).all()
    (names,) = names_in(tmp_path, undrawn="unlabelled")
    assert ((names == "-") == (IDS == 0)).all()
    (names,) = names_in(tmp_path, Legend.of(list(COVER)))
    assert ((names == "soil") == (IDS == 0)).all()


def test_an_export_is_scored_against_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "fixtures/format-1")
    assert quadrat.evaluate(write_cvat(tmp_path), quadrat.load("cover"))["classes"]["water"]["iou"] > 0.8


@given(st.lists(st.floats(-20, 60).map(lambda value: round(value, 1) + 0.013), min_size=6, max_size=6))
def test_a_polygon_holds_the_pixels_whose_centres_are_inside(numbers):
    left, top, inside = polygon("a", numbers).patch((40, 30))
    mask = np.zeros((30, 40), bool)
    mask[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
    rows, columns = np.mgrid[:30, :40] + 0.5
    triangle = shapely.Polygon(np.reshape(numbers, (3, 2)))
    is_clear = shapely.distance(triangle.exterior, shapely.points(columns, rows)) > 1e-6
    assert (mask == shapely.contains_xy(triangle, columns, rows))[is_clear].all()


def test_shapes_turn_clockwise():
    assert rectangle("a", (0, 0, 4, 2), 90).corners[0] == pytest.approx([3, -1])
    assert ellipse("a", (50, 50), (30, 10), 90).patch((99, 99))[2].sum() == pytest.approx(
        300 * np.pi, rel=0.02
    )


def test_soil_that_was_drawn_leaves_the_rest_unlabelled(tmp_path):
    file = write_cvat(tmp_path)
    file.write_text(file.read_text().replace("water", "Bare soil"))
    assert set(names_in(file)[0].ravel()) == {"-", "plant", "Bare soil"}


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("0 0.5 0.5 0.2 0.2", "only boxes"),
        ("4 0.1 0.1 0.2 0.2 0.1 0.3", "line 1 .* no class 4"),
        ("0 10 10 20 20 10 30", "line 1 .* from 0 to 1"),
        ("0 0.1 0.1 0.2 0.2 0.1", "line 1 .* pairs"),
    ],
)
def test_what_is_no_outline_is_refused(tmp_path, line, why):
    write_yolo(tmp_path)
    put(tmp_path / "train/labels/a.b.txt", line)
    with pytest.raises(QuadratError, match=why):
        names_in(tmp_path)


@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_labels_follow_their_photo_when_exif_turns_it(tmp_path, orientation, drawn_on):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = np.asarray(ImageOps.exif_transpose(Image.open(put(tmp_path / "ids.png", IDS, exif=exif))))
    expected = np.array(["background", "plant", "water"])[upright]
    put(tmp_path / "masks/images/a.jpg", exif=exif)
    put(tmp_path / "masks/masks/a.png", IDS if drawn_on == "stored" else upright)
    put(tmp_path / "masks/classes.csv", CLASSES.replace("soil", "background"))
    assert (names_in(tmp_path / "masks")[0] == expected).all()
    write_yolo(tmp_path / "yolo")
    put(tmp_path / "yolo/train/images/a.b.png", exif=exif)
    assert (names_in(tmp_path / "yolo")[0] == expected).all()


def test_labels_that_fit_either_way_need_a_word(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    file = write_cvat(tmp_path)
    put(tmp_path / "images/a.png", np.full((80, 96, 3), 90, np.uint8), exif=exif)
    with pytest.raises(QuadratError, match="drawn_on=upright"):
        names_in(file)
    assert (names_in(file, drawn_on="stored")[0] == NAMES[::-1, ::-1]).all()


def write_masks(root, masks, classes="id,name\n0,soil\n1,plant\n"):
    for number, mask in enumerate(masks):
        put(root / f"images/{number}.png")
        put(root / f"masks/{number}.png", mask)
    put(root / "classes.csv", classes)
    return root


def test_white_is_a_class_or_unlabelled_only_on_evidence(tmp_path):
    ones = np.uint8(IDS == 1)
    white, with_gap = ones * np.uint8(255), np.where(IDS == 2, np.uint8(255), ones)

    def plants(masks, *classes):
        return [int((names == "plant").sum()) for names in names_in(write_masks(tmp_path, masks, *classes))]

    assert plants([white, np.dstack([white] * 3)]) == [500, 500]
    assert plants([white, with_gap]) == [0, 500]
    with pytest.raises(QuadratError, match="id 255 with the name 'plant'"):
        plants([white, ones])
    assert plants([white, ones], "id,name\n0,soil\n1,plant\n255,plant\n") == [500, 500]
    assert plants([white, ones], "id,name\n0,soil\n1,plant\n255,ignore\n") == [0, 500]


def test_palettes_that_number_their_colours_differently_are_refused(tmp_path):
    masks = [Image.fromarray(IDS), Image.fromarray(np.uint8([0, 2, 1])[IDS])]
    masks[0].putpalette([0, 0, 0, 0, 200, 0, 0, 0, 200])
    masks[1].putpalette([0, 0, 0, 0, 0, 200, 0, 200, 0])
    with pytest.raises(QuadratError, match="its colour in classes"):
        names_in(write_masks(tmp_path, masks, CLASSES))


@pytest.mark.parametrize(
    ("grid", "fits"),
    [
        ({}, True),
        ({"origin": (500_000.1, 6e6)}, False),
        ({"pixel": (0.04, 0.04)}, False),
        ({"crs": "EPSG:32754"}, False),
    ],
)
def test_a_mask_must_lie_on_its_mosaic(tmp_path, grid, fits):
    write_mosaic(tmp_path / "a.tif", np.full((80, 96, 3), 90, np.uint8))
    write_mosaic(tmp_path / "m.tif", IDS[..., None], **grid)
    put(tmp_path / "classes.csv", CLASSES)
    table = put(tmp_path / "t.csv", "Image file,Ground truth\na.tif,m.tif\n")
    if fits:
        assert (names_in(table)[0] == "water").sum() == (IDS == 2).sum()
    else:
        with pytest.raises(QuadratError, match=r"row 2.*pixels away"):
            names_in(table)


def test_the_challenges_updated_masks_are_found_and_preferred(tmp_path):
    for folder in ("Train/IMG/train", "Val/IMG/val"):
        put(tmp_path / folder / "0.png")
    for folder, value in [("Train/GT/train", 1), ("Train/GT_Updated/train", 10), ("Val/GT/val", 13)]:
        put(tmp_path / folder / "0.png", np.full((80, 96, 3), value, np.uint8))
    assert [names[0, 0] for names in names_in(tmp_path)] == ["person", "vehicle"]


def test_real_exports(data):
    dock = read_examples(data / "dock", Labelling())
    turned = [example.entry.path.name[:8] for example in dock if hasattr(example.labels, "turn")]
    assert (len(dock), turned) == (11, ["APC_1235", "APC_1238", "APC_1239"])
    for example, names in zip(
        read_examples(data / "maize", Labelling()), names_in(data / "maize"), strict=True
    ):
        pixels = np.asarray(read_photo(example.entry.path).pixels(), int)
        is_green = pixels[..., 1] > pixels[..., 0]
        assert is_green[names == "crop"].mean() > 0.6 > 0.2 > is_green[names == "background"].mean()
