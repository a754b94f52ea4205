"""Time and memory of cover on a large synthetic mosaic, with its map.

python benchmarks cover_mosaic [MODEL [SIDE]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from common import DATA, print_machine, print_table, python
from PIL import Image
from rasterio.windows import Window


def generate(path: Path, side: int, tiled: bool) -> None:
    """Soy frames side by side, with 2 mm pixels and a corner of no data."""
    frames = np.hstack(
        [np.asarray(Image.open(file)) for file in sorted((DATA / "soy/images").iterdir())[::5]]
    )
    grid = {"crs": "EPSG:32722", "transform": rasterio.Affine(0.002, 0, 500_000, 0, -0.002, 6_700_000)}
    packing = {
        "tiled": tiled,
        "compress": "deflate",
        "zlevel": 1,
        "bigtiff": "yes",
        "num_threads": "all_cpus",
    }
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, dtype="uint8", nodata=0, **grid, **packing
    ) as dataset:
        for top in range(0, side, 512):
            strip = np.roll(frames, top, axis=1)[: min(512, side - top), :side].clip(1)
            strip[np.arange(side) + np.arange(top, top + len(strip))[:, None] < side // 5] = 0
            dataset.write(np.moveaxis(strip, -1, 0), window=Window(0, top, side, len(strip)))


def main(scratch: Path, model: str, side: int) -> None:
    def run(side: int, tiled: bool):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        generate(folder / "mosaic.tif", side, tiled)
        arguments = [
            "predict",
            folder / "mosaic.tif",
            "-m",
            model,
            "--maps",
            folder / "maps",
            "--device",
            "cpu",
        ]
        return python("-m", "quadrat", *arguments, QUADRAT_CACHE=str(scratch))

    run(1024, tiled=True)  # converts the network
    rows = []
    for layout in ("tiled", "striped"):
        done = run(side, tiled=layout == "tiled")
        rate = side**2 / 1e6 / done.seconds
        rows.append([f"{side:,}", layout, f"{done.seconds:.1f}", f"{rate:.1f}", f"{done.peak_gb:.2f}"])
    print_table(["side, px", "layout", "seconds, with start-up", "megapixels per second", "peak GB"], rows)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        model = sys.argv[1] if sys.argv[1:] else "green-cover"
        main(Path(folder), model, int(sys.argv[2]) if sys.argv[2:] else 20_000)
