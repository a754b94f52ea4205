"""Synthetic swards of known mass: every leaf that is drawn adds its weight."""

import math
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

_SIZE = (1000, 500)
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
            blade = np.array([x, y]) + step * np.cumsum(
                np.stack([np.cos(turns), np.sin(turns)], axis=1), axis=0
            )
            pen.line(blade.ravel().tolist(), colour, width=3 if kind == "green" else 2)
    drawn = {kind: round(counts[kind] * _GRAMS_PER_LEAF[kind], 3) for kind in counts}
    return image.filter(ImageFilter.GaussianBlur(0.6)), drawn


def write_swards(table: Path, visits: int, photos_per_visit: int, seed: int) -> None:
    """Write a table of synthetic cuts, with its photos in a folder of the same name."""
    random = np.random.default_rng(seed)
    rows: list[dict[str, object]] = []
    folder = table.with_suffix("")
    folder.mkdir(parents=True)
    for visit in range(visits):
        # Photos of one visit share their light and their season, as real ones do.
        light, growth, dryness = random.uniform(0.8, 1.2), random.uniform(0.5, 1.3), random.uniform(0.1, 1)
        for _ in range(photos_per_visit):
            green, dead, clover = random.uniform([8, 2, 0], [60, 30, 16])
            image, grams = draw_sward(
                {"green": green * growth, "dead": dead * dryness, "clover": clover}, light, random
            )
            name = f"synthetic_{len(rows) + 1:02}.jpg"
            image.save(folder / name, quality=90)
            row = {
                "photo": f"{folder.name}/{name}",
                "date": date(2025, 3, 1) + timedelta(weeks=3 * visit),
                "frame": "60x30",
            }
            rows.append(
                row
                | {f"{kind}_g": mass for kind, mass in grams.items()}
                | {"total_g": round(sum(grams.values()), 3)}
            )
    pd.DataFrame(rows).to_csv(table, index=False)


def write_farm_walk(table: Path, paddocks: int, seed: int) -> None:
    """Three photos of each paddock, all on one day."""
    write_swards(table, paddocks, 3, seed)
    rows = pd.read_csv(table)
    rows.assign(date=rows["date"][0], paddock=[f"Paddock {n // 3 + 1}" for n in rows.index]).to_csv(
        table, index=False
    )
