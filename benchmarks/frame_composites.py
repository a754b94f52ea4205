"""Synthetic phone photos of a frame around a real sward, to test the frame finder on.

This shares no code with the pictures that the finder learned from, and draws another way: from above at
1 px a millimetre with Pillow, and then through a random quadrilateral.
"""

import math
import random

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

SIZES = [(2048, 1536), (2048, 1536), (1536, 2048), (2304, 1296), (2400, 1080)]
# Colours, and the least and the greatest width in mm.
STYLES = {
    "PVC pipe": (["#f2f2ee", "#dcdcd6", "#c4c6c8"], 16, 34),
    "steel rod": (["#8a8d90", "#55585c", "#2c2c30", "#6b4630", "#b0b3b6"], 5, 10),
    "painted wire": (["#d22820", "#f07818", "#f0d020", "#2858c8", "#fafafa", "#e858a0"], 4, 8),
    "wood": (["#c8a470", "#9c7448", "#dcc8a0", "#6e5238"], 18, 45),
    "folding rule": (["#f0cc28", "#f0ece0"], 14, 18),
    "flat outline": (["#ffffff", "#ffffff", "#000000", "#ff0000", "#c8c8c8"], 8, 50),
}
_MARGIN = 800  # mm of ground around the frame


def composite(seed: int, sward: Image.Image, other: Image.Image, sides_mm=(700, 300), size=None):
    """A photo whose frame holds `sward`, its inside corners, and the frame's style."""
    dice = random.Random(seed)
    size = size or dice.choice(SIZES)
    coarse = sward.resize(sides_mm, Image.Resampling.LANCZOS)
    plan = _ground(dice, coarse, other)
    style = dice.choice(list(STYLES))
    _add_frame(dice, plan, sides_mm, style)
    _add_clutter(dice, plan, sides_mm)
    corners = _quadrilateral(dice, size, sides_mm)
    inside = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * sides_mm
    photo = _warped(plan, inside + _MARGIN, corners, size)
    # The plan is coarser than the sward's photo. Where nothing was drawn over it, take the photo itself.
    drawn = ImageChops.difference(ImageOps.crop(plan, _MARGIN), coarse)
    untouched = drawn.convert("L").point(lambda gap: 0 if gap else 255)
    sharp = _warped(sward, inside / sides_mm * sward.size, corners, size)
    photo.paste(sharp, mask=_warped(untouched, inside, corners, size))
    return photo, corners, style


def _ground(dice, sward, other):
    kind = dice.choice(["mirrored", "mirrored", "other", "other", "blurred"])
    tile = other.resize((700, 700 * other.height // other.width)) if kind == "other" else sward
    padding = [(_MARGIN, _MARGIN + sward.height), (_MARGIN, _MARGIN + sward.width), (0, 0)]
    plan = Image.fromarray(np.pad(np.asarray(tile), padding, "symmetric"))
    plan = plan.crop((0, 0, sward.width + 2 * _MARGIN, sward.height + 2 * _MARGIN))
    if kind == "blurred":
        plan = plan.filter(ImageFilter.BoxBlur(4))
    plan.paste(sward, (_MARGIN, _MARGIN))
    return plan


def _add_frame(dice, plan, sides, style):
    colours, least, most = STYLES[style]
    width, colour = dice.randint(least, most), dice.choice(colours)
    left, top, right, bottom = _MARGIN, _MARGIN, _MARGIN + sides[0] - 1, _MARGIN + sides[1] - 1
    grass = plan.copy()
    pen = ImageDraw.Draw(plan, "RGBA")

    def ring(gap, thickness, paint, shift=0, radius=0):
        box = np.array([left, top, right, bottom]) + np.array([-1, -1, 1, 1]) * (gap + thickness) + shift
        pen.rounded_rectangle(box.tolist(), radius, outline=paint, width=thickness)

    if dice.random() < 0.6:
        ring(0, width, (0, 0, 0, dice.randint(40, 130)), shift=dice.randint(2, 9))
    if dice.random() < 0.15:
        for share in (0.25, 0.5, 0.75):
            x, y = left + share * sides[0], top + share * sides[1]
            pen.line([x, top, x, bottom], "#e8e8e0", 2)
            pen.line([left, y, right, y], "#e8e8e0", 2)
    radius = width if style in ("PVC pipe", "steel rod") else 0
    ring(0, width, colour, radius=radius)
    if radius:
        ring(0, max(1, width // 5), (0, 0, 0, 60))
        ring(width // 2, max(1, width // 5), (255, 255, 255, 70), radius=radius // 2)
    if style == "wood":
        for _ in range(5):
            ring(dice.randrange(width - 1), 1, (60, 35, 10, dice.randint(20, 90)))
    if style == "folding rule":
        for x in range(left, right, 10):
            pen.line([x, top - width // 2, x, top - 1], "black")
            pen.line([x, bottom + 1, x, bottom + width // 2], "black")
        for y in range(top, bottom, 10):
            pen.line([left - width // 2, y, left - 1, y], "black")
            pen.line([right + 1, y, right + width // 2, y], "black")

    leaves = Image.new("L", plan.size)
    cutter = ImageDraw.Draw(leaves)
    for _ in range(dice.choice([0, 30, 80, 160])):
        x, y = dice.uniform(left, right), dice.uniform(top, bottom)
        x, y = dice.choice([(x, top), (x, bottom), (x, top), (x, bottom), (left, y), (right, y)])
        dx, dy = dice.gauss(0, 35), dice.gauss(0, 35)
        if dice.random() < 0.12:
            cutter.circle((x, y), dice.uniform(8, 28), 255)
        else:
            cutter.line([x - dx, y - dy, x + dx, y + dy], 255, dice.randint(2, 6))
    plan.paste(grass, mask=leaves)


def _add_clutter(dice, plan, sides):
    pen = ImageDraw.Draw(plan, "RGBA")
    below, above = _MARGIN + sides[1] + 60, _MARGIN - 60
    if dice.random() < 0.4:  # boots
        for x in (_MARGIN + dice.randint(50, 200), _MARGIN + dice.randint(330, 450)):
            pen.rounded_rectangle([x, below, x + 110, below + 300], 50, dice.choice(["#1c2418", "#4a3020"]))
    if dice.random() < 0.4:  # a label
        x = _MARGIN + dice.randint(0, sides[0] - 100)
        pen.rectangle([x, above - 75, x + 120, above], "#f4f4f0")
        pen.text((x + 12, above - 62), f"P{dice.randint(1, 99)}", "black", font_size=44)
    if dice.random() < 0.25:  # a tape
        ends = [0, above - dice.randint(-10, 160), plan.width, above - dice.randint(-10, 160)]
        pen.line(ends, dice.choice(["#f0d830", "#f0f0f0"]), 13)
    if dice.random() < 0.3:  # the photographer's shadow, beside the sward
        x = dice.choice([_MARGIN - 330, _MARGIN + sides[0] - 10])
        pen.ellipse([x, _MARGIN - 100, x + 340, plan.height], (0, 0, 10, 120))


def _quadrilateral(dice, size, sides):
    turn = math.radians(dice.gauss(0, 8) if dice.random() < 0.75 else dice.uniform(-90, 90))
    turn += math.pi / 2 if size[1] > size[0] else 0
    points = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * sides / max(sides)
    points = points @ np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    points /= (1 + points @ [dice.uniform(-0.08, 0.08), dice.uniform(-0.2, 0.1)])[:, None]
    points += [[dice.gauss(0, 0.012) for _ in "xy"] for _ in range(4)]
    points -= points.min(axis=0)
    points *= dice.uniform(0.55, 0.93) / (points.max(axis=0) / size).max()
    return points + (size - points.max(axis=0)) * [dice.uniform(0.25, 0.75) for _ in "xy"]


def _warped(image, source, target, size):
    matrix = cv2.getPerspectiveTransform(np.float32(source) - 0.5, np.float32(target) - 0.5)
    border = cv2.BORDER_CONSTANT if image.mode == "L" else cv2.BORDER_REFLECT
    return Image.fromarray(cv2.warpPerspective(np.asarray(image), matrix, size, borderMode=border))
