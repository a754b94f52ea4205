"""Synthetic swards of known mass: every leaf that is drawn adds its mass."""

import math
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from quadrat.biomass.data.units import frame_text
from quadrat.vision.frames.synthetic.materials import pipe
from quadrat.vision.frames.synthetic.scene import Scene, View

_SIZE, _FRAME_CM = (1000, 500), (60, 30)
_PHOTO_SIZE = (1360, 1020)
_COLOURS = {"dead": (176, 156, 104), "green": (78, 132, 48), "clover": (44, 112, 66)}
_GRAMS_PER_LEAF = {"dead": 0.02, "green": 0.025, "clover": 0.04}


def draw_sward(
    grams: dict[str, float], light: float, random: np.random.Generator
) -> tuple[Image.Image, dict[str, float]]:
    """A photo of about these masses, and the masses that were in fact drawn."""
    soil = random.normal(1, 0.12, (_SIZE[1] // 4, _SIZE[0] // 4, 1)) * np.array([92, 72, 54]) * light
    image = Image.fromarray(soil.clip(0, 255).astype(np.uint8)).resize(_SIZE, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(image)
    counts = {kind: round(grams[kind] / _GRAMS_PER_LEAF[kind]) for kind in _COLOURS}
    for kind in random.permutation(np.repeat(list(counts), list(counts.values()))):
        shade = light * random.uniform(0.65, 1.35)
        colour = tuple(min(255, int(channel * shade)) for channel in _COLOURS[kind])
        x, y, angle = random.uniform(0, _SIZE[0]), random.uniform(0, _SIZE[1]), random.uniform(0, math.tau)
        if kind == "clover":
            for turn in (angle + leaflet * math.tau / 3 for leaflet in range(3)):
                pen.circle((x + 6 * math.cos(turn), y + 6 * math.sin(turn)), 5.5, colour)
        else:
            step, bend = random.uniform(10, 22), random.normal(0, 0.2)
            turns = angle + bend * np.arange(4)
            steps = step * np.stack([np.cos(turns), np.sin(turns)], axis=1)
            blade = np.array([x, y]) + np.cumsum(steps, axis=0)
            pen.line(blade.ravel().tolist(), colour, width=3 if kind == "green" else 2)
    drawn = {kind: round(counts[kind] * _GRAMS_PER_LEAF[kind], 3) for kind in counts}
    return image.filter(ImageFilter.GaussianBlur(0.6)), drawn


def in_phone_photo(sward: Image.Image, random: np.random.Generator) -> Image.Image:
    """The sward inside a frame of pipe, amid more of the same, as a phone held by hand would see it."""
    turn, *tilt = random.uniform(-12, 12, 3)
    view = View.of_camera(
        _PHOTO_SIZE, _FRAME_CM, fill=random.uniform(0.7, 0.85), turn=turn, tilt=(tilt[0], tilt[1])
    )
    cm_per_pixel = _FRAME_CM[0] / sward.width
    warp = view.to_picture @ np.diag([cm_per_pixel, cm_per_pixel, 1])
    ground = cv2.warpPerspective(np.asarray(sward), warp, _PHOTO_SIZE, borderMode=cv2.BORDER_REFLECT)
    scene = Scene(ground, random)
    scene.lay_frame(view, [replace(pipe(random), width=0.04)] * 4)
    return Image.fromarray(scene.picture())


def write_swards(table: Path, visits: int, photos_per_visit: int, seed: int, uncropped: bool = False) -> None:
    """Write a table of synthetic cuts, with its photos in a folder of the same name."""
    random = np.random.default_rng(seed)
    rows: list[dict[str, object]] = []
    folder = table.with_suffix("")
    folder.mkdir(parents=True)
    for visit in range(visits):
        # Photos of one visit share their light and their season, as real ones do.
        light, growth, dryness = random.uniform(0.8, 1.2), random.uniform(0.5, 1.3), random.uniform(0.1, 1)
        day = date(2025, 3, 1) + timedelta(weeks=3 * visit)
        for _ in range(photos_per_visit):
            green, dead, clover = random.uniform([8, 2, 0], [60, 30, 16])
            wanted = {"green": green * growth, "dead": dead * dryness, "clover": clover}
            image, grams = draw_sward(wanted, light, random)
            if uncropped:
                image = in_phone_photo(image, random)
            name = f"synthetic_{len(rows) + 1:02}.jpg"
            image.save(folder / name, quality=90)
            about = {"photo": f"{folder.name}/{name}", "date": day, "frame": frame_text(_FRAME_CM)}
            masses = {f"{kind}_g": mass for kind, mass in grams.items()}
            rows.append({**about, **masses, "total_g": round(sum(grams.values()), 3)})
    pd.DataFrame(rows).to_csv(table, index=False)


def write_farm_walk(table: Path, paddocks: int, seed: int) -> None:
    """Three uncropped photos of each paddock, all on one day."""
    write_swards(table, paddocks, 3, seed, uncropped=True)
    rows = pd.read_csv(table)
    numbers = rows.index // 3 + 1
    rows = rows.assign(
        date=rows["date"][0], paddock=[f"Paddock {n}" for n in numbers], area_ha=2 + 1.5 * numbers
    )
    rows.to_csv(table, index=False)
