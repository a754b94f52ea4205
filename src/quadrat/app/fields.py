"""What can be typed on the page. It is stored as typed, and read when it is used."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from quadrat.io.photos.outline import Outline
from quadrat.io.tables import shared_roles
from quadrat.io.tables.cells import parse_number

CORNER_COLUMNS = [role.name for role in shared_roles.CORNERS]  # in results: x1, y1 to x4, y4


@dataclass(frozen=True)
class Field:
    name: str  # in the project, and as a column's header
    label: str
    kind: Literal["text", "number", "date", "choice", "flag", "hidden"] = "text"
    read: Callable[[str], str] = str  # to what the library is given; ValueError says what is wrong
    unit: str = ""
    hint: str = ""
    default: str = ""  # what a blank stands for, which is shown in place of the hint
    panel: str = ""  # the part of the page that it belongs in, if not the general one
    choices: Mapping[str, str] = field(default_factory=dict)
    applies_to: Literal["all", "photos", "mosaics"] = "all"
    is_input: bool = False  # results depend on it
    is_label: bool = False  # a measured truth, which must not pass for a result
    is_common: bool = False  # it has a column in the list of photos


def number(lowest: float, highest: float) -> Callable[[str], str]:
    def read(text: str) -> str:
        try:
            value = parse_number(text, set() if "," in text else {"."})
        except ValueError:
            raise ValueError("Type a number, with no mark between its thousands.") from None
        if not lowest <= value <= highest:
            raise ValueError(f"Type a number from {lowest:g} to {highest:g}.")
        return f"{value:.10g}"

    return read


def whole_number(highest: int) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not (text.isdecimal() and 1 <= int(text) <= highest):
            raise ValueError(f"Type a whole number from 1 to {highest}.")
        return text

    return read


def _day(text: str) -> str:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise ValueError("This is not a date.") from None
    if not 1900 < day.year < 2200:
        raise ValueError("Give the year in full.")
    return day.isoformat()


def corners_in(text: str) -> list[tuple[float, float]]:
    numbers = [float(part) for part in text.split()]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def read_corners(text: str) -> str:
    try:
        Outline.of(corners_in(text), None)
    except ValueError, IndexError:
        raise ValueError(
            "These are not the four corners of a rectangle. Move them, or mark them again."
        ) from None
    return text


FARM = Field("farm", "Farm")
PADDOCK = Field("paddock", "Paddock", is_common=True)
SITE = Field("paddock", "Site or paddock", is_common=True)
PLOT = Field("plot", "Plot", is_common=True)
DATE = Field("date", "Date", "date", _day, is_common=True)
CORNERS = Field(
    "corners", "Corners", "hidden", read_corners, panel="frame", applies_to="photos", is_input=True
)
FRAMING = Field(
    "framing",
    "Framing",
    "choice",
    choices={"": "Look for a frame", "cropped": "Already cropped"},
    applies_to="photos",
    is_input=True,
)
AREA = Field("area_ha", "Area", "number", number(0.001, 100_000), unit="ha")


def read_fields(fields: Iterable[Field], typed: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The values that can be used, and what is wrong with the others."""
    values, problems = {}, {}
    for wanted in fields:
        if text := typed.get(wanted.name, "").strip():
            try:
                values[wanted.name] = wanted.read(text)
            except ValueError as error:
                problems[wanted.name] = str(error)
    return values, problems
