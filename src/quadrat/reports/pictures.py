"""Small pictures for a report. They are drawn afresh, so they carry no EXIF."""

import base64
import io
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from PIL import Image

from quadrat.errors import PhotoError
from quadrat.io.photos.folders import PhotoFinder
from quadrat.io.photos.outline import Outline
from quadrat.io.photos.photo import read_photo
from quadrat.io.scene import Channels, is_mosaic, open_scene
from quadrat.reports.page import Picture
from quadrat.run.threads import read_ahead
from quadrat.vision.tiling import reduction_for

SIDE = 480
MOST_PICTURES = 300


@dataclass(frozen=True)
class Finder:
    """Results name photos as they were given, which is relative to a table or to where the command ran."""

    folders: Sequence[Path]
    known: Mapping[str, Path] = field(default_factory=dict)
    channels: Channels = field(default_factory=Channels)
    searches: Sequence[PhotoFinder] = ()  # for names that a table gave without their extension or folders

    def __call__(self, name: str) -> Path:
        options = [folder / name.replace("\\", "/") for folder in self.folders]
        exact = self.known.get(name) or next((path for path in options if path.is_file()), None)
        return exact or self._search(name) or options[0]

    def _search(self, name: str) -> Path | None:
        for search in self.searches:
            if found := search.at(name) or search.below(name):
                return found[0] if len(found) == 1 else None  # no picture is better than a wrong one
        return None


def small(
    path: Path, side: int = SIDE, outline: Outline | None = None, channels: Channels | None = None
) -> Image.Image:
    if is_mosaic(path):
        with closing(open_scene(path, channels or Channels())) as scene:
            width, height = (max(1, round(length * min(1, side / max(scene.size)))) for length in scene.size)
            return Image.fromarray(scene.read((0, 0, *scene.size), (width, height))[0])
    photo = read_photo(path)
    image = photo.pixels(reduction_for(max(photo.size) / side, margin=1))
    image.thumbnail((side, side))
    return outline.drawn_on(image, max(image.size) / max(photo.size)) if outline else image


def as_jpeg(image: Image.Image) -> bytes:
    Image.frombytes("RGB", image.size, image.convert("RGB").tobytes()).save(
        file := io.BytesIO(), "JPEG", quality=78
    )
    return file.getvalue()


def gallery[T](
    items: Sequence[T], draw: Callable[[T], Image.Image], caption: Callable[[T], tuple[str, str, str]]
) -> list[Picture]:
    def picture(item: T) -> Picture:
        source = None
        with suppress(PhotoError):  # it keeps its caption
            source = "data:image/jpeg;base64," + base64.b64encode(as_jpeg(draw(item))).decode()
        return Picture(source, *caption(item))

    return list(read_ahead(picture, items[:MOST_PICTURES]))


def about_gallery(pictures: Sequence[Picture], wanted: int) -> str:
    remarks = []
    if wanted > len(pictures):
        remarks.append(f"The first {len(pictures)} of {wanted}, flagged ones first.")
    if pictures and not any(picture.source for picture in pictures):
        remarks.append("The photos were not found. Give their folder with --photos.")
    return " ".join(remarks)


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Each photo's file name, with as many of its folders as tell it from the others."""
    parts = {name: PureWindowsPath(name).parts for name in names}  # it knows both kinds of slash
    shortened: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        endings = {name: "/".join(path[-depth:]) for name, path in parts.items()}
        uses = Counter(endings.values())
        shortened = {name: ending for name, ending in endings.items() if uses[ending] == 1} | shortened
    return {name: shortened.get(name, name) for name in parts}
