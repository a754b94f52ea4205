"""Draw the tutorials' synthetic photos, mosaics and tables: python scripts/tutorials/inputs.py FOLDER"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import rasterio
from PIL import ExifTags, Image

from quadrat.biomass.data.synthetic import draw_sward, in_phone_photo, write_swards

PADDOCKS = {"Creek": (6.5, 20), "Hill": (11, 28), "Shed": (3, 38)}  # hectares, and green grams in a frame
GROUND = {"moss": (96, 128, 44), "rock": (142, 140, 136), "soil": (96, 72, 50)}
PLOT_SIDE = 448
TRIAL_SIZE, TRIAL_PIXEL_M, TRIAL_ORIGIN = (1100, 760), 0.01, (500_000, 5_400_000)


def smooth_noise(rng: np.random.Generator, size: tuple[int, int], grain: int) -> np.ndarray:
    coarse = rng.normal(size=(size[1] // grain + 2, size[0] // grain + 2))
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def farm_walk(folder: Path) -> None:
    """Two walks a fortnight apart, as a phone and a notebook would hold them, and cuts to learn from."""
    rng, rows = np.random.default_rng(4), []
    write_swards(folder / "cuts.csv", visits=6, photos_per_visit=4, seed=1, uncropped=True)
    for walk, day in enumerate(["2025:09:04", "2025:09:18"]):
        for paddock, (hectares, green) in PADDOCKS.items():
            (folder / "walks" / paddock).mkdir(parents=True, exist_ok=True)
            for _ in range(2):
                grams = {"green": (green + 11 * walk) * rng.uniform(0.9, 1.1), "dead": 8, "clover": 6}
                exif = Image.Exif()
                exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{day} 09:30:00"
                name = f"walks/{paddock}/IMG_{len(rows) + 1:04}.jpg"
                in_phone_photo(draw_sward(grams, 1.0, rng)[0], rng).save(folder / name, exif=exif, quality=90)
                rows.append({"photo": name, "paddock": paddock, "area_ha": hectares})
    pd.DataFrame(rows).to_csv(folder / "walks.csv", index=False)


def permanent_plots(folder: Path) -> None:
    """Two plots in two years, in which moss spreads. The true maps go in `truth`."""
    size, rows = (PLOT_SIDE, PLOT_SIDE), []
    for name in ("plots", "truth"):
        (folder / name).mkdir(parents=True)
    for number, plot in enumerate("AB"):
        rng = np.random.default_rng(number)
        moss, rock = (smooth_noise(rng, size, 70) + 0.2 * smooth_noise(rng, size, 12) for _ in range(2))
        for year, bare in [(2023, 0.7), (2025, -0.2 + 0.5 * number)]:
            classes = np.where(rock > 0.7, 1, np.where(moss > bare, 0, 2)).astype(np.uint8)
            grain = np.choose(classes, [smooth_noise(rng, size, cells) for cells in (2, 9, 4)])
            pixels = np.array(list(GROUND.values()))[classes] * (1 + 0.14 * grain[..., None])
            pixels += rng.normal(0, 5, pixels.shape)
            name = f"{plot}-{year}"
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                folder / f"plots/{name}.jpg", quality=92
            )
            Image.fromarray(classes).save(folder / f"truth/{name}.png")
            rows.append({"photo": f"plots/{name}.jpg", "plot": plot, "date": f"{year}-07-15"})
    pd.DataFrame(rows).to_csv(folder / "plots.csv", index=False)


def label_points(table: Path) -> None:
    """Stand in for the person who fills in `class`, from the true maps."""
    points, names = pd.read_csv(table), list(GROUND)
    truth = {
        name: Image.open(table.parent / "truth" / f"{Path(name).stem}.png") for name in set(points["photo"])
    }
    points["class"] = [names[truth[row.photo].getpixel((row.x, row.y))] for row in points.itertuples()]
    points.to_csv(table, index=False)


def drone_trial(folder: Path) -> None:
    """Three flights over 6 rows and 2 ranges of three varieties."""
    folder.mkdir(parents=True)
    varieties = {"Early": 1.2, "Middle": 1.0, "Late": 0.75}
    book = [
        {"range": span + 1, "row": row + 1, "variety": list(varieties)[(row + span) % 3]}
        for span in range(2)
        for row in range(6)
    ]
    pd.DataFrame(book).to_csv(folder / "field-book.csv", index=False)
    for day, radius in [("2025-06-02", 8), ("2025-06-16", 14), ("2025-06-30", 21)]:
        rng = np.random.default_rng(0)
        shade = 1 + sum(0.07 * smooth_noise(rng, TRIAL_SIZE, grain) for grain in (2, 7, 90))
        pixels = (shade[..., None] * (138, 112, 84)).clip(0, 255).astype(np.uint8)
        for plot in book:
            left, top = 100 + 150 * (plot["row"] - 1), 80 + 300 * (plot["range"] - 1)
            reach = radius * varieties[plot["variety"]] * rng.uniform(0.92, 1.08)
            for x in (left + 35, left + 75, left + 115):
                for y in range(top + 35, top + 275, 22):
                    _draw_plant(pixels, (x, y), reach, rng)
        pixels = (pixels + rng.normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8)
        grid = rasterio.transform.from_origin(*TRIAL_ORIGIN, TRIAL_PIXEL_M, TRIAL_PIXEL_M)
        shape = {"width": TRIAL_SIZE[0], "height": TRIAL_SIZE[1], "count": 3, "dtype": "uint8"}
        with rasterio.open(folder / f"ortho_{day}.tif", "w", crs=32632, transform=grid, **shape) as mosaic:
            mosaic.write(np.moveaxis(pixels, -1, 0))


def _draw_plant(pixels: np.ndarray, centre: tuple[int, int], reach: float, rng: np.random.Generator) -> None:
    for angle in rng.uniform(0, 2 * np.pi, 9):
        middle = np.add(centre, 0.55 * reach * np.array([np.cos(angle), np.sin(angle)]))
        colour = (np.array([72, 128, 52]) * rng.uniform(0.7, 1.3)).tolist()
        cv2.ellipse(
            pixels, (middle.tolist(), (reach, reach / 2.4), np.degrees(angle)), colour, -1, cv2.LINE_AA
        )


def competition(folder: Path) -> None:
    """Crops in the layout of the Image2Biomass competition's files."""
    write_swards(cuts := folder / "train.csv", visits=6, photos_per_visit=4, seed=3)
    write_swards(test := folder / "test.csv", visits=1, photos_per_visit=1, seed=5)
    wide = pd.read_csv(cuts).rename(columns={"photo": "image_path", "date": "Sampling_Date"})
    wide["GDM_g"] = wide["green_g"] + wide["clover_g"]
    names = {f"{part}_g": f"Dry_{part.title()}_g" for part in ("clover", "dead", "green", "total")}
    targets = [*names.values(), "GDM_g"]
    long = wide.rename(columns=names).melt(["image_path", "Sampling_Date"], targets, "target_name", "target")
    long.round(3).sort_values("image_path").to_csv(cuts, index=False)
    pd.DataFrame({"image_path": pd.read_csv(test)["photo"][0], "target_name": targets}).to_csv(
        test, index=False
    )


DRAW = {
    "farm-walk": farm_walk,
    "permanent-plots": permanent_plots,
    "drone-trial": drone_trial,
    "competition": competition,
}

if __name__ == "__main__":
    for tutorial, draw in DRAW.items():
        draw(Path(sys.argv[1]) / tutorial)
