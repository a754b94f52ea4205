"""The kinds of file that a project keeps beside its photos. Each is checked as it comes in."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import quadrat
from quadrat.app.project.folder import Project
from quadrat.app.wording import PageError, file_errors
from quadrat.io.geo import polygons
from quadrat.io.tables import sheets


@dataclass(frozen=True)
class Kind:
    title: str
    about: str
    suffixes: Collection[str]
    check: Callable[[Path], object]
    replaces: bool = True  # the one that was there


KINDS = {
    "paddocks": Kind(
        "Paddock outlines",
        "GeoJSON, KML, GeoPackage, or all the files of a shapefile. They give each paddock its area.",
        polygons.SUFFIXES,
        polygons.read_polygons,
    ),
    "plots": Kind(
        "Plot outlines",
        "GeoJSON, KML, GeoPackage, or all the files of a shapefile.",
        polygons.SUFFIXES,
        polygons.read_polygons,
    ),
    "field_book": Kind(
        "Field book",
        "A table by range and row, or by plot. Its columns join the plots when you make the grid.",
        sheets.SUFFIXES,
        lambda path: None,  # it is read against the grid
    ),
    "history": Kind(
        "Earlier results",
        "Tables of results from another project, or from the command line. They join the season.",
        sheets.SUFFIXES,
        lambda path: quadrat.summarise(path, "paddocks"),
        replaces=False,
    ),
    "checklist": Kind(
        "Checklist",
        "A name on each line, or a table with a species column. Only these species are listed.",
        {".txt", *sheets.SUFFIXES},
        lambda path: None,  # only a model can say which of its names are known
    ),
}


def attach(project: Project, kind_name: str, folder: Path, photo: int | None) -> None:
    """`folder` holds the upload: one file, or a shapefile's several."""
    kind = KINDS[kind_name]
    files = [file for file in folder.iterdir() if file.suffix.lower() in kind.suffixes]
    if len(files) != 1:
        raise PageError(f"Choose one file: {', '.join(sorted(kind.suffixes))}.")
    with file_errors(files[0]):
        kind.check(files[0])
    project.attachments.add(kind_name, files[0], photo, kind.replaces)
