"""Classes with their ids and colours, and mappings from one data set's classes to a model's."""

import itertools
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor
from pydantic import Field

from quadrat.errors import QuadratError, suggest
from quadrat.io.models.recipes import Strict
from quadrat.io.tables.roles import Role
from quadrat.io.tables.table import Table, read_table
from quadrat.messages import log

IGNORE = 255  # in place of a class's number: unlabelled, or no data
MOST_CLASSES = 254
BACKGROUND = "background"
_GROUND = r"(bare )?(soil|ground|earth|dirt)|bare"
_IGNORED_NAMES = {"ignore", "ignored", "unlabelled", "unlabeled", "void", "nodata"}
_NAME = Role("name", names=("name", "class", "class_name", "label"))
_ID = Role("id", names=("id", "class_id", "value", "pixel_value", "index"))
_COLOUR = Role("colour", names=("colour", "color", "rgb", "hex"))
_FROM, _TO = Role("from", names=("from",)), Role("to", names=("to",))
_TYPICAL_COLOURS = {
    "soil|ground|bare|land": "#a67c52",
    "plant|vegetation|crop|grass|green": "#2ca02c",
    "water": "#3b7dd8",
    "moss": "#9bc53d",
    "rock|stone": "#8d939a",
}
# None is green or brown, so no class is mistaken for plants or soil.
_DISTINCT_COLOURS = "#e6194b #ffe119 #911eb4 #42d4f4 #f58231 #f4f4f4 #000075 #fabed4 #469990 #dcbeff #800000"


def _other_colours() -> Iterator[str]:
    yield from _DISTINCT_COLOURS.split()
    for step in itertools.count():
        yield f"hsv({step * 137.5 % 360:.0f}, 75%, {95 - 20 * (step % 2)}%)"  # by the golden angle


@cache
def presets() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))


def folded(name: str) -> str:
    return " ".join(name.casefold().split())


class Class(Strict):
    id: Annotated[int, Field(ge=0, le=255)]  # its value in masks and maps
    name: str
    colour: str | None = None  # as #rrggbb


class Legend(Strict):
    """Inside Quadrat a class is its place in `classes`."""

    classes: list[Class]
    ignored: list[Class] = []  # noqa: RUF012 (pydantic copies it)

    @property
    def names(self) -> list[str]:
        return [item.name for item in self.classes]

    @property
    def nodata(self) -> int:
        return max(set(range(256)) - {item.id for item in self.classes})

    @property
    def ids(self) -> NDArray[np.uint8]:
        """From a class's place, or IGNORE, to its value in a map."""
        return np.array(
            [item.id for item in self.classes] + [self.nodata] * (256 - len(self.classes)), np.uint8
        )

    def colours(self) -> dict[int, tuple[int, ...]]:
        """By id, for every class."""
        chosen: dict[int, tuple[int, ...]] = {}
        typical, others = dict(_TYPICAL_COLOURS), _other_colours()
        for item in self.classes:
            usual = next((words for words in typical if re.fullmatch(words, folded(item.name))), "")
            chosen[item.id] = ImageColor.getrgb(item.colour or typical.pop(usual, None) or next(others))
        return chosen

    def place(self, name: str | int) -> int | None:
        wanted = folded(str(name))
        by_name = [place for place, item in enumerate(self.classes) if folded(item.name) == wanted]
        by_id = [place for place, item in enumerate(self.classes) if str(item.id) == wanted]
        return next(iter(by_name + by_id), None)

    @classmethod
    def of(cls, names: Sequence[str], colours: Sequence[str | None] = ()) -> Legend:
        if len(names) > MOST_CLASSES:
            raise QuadratError(f"There are {len(names)} classes, and a model can have {MOST_CLASSES}.")
        return cls(
            classes=[
                Class(id=n, name=name, colour=colours[n] if colours else None) for n, name in enumerate(names)
            ]
        )


def is_ignored(name: str) -> bool:
    return folded(name).strip("_") in _IGNORED_NAMES


def is_background(name: str) -> bool:
    return folded(name).strip("_") == BACKGROUND


def is_ground(name: str) -> bool:
    """Whether a class is what is left when the plants are taken away."""
    return bool(re.fullmatch(_GROUND, folded(name).replace("_", " ")))


def read_legend(source: str | Path) -> Legend:
    """A preset, or a table with a name and an id or a colour for each class."""
    if preset := presets()["classes"].get(source):
        return Legend.of(preset["names"], preset.get("colours", ()))
    table = read_table(source, needs=[_NAME], roles=[_ID, _COLOUR])
    key, colours = table.need(_NAME).key, _colours(table)
    id_key = column.key if (column := table.get(_ID)) else None
    if not id_key and not all(colours):
        raise QuadratError(f"{table.name} needs an id or a colour for each class.")
    ids = table.numbers(id_key) if id_key else np.arange(len(colours))
    rows = list(zip(table.text.index, ids, table.text[key], colours, strict=True))
    used: dict[tuple[str, object], int] = {}
    for row, id, name, colour in rows:
        if not name:
            table.complain(row, key, "a class needs a name")
        if id_key and not (0 <= id <= 255 and id == round(id)):
            table.complain(row, id_key, "an id is a whole number from 0 to 255")
        may_repeat = is_ignored(name) or id == 255  # white in some masks may be 1 in others
        for kind, value in [("name", None if may_repeat else folded(name)), ("id", id), ("colour", colour)]:
            if value is not None and used.setdefault((kind, value), row) != row:
                table.complain(row, key, f"the same {kind} as in row {used[kind, value]}")
    table.check()
    return listed_legend([(int(id), name, colour) for _, id, name, colour in rows], table.name)


def listed_legend(rows: Sequence[tuple[int, str, str | None]], source: object) -> Legend:
    """From each class's id, name and colour. Those with a name such as 'ignore' are set apart."""
    if (kept := sum(not is_ignored(name) for _, name, _ in rows)) > MOST_CLASSES or len(rows) > 256:
        raise QuadratError(f"{source} has {kept} classes, and a model can have {MOST_CLASSES}.")
    listed = [Class(id=id, name=name, colour=colour) for id, name, colour in sorted(rows)]
    return Legend(
        classes=[item for item in listed if not is_ignored(item.name)],
        ignored=[item for item in listed if is_ignored(item.name)],
    )


def legend_for(labels: Sequence[str], source: str) -> Legend:
    """The legend that `source` names, or else the labels in order, each spelt as it first was."""
    if source:
        return read_legend(source)
    spellings = {folded(label): label for label in reversed(labels) if not is_ignored(label)}
    return Legend.of([spellings[key] for key in sorted(spellings)])


def _colours(table: Table) -> list[str | None]:
    for keys in (["r", "g", "b"], ["red", "green", "blue"]):
        if all(key in table.headers for key in keys):
            table.text[keys[0]] = table.text[keys].agg(" ".join, axis="columns").str.strip()
            return table.parse(keys[0], _read_colour, None)
    column = table.get(_COLOUR)
    return table.parse(column.key, _read_colour, None) if column else [None] * len(table.text)


def _read_colour(cell: str) -> str | None:
    """As #rrggbb, from that, three numbers, or a name."""
    if not cell:
        return None
    parts = [int(part) for part in re.findall(r"\d+", cell)]
    if re.fullmatch(r"(rgb)?[\d\s,;()\[\]]+", cell) and len(parts) == 3 and max(parts) < 256:
        return f"#{bytes(parts).hex()}"
    try:
        colour = ImageColor.getrgb(f"#{cell}" if re.fullmatch(r"[\da-fA-F]{6}", cell) else cell)
    except ValueError:
        raise ValueError(f"'{cell}' is not a colour, such as #2ca02c") from None
    return f"#{bytes(colour[:3]).hex()}"


def read_mapping(source: str, legends: Sequence[Legend]) -> tuple[dict[str, str], Legend | None]:
    """New names by old ones, from a preset or a table; and the classes that a preset leads to."""
    if not source:
        return {}, None
    if preset := presets()["mapping"].get(source):
        return preset["names"], read_legend(preset["classes"])
    table = read_table(source, needs=[_FROM], roles=[_TO])
    old_key, new_key = table.need(_FROM).key, table.need(_TO).key
    renames: dict[str, str] = {}
    for row, old, new in table.text[[old_key, new_key]].itertuples():
        if not (old and new):
            table.complain(
                row, new_key if old else old_key, "it is blank; write 'ignore' to leave a class out"
            )
        elif folded(renames.setdefault(folded(old), new)) != folded(new):
            table.complain(row, old_key, f"'{old}' is already mapped to '{renames[folded(old)]}'")
    table.check()
    names = sorted({name for legend in legends for name in legend.names})
    if unused := sorted(set(renames) - set(map(folded, names))):
        log.warning(
            "%s: this data has no class '%s'. %s", source, "', '".join(unused), suggest(unused[0], names)
        )
    return renames, None


def merged(legends: Sequence[Legend], renames: Mapping[str, str]) -> Legend:
    """The classes of several data sets after renaming. Ids are kept where the sets agree on them."""
    found: dict[str, Class] = {}
    for item in (item for legend in legends for item in legend.classes):
        name = renames.get(folded(item.name), item.name)
        if not is_ignored(name):
            found.setdefault(folded(name), item if name == item.name else Class(id=item.id, name=name))
    classes = list(found.values())
    if len({item.id for item in classes}) == len(classes):
        return Legend(classes=sorted(classes, key=lambda item: item.id))
    distinct = len({item.colour for item in classes}) == len(classes)
    return Legend.of([item.name for item in classes], [item.colour for item in classes] if distinct else ())


def translation(legend: Legend, target: Legend, renames: Mapping[str, str], source: str) -> NDArray[np.uint8]:
    """From each place in `legend`, or IGNORE, to the place in `target`."""
    table, places = np.full(256, IGNORE, np.uint8), {folded(name): n for n, name in enumerate(target.names)}
    for place, name in enumerate(legend.names):
        if not is_ignored(new := renames.get(folded(name), name)):
            if folded(new) not in places:
                raise QuadratError(
                    f"{source} has the class '{new}', and the model does not. {suggest(new, target.names)} "
                    "A table of from,to renames classes: --set mapping=FILE"
                )
            table[place] = places[folded(new)]
    return table
