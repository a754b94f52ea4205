"""How people shorten a sheet: a value typed once for the rows below it, and rows of totals and notes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, pairwise

from quadrat.errors import QuadratError
from quadrat.io.tables.cells import Cell, as_text, looks_like_number
from quadrat.io.tables.column_roles import ColumnRoles
from quadrat.io.tables.columns import Column
from quadrat.io.tables.headers import Body
from quadrat.io.tables.roles import Role
from quadrat.io.tables.shared_roles import AREA, FARM, PADDOCK, PHOTO, PLACES, is_photo_file

_DITTO = frozenset({'"', "''", "”", "“", "〃", "ditto", "same", "as above", "same as above"})
_TOTAL = re.compile(r"(?i)(?<![^\s(])((sub-?)?totals?|sum|means?|averages?|avg|median)(?![^\s:.()])")
_STATISTIC = re.compile(
    r"(?i)(min(imum)?|max(imum)?|count|s\.?[de]|sem|cv|std?\.? ?(dev|err)\w*|standard \w+)[\s.:%]*(\(.*\))?"
)


def written_out(body: Body, roles: ColumnRoles, names_a_photo: Callable[[str], bool]) -> Body:
    """Without its footers, and with every value that was typed once for several rows filled in."""
    body = _without_footers(body, roles, names_a_photo)
    if roles.is_results:  # whose blanks were left blank on the way in
        return body
    photos, labels, others = _by_kind(body, roles)
    full: dict[str, Column] = {}
    if photos and _has_rows_per_photo(photos, others):
        full[photos.key] = filled_down(photos)
    around: list[Column] = []  # the farm and the paddock, which come first among the roles
    for column, role in labels.items():
        full[column.key] = filled_down(column, around if role in (*PLACES, AREA) else [])
        if role in (FARM, PADDOCK):
            around.append(full[column.key])

    filled = {}
    for column in body.columns:
        pairs = zip(body.rows, column.cells, full.get(column.key, column).cells, strict=True)
        if changed := [row for row, typed, meant in pairs if typed is not meant]:
            filled[column.key] = changed
    return replace(body, columns=[full.get(column.key, column) for column in body.columns], filled=filled)


def _by_kind(body: Body, roles: ColumnRoles) -> tuple[Column | None, dict[Column, Role], list[Column]]:
    """The column of photos; those that may be typed once, with their roles; and the others."""
    columns = {column.key: column for column in body.columns}
    photos = next((columns.pop(column.key) for column in roles.settled(PHOTO)), None)
    filling = [role for role in roles.known_roles if role.fills_down]
    labels = {columns.pop(column.key): role for role in filling for column in roles.settled(role)}
    return photos, labels, list(columns.values())


def _without_footers(body: Body, roles: ColumnRoles, names_a_photo: Callable[[str], bool]) -> Body:
    photos, labels, others = _by_kind(body, roles)
    if not photos:
        return body
    found = _footers(photos, list(labels), others)
    dropped = {place for place in found if not names_a_photo(as_text(photos.cells[place]))}
    keeps = [place not in dropped for place in range(len(body.rows))]
    if not any(keeps):
        raise QuadratError(f"{roles.name} names no photos.")
    return Body(
        rows=list(compress(body.rows, keeps)),
        columns=[replace(column, cells=tuple(compress(column.cells, keeps))) for column in body.columns],
        footers=[body.rows[place] for place in sorted(dropped)],
    )


def _is_typed_once(cells: Sequence[Cell]) -> bool:
    """Whether blanks mean 'as above'. Not where values are repeated, nor where a blank is a rare gap."""
    pairs = [(cell, following) for cell, following in pairwise(cells) if cell is not None]
    if not pairs or cells[0] is None or any(cell == following for cell, following in pairs):
        return False
    return 2 * sum(following is None for _, following in pairs) >= len(pairs)


def filled_down(column: Column, within: Sequence[Column] = ()) -> Column:
    """With ditto marks, and blanks that mean the same, filled in. No value runs on into another `within`."""
    fills_blanks = _is_typed_once(column.cells)
    cells = list(column.cells)
    for place in range(1, len(cells)):
        is_same_group = all(outer.cells[place] == outer.cells[place - 1] for outer in within)
        is_ditto = as_text(cells[place]).lower() in _DITTO
        if is_ditto or (cells[place] is None and fills_blanks and is_same_group):
            cells[place] = cells[place - 1]
    return replace(column, cells=tuple(cells))


def _is_total(cell: Cell) -> bool:
    return isinstance(cell, str) and not is_photo_file(cell) and bool(_TOTAL.search(cell))


def _is_summary(cell: Cell) -> bool:
    return _is_total(cell) or bool(_STATISTIC.fullmatch(as_text(cell)))


def _has_rows_per_photo(photos: Column, others: Sequence[Column]) -> bool:
    """Whether a photo is named once for several rows, which each name something, such as a species."""
    if not _is_typed_once(photos.cells):
        return False
    unnamed = [place for place, cell in enumerate(photos.cells) if cell is None]
    return any(
        not column.holds_numbers
        and all(column.cells[place] is not None for place in unnamed[:-1] or unnamed)
        and not all(_is_summary(column.cells[place]) for place in unnamed)
        for column in others
    )


def _footers(photos: Column, labels: Sequence[Column], others: Sequence[Column]) -> list[int]:
    """The places of the rows that are about other rows. `labels` are the columns of places and dates."""
    is_long = _has_rows_per_photo(photos, others)
    # Where data rows have no photo either, 'Total' may be a component, and 'SE' a paddock.
    may_say_so, says_so = (labels, _is_total) if is_long else ((*labels, *others), _is_summary)
    names_files = photos.mostly(is_photo_file)
    found, is_at_end = [], True
    for place in reversed(range(len(photos.cells))):
        name = photos.cells[place]
        if name is None:
            is_summary = any(says_so(column.cells[place]) for column in may_say_so)
            is_unlabelled = all(column.cells[place] is None for column in labels)
            is_remark = is_unlabelled and not is_long
        else:
            is_summary = _is_summary(name)
            is_prose = not re.search(r"\d", as_text(name)) or as_text(name).count(" ") > 1
            is_remark = names_files and is_prose and not is_photo_file(name) and not looks_like_number(name)
        if is_summary or (is_at_end and is_remark):
            found.append(place)
        else:
            is_at_end = False
    return found[::-1]
