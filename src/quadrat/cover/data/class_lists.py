"""Finding out what the values in a mask mean: from classes.csv, or from the list that a tool wrote."""

import re
from functools import cached_property
from pathlib import Path

from quadrat.cover.data.classes import (
    BACKGROUND,
    Legend,
    folded,
    is_background,
    is_ground,
    listed_legend,
    read_legend,
)
from quadrat.cover.recipe import Labelling
from quadrat.errors import QuadratError
from quadrat.io.tables.sheets import read_text
from quadrat.messages import log

_TABLES = ("classes.csv", "classes.xlsx")
_ROBOFLOW, _CVAT, _LABELME_SET, _LABELME_PHOTO = (
    "_classes.csv",
    "labelmap.txt",
    "class_names.txt",
    "label_names.txt",
)


class ClassLists:
    """The legends of one data set's masks. `fallback` is the classes to assume where it names none."""

    def __init__(self, root: Path, settings: Labelling, fallback: Legend | None) -> None:
        self._root, self._settings, self._fallback = root, settings, fallback
        self._by_folder: dict[Path, Legend | None] = {}

    def legend_of(self, mask: Path) -> Legend:
        # LabelMe numbers the classes afresh for each photo, so its list outranks every other.
        for file in (mask.with_name(f"{mask.stem}_{_LABELME_PHOTO}"), mask.with_name(_LABELME_PHOTO)):
            if file.is_file():
                return self._adapted(_read_names(file))
        return self._stated or self._of_tool(mask.parent) or self._assumed

    def background_name(self, others: list[str]) -> str:
        """What to call a tool's background: the model's bare ground, if that is none of the `others`."""
        known = self._stated or self._fallback
        if not known or self._settings.mapping or known.place(BACKGROUND) is not None:
            return BACKGROUND
        taken = set(map(folded, others))
        ground = [name for name in known.names if is_ground(name) and folded(name) not in taken]
        return ground[0] if len(ground) == 1 else BACKGROUND

    @cached_property
    def _stated(self) -> Legend | None:
        beside = [path for path in sorted(self._root.glob("*.*")) if path.name.lower() in _TABLES]
        if self._settings.classes or beside:
            return read_legend(self._settings.classes or beside[0])
        return None

    @cached_property
    def _assumed(self) -> Legend:
        missing = self._root / _TABLES[0]
        if not self._fallback:
            raise QuadratError(
                f"There is no {missing}. It needs the columns id and name, "
                "and colour if the masks are in colour."
            )
        names = ", ".join(f"{item.id} {item.name}" for item in self._fallback.classes)
        log.info("There is no %s, so the masks' classes are taken to be %s.", missing, names)
        return self._fallback

    def _of_tool(self, folder: Path) -> Legend | None:
        """From the nearest list, in the mask's folder or one above it in the data set."""
        if folder not in self._by_folder:
            readers = {_ROBOFLOW: read_legend, _CVAT: _read_labelmap, _LABELME_SET: _read_names}
            legends = [read(folder / name) for name, read in readers.items() if (folder / name).is_file()]
            if legends and len(legends[0].classes) > 1:
                self._by_folder[folder] = self._adapted(legends[0])
            else:
                is_inside = self._root.absolute() in folder.absolute().parents
                self._by_folder[folder] = self._of_tool(folder.parent) if is_inside else None
        return self._by_folder[folder]

    def _adapted(self, legend: Legend) -> Legend:
        """With the tool's background, which is the ground that nobody drew on, as the settings say."""
        classes, ignored = [], list(legend.ignored)
        for item in legend.classes:
            if not is_background(item.name):
                classes.append(item)
            elif self._settings.undrawn == "unlabelled":
                ignored.append(item)
            else:
                classes.append(item.model_copy(update={"name": self.background_name(legend.names)}))
        return Legend(classes=classes, ignored=ignored)


def _read_names(path: Path) -> Legend:
    """A name on each line, numbered from 0."""
    names = [name for name in _lines(path) if name != "__ignore__"]
    return listed_legend([(id, name, None) for id, name in enumerate(names)], path)


def _read_labelmap(path: Path) -> Legend:
    """CVAT's lines of `name:red,green,blue:parts:actions`."""
    rows = []
    for id, line in enumerate(_lines(path)):
        found = re.fullmatch(r"(.+?):(?:(\d+), ?(\d+), ?(\d+))?:[^:]*:[^:]*", line)
        colour = [int(part) for part in found.groups()[1:] if part] if found else []
        if not found or max(colour, default=0) > 255:
            raise QuadratError(f"{path}: '{line}' is not of the form name:red,green,blue::")
        rows.append((id, found[1], f"#{bytes(colour).hex()}" if colour else None))
    return listed_legend(rows, path)


def _lines(path: Path) -> list[str]:
    return [
        line.strip() for line in read_text(path).splitlines() if line.strip() and not line.startswith("#")
    ]
