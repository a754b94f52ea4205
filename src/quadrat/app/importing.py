"""Reading a user's table into the fields of the project's photos. The library gives each column its role."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from quadrat.app.fields import AREA, CORNERS, FRAMING
from quadrat.app.project.photos import CARRIED
from quadrat.app.snapshot import Snapshot
from quadrat.app.wording import PageError, file_errors
from quadrat.app.workflows.importer import as_texts
from quadrat.io.tables import shared_roles as shared
from quadrat.io.tables.cells import as_text
from quadrat.io.tables.roles import IGNORE, table_options
from quadrat.io.tables.table import Table, read_table
from quadrat.messages import count
from quadrat.run.framing import Kind, framed
from quadrat.run.sources import Entry, match_photos

KEEP, UNDECIDED = "keep", "?"
_SHARED_CHOICES = {
    shared.PHOTO.name: "Photo",
    shared.FARM.name: "Farm",
    shared.PADDOCK.name: "Paddock",
    shared.PLOT.name: "Plot",
    shared.DATE.name: "Date",
}
_FRAMING_ROLES = (*shared.CORNERS, shared.ALL_CORNERS, shared.FRAMING)


@dataclass
class Import:
    """What a table would change. Nothing is saved yet."""

    choices: dict[str, str]
    roles: dict[str, str] = field(default_factory=dict)  # by header, one of the choices
    examples: dict[str, list[str]] = field(default_factory=dict)
    fields: dict[int, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # by photo
    areas: dict[str, str] = field(default_factory=dict)  # by paddock
    notes: list[str] = field(default_factory=list)
    problem: str = ""


def read_import(path: Path, chosen: Mapping[str, str], snapshot: Snapshot) -> Import:
    """`chosen` are the roles that the user has changed, by header."""
    reader = snapshot.workflow.importer
    found = Import(
        {
            **_SHARED_CHOICES,
            **reader.choices(snapshot.fields),
            KEEP: "Keep as it is",
            IGNORE.name: "Leave out",
        }
    )
    columns: dict[str, list[str]] = defaultdict(list)
    for header, role in chosen.items():
        columns[IGNORE.name if role == KEEP else reader.library_role(role)].append(header)
    try:
        with file_errors(path), table_options(columns):
            table = read_table(path, needs=(shared.PHOTO, shared.PADDOCK), roles=reader.roles)
            _describe(table, chosen, snapshot, found)
            if undecided := [header for header, role in found.roles.items() if role == UNDECIDED]:
                raise PageError(f"Choose what '{undecided[0]}' holds.")
            _read_rows(table, snapshot, found)
    except PageError as error:
        if not found.roles:
            raise
        found.problem = str(error)
    return found


def _describe(table: Table, chosen: Mapping[str, str], snapshot: Snapshot, found: Import) -> None:
    for column in table.columns.values():
        header, role = column.header, table.roles[column.header]
        if header in chosen:
            role = chosen[header]
        elif header in table.doubts:
            role = UNDECIDED
        elif role in [known.name for known in _FRAMING_ROLES]:
            found.choices[role] = f"Frame: {role}"
        else:
            choice = snapshot.workflow.importer.choice_for(column, role)
            role = UNDECIDED if choice is None else choice if choice in found.choices else KEEP
        found.roles[header] = role
        found.examples[header] = [as_text(cell) for cell in column.values[:3]]


def _read_rows(table: Table, snapshot: Snapshot, found: Import) -> None:
    usual = {field.name: field.default for field in snapshot.settings if field.default}
    settings = usual | snapshot.workflow.setting_values(snapshot.contents)
    by_field = dict(_shared_fields(table)) | snapshot.workflow.importer.read(table, found.roles, settings)
    if areas := by_field.pop(AREA.name, None):
        found.areas = _by_paddock(areas, by_field)
    known = {field.name for field in snapshot.fields}
    by_field = {
        name if name in known else f"{CARRIED}input_{name}": cells for name, cells in by_field.items()
    }
    for column in table.columns.values():
        if found.roles[column.header] == KEEP:
            # One that the user took a role from must not get it back in a later table.
            header = f"input_{column.header}" if table.is_chosen(column) else column.header
            by_field[CARRIED + header] = list(table.text[column.key])
    table.check()
    if not table.get(shared.PHOTO):
        if not found.areas:
            raise PageError("Choose the column that names the photos.")
        return
    for place, photo in enumerate(_photos_of_rows(table, snapshot, found)):
        if photo:
            found.fields[photo] |= {name: cells[place] for name, cells in by_field.items() if cells[place]}
    _note_replacements(snapshot, found)


def _shared_fields(table: Table) -> Iterator[tuple[str, list[str]]]:
    for role in (shared.FARM, shared.PADDOCK, shared.PLOT):
        if columns := table.all(role):
            cells = zip(*(table.text[column.key] for column in columns), strict=True)
            yield role.name, ["/".join(filter(None, parts)) for parts in cells]
    if column := table.get(shared.DATE):
        yield shared.DATE.name, [day.isoformat() if day else "" for day in table.dates(column.key)]
    entries = framed([Entry("", Path(), listing=table, row=row) for row in table.rows])
    yield FRAMING.name, [Kind.CROPPED.value if entry.stated == Kind.CROPPED else "" for entry in entries]
    corners = [np.ravel(entry.outline.corners) if entry.outline else () for entry in entries]
    yield CORNERS.name, [" ".join(as_texts(numbers)) for numbers in corners]


def _by_paddock(areas: list[str], cells: Mapping[str, list[str]]) -> dict[str, str]:
    if shared.PADDOCK.name not in cells:
        return {}
    names, farms = cells[shared.PADDOCK.name], cells.get(shared.FARM.name, [])
    if len(set(farms)) > 1:
        names = [f"{farm}/{name}" for farm, name in zip(farms, names, strict=True)]
    return {name: area for name, area in zip(names, areas, strict=True) if name and area}


def _photos_of_rows(table: Table, snapshot: Snapshot, found: Import) -> list[int | None]:
    """By name; else by the name within the row's paddock; else by where the project keeps it."""
    photos = [item.photo for item in snapshot.items.values()]
    names = list(table.text[table.need(shared.PHOTO).key])
    paddock = table.get(shared.PADDOCK)
    filed = (
        [f"{folder}/{name}" for folder, name in zip(table.text[paddock.key], names, strict=True)]
        if paddock
        else names
    )
    matched: list[int | None] = [None] * len(names)
    for wanted, listed in [
        (filed, [photo.name for photo in photos]),
        (names, [photo.name for photo in photos]),
        (names, [str(photo.path) for photo in photos]),
    ]:
        distinct = list(dict.fromkeys(wanted))
        places = dict(zip(distinct, match_photos(distinct, listed), strict=True))
        for row, name in enumerate(wanted):
            if not matched[row] and (place := places[name]) is not None:
                matched[row] = photos[place].id
    if missing := list(dict.fromkeys(name for name, photo in zip(names, matched, strict=True) if not photo)):
        found.notes.append(
            f"Passed over: {count(len(missing), 'photo')} that the project lacks, "
            f"or has several of by that name, such as {missing[0]}."
        )
    return matched


def _note_replacements(snapshot: Snapshot, found: Import) -> None:
    replaced = sum(
        snapshot.item(photo).photo.fields.get(name, value) != value
        for photo, fields in found.fields.items()
        for name, value in fields.items()
    )
    if replaced:
        found.notes.append(f"This replaces {count(replaced, 'value')} that the project already has.")
