"""Options that several commands share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from quadrat.errors import QuadratError

MODEL_HELP = "A built-in name, a model folder, a Hugging Face repository or a timm classifier."
BIOMASS, SPECIES, COVER, _GROUND, _HARDWARE = "Biomass", "Species", "Cover", "The measured ground", "Hardware"

ModelName = Annotated[str, Option("--model", "-m", help=MODEL_HELP)]
Classes = Annotated[Path | None, Option(help="The class list of a timm classifier, a name on each line.")]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="A mosaic's red, green and blue bands, from 1.")]
Frame = Annotated[
    str | None, Option(metavar="WxH", help="The frame's size in cm, such as 50x50.", rich_help_panel=_GROUND)
]
Cropped = Annotated[
    bool, Option("--cropped", help="The photos are already cropped to the frame.", rich_help_panel=_GROUND)
]
CameraHeight = Annotated[
    float | None,
    Option(metavar="CM", help="The camera's height, for photos with no frame.", rich_help_panel=_GROUND),
]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="ROLE=HEADER", help="Say what a column of a table holds.")
]
PhotoFolder = Annotated[
    Path | None, Option("--photos", metavar="FOLDER", help="Where the photos that a table names are.")
]
Polygons = Annotated[Path | None, Option(help="Paddocks or plots, to give a row for each.")]
Checklist = Annotated[
    Path | None, Option(help="List only the species named in this file.", rich_help_panel=SPECIES)
]
Occurrences = Annotated[
    Path | None,
    Option(help="List only species with a record in this table near the photo.", rich_help_panel=SPECIES),
]
Demand = Annotated[
    float | None,
    Option(metavar="KG_PER_DAY", help="What the herd eats, to give days of feed.", rich_help_panel=BIOMASS),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a report too.")]
Target = Annotated[
    str | None,
    Option(
        metavar="BEFORE,AFTER",
        help="The feed wedge's target, in kg/ha before and after grazing.",
        rich_help_panel=BIOMASS,
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Allow replacing what is already there.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, mps, ...", rich_help_panel=_HARDWARE)]
Engine = Annotated[str, Option(help="auto, openvino or torch.", rich_help_panel=_HARDWARE)]
Precision = Annotated[
    str, Option(help="The coarsest to allow: auto, int8, bf16 or float32.", rich_help_panel=_HARDWARE)
]
Cache = Annotated[bool, Option(help="Save work as it goes, and reuse it.", rich_help_panel=_HARDWARE)]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run the network on a Dask cluster.", rich_help_panel=_HARDWARE),
]


def parse_settings(pairs: list[str] | None, bands: str | None = None) -> dict[str, str]:
    return ({"bands": bands} if bands else {}) | dict(_split(pairs, "--set takes KEY=VALUE"))


def parse_columns(pairs: list[str] | None) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for role, header in _split(pairs, "--column takes ROLE=HEADER"):
        headers.setdefault(role, []).append(header)
    return headers


def _split(pairs: list[str] | None, usage: str) -> Iterator[tuple[str, str]]:
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise QuadratError(f"{usage}, not '{pair}'.")
        yield key.strip(), value.strip()
