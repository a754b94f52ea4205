"""Taking work out of a project: all of it as ordinary tables, or one picture's files for QGIS."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import pandas as pd

from quadrat.app import summaries
from quadrat.app.plots import with_outlines
from quadrat.app.project.names import file_name, unused
from quadrat.app.project.photos import CARRIED, StoredPhoto
from quadrat.app.project.results import Row
from quadrat.app.snapshot import Item, Snapshot
from quadrat.app.wording import PageError
from quadrat.app.workbench import Workbench
from quadrat.app.workflows import WORKFLOWS
from quadrat.errors import QuadratError
from quadrat.io.tables.results import write_as
from quadrat.messages import progress

Files = Mapping[str, Path | pd.DataFrame]  # by name in the archive


def export_project(bench: Workbench, with_photos: bool) -> Path:
    """Without the photos, the tables name them where they lie in the project."""
    project = bench.project
    photos = project.photos.all()
    places = _places(photos) if with_photos else {photo.path: str(photo.path) for photo in photos}
    known_as = {str(photo.path): places[photo.path] for photo in photos}
    contents: dict[str, Path | pd.DataFrame] = {}
    for name, table in _tables(bench):
        contents[name] = (
            table.assign(photo=table["photo"].astype(str).map(known_as)) if "photo" in table else table
        )
    for workflow in WORKFLOWS.values():
        snapshot = bench.snapshot(workflow)
        for name in summaries.titles(snapshot):
            with suppress(QuadratError):  # nothing measured, or too little to summarise
                contents[f"results/{workflow.task}-{name}.csv"] = summaries.table_named(snapshot, name)
    for attachment in project.attachments.all():
        contents |= _files_in(attachment.path.parent, f"{attachment.kind}/{attachment.id}")
    if with_photos:
        contents |= {places[photo.path]: photo.path for photo in photos}
        contents |= _files_in(project.models.folder, "models")
    return _zipped(contents, project.new_scratch_folder() / f"{file_name(project.folder.name)}.zip")


def _tables(bench: Workbench) -> Iterator[tuple[str, pd.DataFrame]]:
    """All that was typed or clicked."""
    project = bench.project
    snapshots = [bench.snapshot(workflow) for workflow in WORKFLOWS.values()]
    yield "photos.csv", pd.DataFrame([_photo_row(photo, snapshots) for photo in project.photos.all()])
    yield "settings.csv", pd.DataFrame(list(project.settings().items()), columns=["setting", "value"])
    if areas := project.paddock_areas():
        yield "paddocks.csv", pd.DataFrame(list(areas.items()), columns=["paddock", "area_ha"])
    for snapshot in snapshots:
        yield from snapshot.workflow.label_tables(snapshot.training_set, snapshot.contents).items()


def _photo_row(photo: StoredPhoto, snapshots: list[Snapshot]) -> Row:
    """Its fields as the app reads them, or else as they were typed."""
    row: Row = {"photo": str(photo.path), "original_name": photo.name}
    row |= {name.removeprefix(CARRIED): value for name, value in photo.fields.items()}
    for snapshot in snapshots:
        if item := snapshot.items.get(photo.id):
            row |= snapshot.workflow.exported_columns(snapshot.contents) | item.values | item.order.columns
    return row | snapshots[0].area_of(row)


def _places(photos: list[StoredPhoto]) -> dict[Path, str]:
    """Where each goes in the archive: under its own name, as far as every operating system allows."""
    places, taken = {}, set[str]()
    for photo in photos:
        wanted = "/".join(map(file_name, ["photos", *photo.name.split("/")]))
        places[photo.path] = unused(wanted, lambda name: name.casefold() in taken)
        taken.add(places[photo.path].casefold())
    return places


def export_map(bench: Workbench, snapshot: Snapshot, item: Item) -> Path:
    """The map with its class names and polygons, the plots, and their numbers."""
    if not (item.is_current and item.result and (stored := item.result.rows[0].get("map"))):
        raise PageError("This picture has no map that is up to date. Press Measure.")
    stem = file_name(PurePosixPath(item.photo.name).stem)
    class_map = bench.project.folder / stored
    contents: dict[str, Path | pd.DataFrame] = {
        f"{stem}-cover{file.name.removeprefix(class_map.stem)}": file
        for file in class_map.parent.iterdir()
        if file.name.startswith(f"{class_map.stem}.")
    }
    contents[f"{stem}-areas.csv"] = snapshot.results(items=[item]).drop(columns="map")
    if plots := item.order.files.get("polygons"):
        rows = snapshot.results("plots", [item])
        contents[f"{stem}-plots.csv"] = rows
        contents[f"{stem}-plots.geojson"] = with_outlines(rows, plots)
    return _zipped(contents, bench.project.new_scratch_folder() / f"{stem}-cover.zip")


def _files_in(folder: Path, under: str) -> dict[str, Path]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return {f"{under}/{file.relative_to(folder).as_posix()}": file for file in files}


def _zipped(contents: Files, path: Path) -> Path:
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        for name, content in progress(contents.items(), len(contents), "Packing", "file"):
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                write_as(content, table_file := path.with_name(f"table{Path(name).suffix}"))
                archive.write(table_file, name)
    return path
