"""PIL images and arrays as photos. Each becomes a lossless file for the run, and so takes the usual path."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike
from quadrat.io.tables.roles import Role
from quadrat.run.sources import Entry, list_photos

Pixels = Image.Image | NDArray[Any]
Photos = PathLike | pd.DataFrame | Pixels | Iterable[PathLike | Entry | Pixels]


@contextmanager
def listed(photos: Photos, roles: Sequence[Role] = ()) -> Iterator[list[Entry]]:
    """The entries of anything that the API takes as photos."""
    if isinstance(photos, str | os.PathLike | pd.DataFrame):
        yield list_photos(photos, roles)
        return
    with ExitStack() as stack:
        sources: list[Any] = [photos] if _is_one_picture(photos) else list(photos)  # type: ignore[arg-type]
        in_memory = [
            place for place, item in enumerate(sources) if isinstance(item, Image.Image | np.ndarray)
        ]
        if in_memory:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            for place in in_memory:
                sources[place] = _saved(sources[place], f"image {place + 1}", folder)
        for item in sources:
            if not isinstance(item, str | os.PathLike | Entry):
                raise QuadratError(f"A photo is a path, a PIL image or an array, not {item!r:.40}.")
        yield list_photos(sources, roles)


def _is_one_picture(photos: object) -> bool:
    if isinstance(photos, np.ndarray):
        return photos.dtype.kind in "biuf" and photos.ndim < 4  # else file names, or a batch
    return isinstance(photos, Image.Image)


def as_image(pixels: Pixels) -> Image.Image:
    """An array is height × width × RGB or RGBA: whole numbers to 255, or fractions to 1."""
    if isinstance(pixels, Image.Image):
        return pixels
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise QuadratError(f"An array must be height × width × 3 (RGB), and this one is {pixels.shape}.")
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 255:
        raise QuadratError(
            f"An array must hold 0 to 255, or fractions from 0 to 1, and this one holds {low:g} to {high:g}."
        )
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels * (255 if high <= 1 else 1))
    return Image.fromarray(pixels.astype(np.uint8))


def _saved(pixels: Pixels, name: str, folder: Path) -> Entry:
    try:
        image = as_image(pixels)
        profile = image.info.get("icc_profile")
        if image.mode in ("CMYK", "YCbCr", "HSV", "F"):  # which PNG cannot hold
            image, profile = image.convert("RGB"), None
        image.save(
            path := folder / f"{name}.png", compress_level=0, exif=image.getexif(), icc_profile=profile
        )
    except (QuadratError, OSError, ValueError) as error:
        raise QuadratError(f"{name}: {error}") from None
    return Entry(name, path)
