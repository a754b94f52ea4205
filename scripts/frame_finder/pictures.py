"""The frame finder's training pictures: synthetic frames and clutter over real ground."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from quadrat.vision.frames.finder import SIDE
from quadrat.vision.frames.synthetic.materials import MATERIALS, Material, colour, noise
from quadrat.vision.frames.synthetic.scene import Scene, View, draw_blades

BOLD_SHARE = 0.3
# White, black and coloured: ranges of saturation and value, and their shares.
BOLD_SHADES = {((0, 0.08), (0.88, 1.2)): 0.4, ((0, 0.3), (-0.04, 0.2)): 0.35, ((0, 1), (0.3, 1)): 0.25}
# Each set's photos, its share of the pictures, and the long side that its photos are kept at.
GROUNDS = {
    "csiro/train/*.jpg": (0.40, 640),
    "dock/images/*.jpg": (0.11, 800),
    "deepweeds/train/*/*.jpg": (0.17, 256),
    "soy/images/*.jpg": (0.07, 512),
    "peanut/images/*.jpg": (0.07, 512),
    "wheat/images/*.jpg": (0.06, 350),
    "maize/images/train/*.jpg": (0.03, 600),
    "dubai/images/*.jpg": (0.07, 640),
    "seedlings/train/*/*.jpg": (0.02, 150),
}
BARE_SHARES = (0.05, 0.02, 0.33, 0.1, 0.05, 0.03, 0.02, 0.3, 0.1)
MATERIAL_SHARES = {
    "pipe": 0.15, "steel": 0.25, "painted": 0.14, "wood": 0.13, "stick": 0.13, "rule": 0.09, "plain": 0.11,
}  # fmt: skip


def split(data: Path, pattern: str) -> tuple[list[Path], list[Path]]:
    """A set's photos to train on, and the last quarter by name, which is held out."""
    paths = sorted(data.glob(pattern), key=lambda path: path.name)
    cut = len(paths) * 3 // 4
    return paths[:cut], paths[cut:]


class Grounds:
    def __init__(self, data: Path):
        self.sets = [
            [self._read(path, side) for path in split(data, pattern)[0]]
            for pattern, (_, side) in GROUNDS.items()
        ]

    @staticmethod
    def _read(path, side):
        image = Image.open(path)
        image.thumbnail((side, side))
        margin = side // 14  # some crops keep a sliver of their real frame
        return np.asarray(image.convert("RGB"))[margin:-margin, margin:-margin].copy()

    def bare(self, rng):
        """A whole photo with nothing added, mostly of the sets that have roads, stakes and stems."""
        photos = self.sets[rng.choice(len(self.sets), p=BARE_SHARES)]
        return cv2.resize(photos[rng.integers(len(photos))], (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)

    def draw(self, rng, size):
        """A photo, turned and zoomed, and mirrored at its edges until it fills the picture."""
        photos = self.sets[rng.choice(len(self.sets), p=[share for share, _ in GROUNDS.values()])]
        photo = photos[rng.integers(len(photos))]
        zoom = rng.uniform(0.45, 1.3)
        photo = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        reach = int(np.hypot(*size)) + 2
        left, top = rng.integers(reach, size=2).tolist()
        mirrored = cv2.copyMakeBorder(photo, top, reach - top, left, reach - left, cv2.BORDER_REFLECT)
        turn = rng.uniform(0, 360) if rng.random() < 0.4 else 90 * rng.integers(4)
        centre = np.array(mirrored.shape[1::-1]) // 2
        warp = cv2.getRotationMatrix2D(centre.tolist(), float(turn), 1)
        warp[:, 2] += np.array(size) // 2 - centre
        return cv2.warpAffine(mirrored, warp, size, flags=cv2.INTER_CUBIC)


def random_material(rng):
    return MATERIALS[rng.choice(list(MATERIAL_SHARES), p=list(MATERIAL_SHARES.values()))](rng)


def random_view(rng, size):
    shape = rng.choice([1, 1, 1.5, 2, 7 / 3])
    tight = rng.random() < 0.25
    if tight:  # a photo that was cropped to just outside its frame
        shape = max(size) / min(size) * rng.uniform(0.95, 1.05)
    turn = rng.normal(0, 2 if tight else 7) if tight or rng.random() < 0.25 else rng.uniform(0, 180)
    return View.of_camera(
        size,
        (shape, 1) if size[0] > size[1] else (1, shape),
        fill=rng.uniform(0.86, 1.04) if tight else rng.uniform(0.4, 0.95),
        turn=turn,
        tilt=rng.normal(0, 3 if tight else 11, 2).clip(-28, 28),
        shift=rng.uniform(-0.9, 0.9, 2),
        focal_35mm=rng.uniform(24, 50),
    )


def change_outside(rng, ground, view, grounds):
    """An edge without a bar must not pass for one: cut sward, other ground, a blurred or plain border."""
    kind = rng.random()
    if kind < 0.55:
        outside = grounds.draw(rng, ground.shape[1::-1])
    elif kind < 0.75:
        outside = cv2.blur(ground, (int(rng.integers(3, 20)),) * 2)
    elif kind < 0.92:
        outside = cv2.convertScaleAbs(ground[::-1], alpha=rng.uniform(0.5, 1.3))
    else:
        outside = np.full_like(ground, rng.choice([0, 128, 255]))
    inside = cv2.fillConvexPoly(
        np.zeros(ground.shape[:2], np.uint8), view.corners.round().astype(np.int32), 1
    )
    return cv2.copyTo(ground, inside, outside)


def lay_frame(rng, scene, view):
    material = random_material(rng)
    materials = [material] * 4
    if rng.random() < 0.3:
        other = random_material(rng)
        materials = [material, material, other, random_material(rng) if rng.random() < 0.5 else other]
    if rng.random() < 0.15:
        string = Material(colour(rng, (-0.1, 0.2), (0, 0.6), (0.3, 1)), min(material.width / 3, 0.004))
        scene.lay_strings(view, string, rng.choice([2, 3, 4, 5, 10]))
    scene.lay_frame(view, materials, overshoot=rng.uniform(0, 0.25) if rng.random() < 0.3 else 0)
    if material.roundness > 0.2 and rng.random() < 0.35:
        scene.lay_elbows(view, material, material if rng.random() < 0.7 else random_material(rng))


def lay_loose_bars(rng, scene, view):
    """Tapes and poles are bars too. It is the fit of four lines that tells them from a frame."""
    for _ in range(rng.integers(1, 5)):
        start = rng.uniform(-0.2, 1.2, 2) * view.sides
        angle = rng.uniform(0, 2 * np.pi)
        end = start + rng.uniform(0.5, 1.3) * np.array([np.cos(angle), np.sin(angle)])
        scene.lay_bar(view, start, end, random_material(rng))


def draw_clutter(rng, picture):
    """Boots, labels and broad leaves."""
    size = picture.shape[1::-1]
    for _ in range(rng.integers(1, 5)):
        centre, angle = rng.uniform(0, size), rng.uniform(0, 180)
        if rng.random() < 0.5:
            shade = colour(rng, (0, 1), (0, 0.6), (0.03, 0.5)) * 255
            centre[rng.integers(2)] *= 0.1
            axes = rng.uniform((35, 80), (70, 220))
            cv2.ellipse(picture, (centre, axes, angle), shade.tolist(), -1, cv2.LINE_AA)
            cv2.ellipse(picture, (centre, axes * 0.7, angle), (shade * 1.4).tolist(), -1, cv2.LINE_AA)
        else:
            shade = colour(rng, (0, 1), (0, 0.1) if rng.random() < 0.7 else (0.4, 1), (0.7, 1)) * 255
            card = cv2.boxPoints((centre, rng.uniform((25, 25), (90, 70)), angle)).astype(np.int32)
            cv2.fillConvexPoly(picture, card, shade.tolist(), cv2.LINE_AA)
            corner = np.add(centre, (-12, 5)).astype(int).tolist()
            cv2.putText(picture, str(rng.integers(999)), corner, 0, 0.45, (20, 20, 30), 1, cv2.LINE_AA)


def draw_plants(rng, picture, ground, bars):
    """Blades and leaves in the ground's own colours, half of them over the bars."""
    count = int(rng.uniform(3, 16) ** 2)
    roots = rng.uniform(0, picture.shape[1::-1], (count, 2))
    on_bars = np.argwhere(bars[::3, ::3] > 100)[:, ::-1] * 3
    if len(on_bars):
        roots[::2] = on_bars[rng.integers(len(on_bars), size=len(roots[::2]))]
    colours = ground.reshape(-1, 3)[rng.integers(bars.size, size=count)] * rng.uniform(0.8, 1.4, (count, 1))
    if rng.random() < 0.4:
        colours = np.array([colour(rng, (0.12, 0.36), (0.3, 0.9), (0.25, 0.8)) * 255 for _ in roots])
    leaves = count // 5 if rng.random() < 0.5 else 0
    draw_blades(picture, rng, roots[leaves:], colours[leaves:])
    for root, shade in zip(roots[:leaves], colours, strict=False):
        leaf = (root, rng.uniform((4, 10), (16, 40)), rng.uniform(0, 180))
        cv2.ellipse(picture, leaf, shade.tolist(), -1, cv2.LINE_AA)


def relight(rng, picture):
    """Uneven light, and at times the hard shadow of a person or a tree."""
    shape = picture.shape[:2]
    light = 1 + rng.uniform(0, 0.15) * noise(rng, shape, (2, 2))
    if rng.random() < 0.35:
        patches = noise(rng, shape, rng.uniform(0, 6, 2)) + 0.15 * noise(rng, shape, (40, 40))
        light *= 1 - rng.uniform(0.3, 0.75) * np.clip((patches - 0.4) * rng.uniform(3, 20), 0, 1)
    if rng.random() < 0.2:
        body = (rng.uniform(0, shape[::-1]), rng.uniform((70, 250), (250, 900)), rng.uniform(0, 180))
        light *= cv2.blur(cv2.ellipse(np.ones(shape, np.float32), body, rng.uniform(0.35, 0.7), -1), (3, 3))
    return cv2.multiply(picture, cv2.merge([light.astype(np.float32)] * 3), dtype=cv2.CV_8U)


def draw_bold_frame(rng, scene, view):
    """Thick and clean. Without these, flat white is learned as a label, and flat black as a shadow."""
    saturation, value = list(BOLD_SHADES)[rng.choice(len(BOLD_SHADES), p=list(BOLD_SHADES.values()))]
    shade = colour(rng, (0, 1), saturation, value)
    width = np.exp(rng.uniform(np.log(0.012), np.log(0.14)))
    material = Material(shade, width, roundness=rng.choice([0, 0.6]) * rng.random())
    scene.lay_frame(view, [material] * 4)
    if rng.random() < 0.3:
        scene.lay_strings(view, replace(material, width=rng.uniform(0.002, 0.005)), rng.choice([2, 4, 5, 10]))
    if rng.random() < 0.4:
        scene.overgrow(rng.uniform(0.03, 0.3))
    picture = scene.picture(rng.choice([0, 0.6]) * rng.random(), rng.normal(0, 3, 2))
    if rng.random() < 0.35:
        draw_plants(rng, picture, scene.ground, scene.bars)
    return picture


def draw_field_scene(rng, scene, view):
    if rng.random() < 0.8:
        lay_frame(rng, scene, view)
    if rng.random() < 0.55:
        lay_loose_bars(rng, scene, view)
    if rng.random() < 0.3:  # straw and stems
        straw = replace(MATERIALS["stick"](rng), colour=colour(rng, (0.1, 0.25), (0.2, 0.6), (0.5, 1)))
        for start in rng.uniform(-0.2, 1.2, (rng.integers(2, 10), 2)) * view.sides:
            stem = replace(straw, width=rng.uniform(0.003, 0.009), crookedness=1.0)
            scene.lay_bar(view, start, start + rng.normal(0, 0.15, 2), stem, marked=False)
    if rng.random() < 0.55:
        scene.overgrow(rng.uniform(0.15, 0.65) ** 2)
    picture = scene.picture(
        rng.uniform(0, 0.8) * (rng.random() < 0.75), rng.normal(0, rng.choice([1, 3, 8]), 2)
    )
    if rng.random() < 0.35:
        draw_clutter(rng, picture)
    if rng.random() < 0.6:
        draw_plants(rng, picture, scene.ground, scene.bars)
    return relight(rng, picture)


def training_picture(rng, grounds):
    """A picture as the network sees it, and its bars at half that resolution."""
    if rng.random() < 0.12:
        return grounds.bare(rng), np.zeros((SIDE // 2, SIDE // 2), np.uint8)
    shape = rng.choice([1, 4 / 3, 4 / 3, 4 / 3, 3 / 2, 16 / 9, 20 / 9])
    size = (round(510 * shape**0.6), round(510 / shape**0.4))
    view = random_view(rng, size)
    ground = grounds.draw(rng, size)
    if rng.random() < 0.3:  # sunlit grass is more vivid than most of these sets
        grey = cv2.cvtColor(cv2.cvtColor(ground, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        vivid, gain = rng.uniform(1, 2), rng.uniform(0.8, 1.6)
        ground = cv2.addWeighted(ground, vivid * gain, grey, (1 - vivid) * gain, -rng.uniform(0, 50))
    if rng.random() < 0.15:  # dull or smooth ground, against which a bar stands out starkly
        ground = cv2.addWeighted(ground, 0.5, cv2.blur(ground, (61, 61)), rng.uniform(0.1, 0.5), 0)
    if rng.random() < 0.22:
        ground = change_outside(rng, ground, view, grounds)
    scene = Scene(ground, rng)
    picture = (draw_bold_frame if rng.random() < BOLD_SHARE else draw_field_scene)(rng, scene, view)
    picture = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    bars = cv2.resize(scene.bars, (SIDE // 2, SIDE // 2), interpolation=cv2.INTER_AREA)
    # A wire is thinner than a cell of the answer, and must still be marked in full.
    return picture, cv2.divide(bars, np.maximum(cv2.dilate(bars, np.ones((3, 3))), 60), scale=255)
