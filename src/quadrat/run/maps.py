"""Where each photo's map goes, and writing it there."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from quadrat.errors import QuadratError
from quadrat.io.files import PathLike, digest_of, key_of
from quadrat.io.geo.legend_file import legend_file_of
from quadrat.io.outputs.rule import check_all_replaceable, is_own_output, new_output, remove_output
from quadrat.io.photos.photo import MAP_MARK, Photo
from quadrat.io.scene import files_of
from quadrat.messages import progress
from quadrat.run.pipeline import Measured
from quadrat.run.sources import Entry
from quadrat.run.threads import read_ahead
from quadrat.vision.cache import recall_text, remember_text
from quadrat.vision.engines.base import Outputs

_MAP_ENDINGS = (".jpg", ".png", ".tif", ".gpkg")


def map_stems(entries: Sequence[Entry]) -> list[str]:
    """Photos that share a stem get their subfolder, and if need be more, in the name."""
    sources = [entry.path.resolve() for entry in entries]
    stems = {source: entry.path.stem for source, entry in zip(sources, entries, strict=True)}
    for longer in (
        lambda path: f"{path.parent.name}_{path.stem}",
        lambda path: f"{path.parent.name}_{path.stem}_{key_of(str(path))[:8]}",
    ):
        uses = Counter(stem.casefold() for stem in stems.values())  # Windows and macOS ignore case
        stems |= {path: longer(path) for path, stem in stems.items() if uses[stem.casefold()] > 1}
    return [stems[source] for source in sources]


def map_paths(
    entries: Sequence[Entry],
    folder: PathLike,
    suffixes: Sequence[str],
    *,
    overwrite: bool = False,
    inputs: Iterable[object] = (),
    as_polygons: bool = False,
) -> list[Path]:
    """Where the maps go, once it is sure that they and their companions may replace what is there.

    `inputs` are the files that the run reads, apart from the photos and what their tables name.
    """
    folder = Path(folder)
    if folder.is_file():
        raise QuadratError(f"{folder} is a file. --maps names a folder.")
    paths = [folder / f"{stem}{suffix}" for stem, suffix in zip(map_stems(entries), suffixes, strict=True)]
    sources: dict[Path, Path | None] = {}
    for path, entry in zip(paths, entries, strict=True):
        sources[path] = entry.path
        if path.suffix == ".tif":
            sources[legend_file_of(path)] = entry.path
            polygons = path.with_suffix(".gpkg")
            if as_polygons or is_own_output(polygons):  # an earlier map's polygons go with that map
                sources[polygons] = entry.path
    check_all_replaceable(sources, overwrite, chain(inputs, _files_of_entries(entries)))
    return paths


def _files_of_entries(entries: Sequence[Entry]) -> Iterator[Path]:
    """A VRT's tiles, and the masks that a table lists with its photos."""
    for entry in entries:
        if entry.path.suffix.lower() == ".vrt":
            yield from files_of(entry.path)
        for cell in entry.columns.values():
            if entry.listing and isinstance(cell, str) and cell.lower().endswith(_MAP_ENDINGS):
                yield entry.listing.path(cell)


def save_map(image: Image.Image, path: Path, legend: str = "", source: Path | None = None) -> None:
    """A JPEG or a PNG of the photo `source`, marked so that it is never taken for a photo itself."""
    text = PngInfo()
    text.add_text("comment", MAP_MARK)
    text.add_text("legend", legend)
    with new_output(path, source) as scratch:
        image.save(scratch, comment=MAP_MARK, pnginfo=text, quality=88, compress_level=3)


def remove_map(path: Path, source: Path) -> None:
    """Delete the earlier map of a photo that now has none, with its companions."""
    remove_output(path)  # `map_paths` has allowed this one to be replaced
    # A mosaic that can no longer be opened is taken for a photo, whose map has another ending.
    mosaic_map = path.with_suffix(".tif")
    if path == mosaic_map or is_own_output(mosaic_map, source):
        for file in (mosaic_map, legend_file_of(mosaic_map), path.with_suffix(".gpkg")):
            remove_output(file)


def note_drawn(key: str, path: Path) -> None:
    """Record that the file is the map that `key` describes."""
    remember_text(key_of(key, path.suffix), digest_of(path))


def is_drawn(key: str, path: Path) -> bool:
    return path.is_file() and recall_text(key_of(key, path.suffix)) == digest_of(path)


def draw_maps(
    entries: Sequence[Entry],
    targets: Sequence[Path],
    keys: Mapping[int, str],
    pipeline: Callable[[Iterable[Entry]], Iterator[Measured]],
    draw: Callable[[int, Photo, Outputs], Image.Image],
    resumable: bool,
) -> None:
    """Draw the entries that have a key, but for those that an earlier run drew under the same one."""
    for place, entry in enumerate(entries):
        if place not in keys:
            remove_map(targets[place], entry.path)
    places = [place for place, key in keys.items() if not (resumable and is_drawn(key, targets[place]))]

    def write(job: tuple[int, Measured]) -> None:
        place, result = job
        if result.problem or not result.photo:
            remove_map(targets[place], entries[place].path)
            return
        save_map(draw(place, result.photo, result.outputs), targets[place], source=entries[place].path)
        if resumable:
            note_drawn(keys[place], targets[place])

    results = progress(pipeline(entries[place] for place in places), len(places), "Drawing maps")
    deque(read_ahead(write, zip(places, results, strict=True)), maxlen=0)
