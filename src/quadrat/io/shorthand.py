"""How people shorten a sheet: a value typed once for the rows below it, and rows of totals and notes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from quadrat.errors import QuadratError
from quadrat.io.cells import Cell, as_text, looks_like_number
from quadrat.io.column_roles import ColumnRoles
from quadrat.io.columns import Column
from quadrat.io.headers import Body
from quadrat.io.shared_roles import AREA, FARM, PADDOCK, PHOTO, PLACES, is_photo_file

_DITTO = frozenset({'"', "''", "”", "“", "〃", "ditto", "same", "as above", "same as above"})
_TOTAL = re.compile(r"(?i)(?<![^\s(])((sub-?)?totals?|sum|means?|averages?|avg|median)(?![^\s:.()])")
_STATISTIC = re.compile(
    r"(?i)(min(imum)?|max(imum)?|count|s\.?[de]|sem|cv|std?\.? ?(dev|err)\w*|standard \w+)[\s.:%]*(\(.*\))?"
)


def written_out(body: Body, roles: ColumnRoles, names_a_photo: Callable[[str], bool]) -> Body:
    """Without its footers, and with every value that was typed once for several rows filled in."""
    photo_key = next((column.key for column in roles.settled(PHOTO)), None)
    labels = {
        column.key: role for role in roles.known_roles if role.fills_down for column in roles.settled(role)
    }
    others = [key for key in roles.columns if key != photo_key and key not in labels]
    typed = dict(roles.columns)

    dropped: set[int] = set()
    if photo_key:
        photos = typed[photo_key]
        found = _footers(photos, [typed[key] for key in labels], [typed[key] for key in others])
        dropped = {place for place in found if not names_a_photo(as_text(photos.cells[place]))}
    kept = [place for place in range(len(body.rows)) if place not in dropped]
    if not kept:
        raise QuadratError(f"{roles.name} names no photos.")
    if dropped:
        typed = {
            key: replace(column, cells=tuple(column.cells[place] for place in kept))
            for key, column in typed.items()
        }

    full: dict[str, Column] = {}
    if photo_key and _has_rows_per_photo(typed[photo_key], [typed[key] for key in others]):
        full[photo_key] = filled_down(typed[photo_key])
    around: list[Column] = []  # the farm and the paddock, which come first among the roles
    for key, role in labels.items():
        if roles.is_results:  # whose blanks were left blank on the way in
            break
        full[key] = filled_down(typed[key], around if role in (*PLACES, AREA) else [])
        if role in (FARM, PADDOCK):
            around.append(full[key])

    rows = [body.rows[place] for place in kept]
    filled = {
        key: [
            row for row, old, new in zip(rows, typed[key].cells, column.cells, strict=True) if old is not new
        ]
        for key, column in full.items()
    }
    return Body(
        rows,
        list((typed | full).values()),
        filled={key: changed for key, changed in filled.items() if changed},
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
