"""Photos of single plants: a subfolder per species, or a table of photo and species."""

import os
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from quadrat.errors import QuadratError
from quadrat.io.photos.folders import photos_in
from quadrat.io.photos.photo import Photo, is_map
from quadrat.io.tables.shared_roles import PHOTO
from quadrat.io.tables.table import TableSource, name_of, read_table
from quadrat.learn.folds import FoldOptions, Folds, Labels, plan_folds
from quadrat.learn.photos import inspect_photos
from quadrat.messages import count, log
from quadrat.run.framing import framed
from quadrat.run.sources import Entry, entries_of
from quadrat.species.data.columns import GENUS, SPECIES, species_cells
from quadrat.species.data.names import BACKGROUND, name_list, spelling_of


@dataclass(frozen=True)
class Plants:
    source: str
    species: list[str]
    entries: list[Entry]
    photos: list[Photo]
    labels: Labels  # the background comes after the species
    unreadable: dict[str, str]

    @property
    def has_background(self) -> bool:
        return bool((self.labels == len(self.species)).any())


def read_plants(data: TableSource) -> Plants:
    folder = Path(data) if isinstance(data, str | os.PathLike) and Path(data).is_dir() else None
    entries, names = _from_folder(folder) if folder else _from_table(data)
    spellings = {spelling_of(name): name for name in sorted(set(names), reverse=True)}
    species = sorted(name for name in spellings.values() if name.casefold() != BACKGROUND)
    places = {spelling_of(name): place for place, name in enumerate(species)}
    classes = {name: places.get(spelling_of(name), len(species)) for name in set(names)}

    photos, unreadable = inspect_photos(entries)
    kept = _distinct(entries, photos, [classes[name] for name in names])
    plants = Plants(
        name_of(data),
        species,
        [entries[place] for place in kept],
        [photos[place] for place in kept],
        np.array([classes[names[place]] for place in kept], np.int64),
        unreadable,
    )
    _check_enough(plants)
    return plants


def _distinct(entries: list[Entry], photos: dict[int, Photo], classes: list[int]) -> list[int]:
    """The places of the photos to learn from. A photo that is filed under two species teaches neither."""
    copies = defaultdict(list)
    for place, photo in photos.items():
        copies[photo.key].append(place)
    kept = []
    for places in copies.values():
        if len({classes[place] for place in places}) == 1:
            kept.append(places[0])
        else:
            names = " and ".join(entries[place].name for place in places)
            log.warning("Leaving out %s: they are the same photo, of different species.", names)
    if repeated := len(photos) - len(copies):
        log.info("Leaving out %s that came twice.", count(repeated, "photo"))
    return kept


def _from_folder(folder: Path) -> tuple[list[Entry], list[str]]:
    found = sorted(path for path in photos_in(folder) if not is_map(path))
    if loose := [path for path in found if path.parent == folder]:
        raise QuadratError(
            f"{loose[0]} is in no subfolder. Put each photo in a subfolder named after its species."
        )
    if not found:
        raise QuadratError(f"{folder} holds no photos. It needs a subfolder of photos for each species.")
    names = [unicodedata.normalize("NFC", path.relative_to(folder).parts[0].strip()) for path in found]
    return [Entry(path.as_posix(), path) for path in found], names


def _from_table(source: TableSource) -> tuple[list[Entry], list[str]]:
    """A photo with corners is learned inside them. No frame is looked for around a single plant."""
    table = read_table(source, roles=[SPECIES, GENUS])
    key = table.need(SPECIES).key
    entries: list[Entry] = list(framed(entries_of(table)))
    names = species_cells(table)[[entry.row for entry in entries]].tolist()
    for entry, name in zip(entries, names, strict=True):
        if not name or ";" in name:
            table.complain(entry.row, key, "a training photo shows one species, or 'background'")
        if not entry.path.is_file():
            table.complain(entry.row, table.need(PHOTO).key, f"there is no file {entry.path}")
    table.check()
    return entries, names


def _check_enough(plants: Plants) -> None:
    names = [*plants.species, BACKGROUND] if plants.has_background else plants.species
    if len(names) < 2:
        raise QuadratError(f"{plants.source} needs two species, or one species and a '{BACKGROUND}'.")
    if empty := [name for label, name in enumerate(names) if label not in plants.labels]:
        raise QuadratError(f"{plants.source} has no usable photo of {name_list(empty)}.")


def plant_folds(plants: Plants, options: FoldOptions, folds: int, seed: int) -> Folds:
    """Without groups to go by, runs of photos in the order taken: neighbours often show the same plant."""
    if options != FoldOptions():
        if (table := plants.entries[0].listing) is None:
            raise QuadratError(
                "--group, --stratify and --folds need a table of photo and species, not a folder."
            )
        return plan_folds(table, [entry.row for entry in plants.entries], plants.photos, options, folds, seed)
    assigned = np.zeros(len(plants.labels), np.int64)
    for label in np.unique(plants.labels):
        members = np.flatnonzero(plants.labels == label).tolist()
        members.sort(
            key=lambda place: (plants.photos[place].taken or datetime.min, plants.entries[place].name)
        )
        assigned[members] = np.arange(len(members)) * min(folds, len(members)) // len(members)
    method = f"{assigned.max() + 1} folds, each a run of every species' photos in the order of time and name"
    return Folds({"folds": assigned}, assigned, method, optimistic=True)
