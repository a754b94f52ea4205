"""What a column can be for, and the user's own say in that: `--column ROLE=HEADER` and `--photos FOLDER`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from quadrat.errors import QuadratError, raise_all, suggest
from quadrat.io.files import PathLike
from quadrat.io.tables.columns import Column, column_key
from quadrat.messages import log


class Fit(IntEnum):
    """How well a column suits a role."""

    NO = 0
    DOUBTFUL = 1  # the run stops, unless something else explains the column or fills the role
    WEAK = 2  # taken for want of a better column
    LIKELY = 3
    SURE = 4


@dataclass(frozen=True, eq=False)
class Role:
    """A meaning that a column can have.

    `names` are headers that surely mean it, best first, with or without a unit. `rule` judges every other
    column, and is also shown the whole table's columns.
    """

    name: str  # as in --column ROLE=HEADER
    names: tuple[str, ...] = ()
    rule: Callable[[Column, Sequence[Column]], Fit] | None = None
    prefers: tuple[str, ...] = ()  # headers that win, in this order, among columns that `rule` fits equally
    many: bool = False  # several columns can have it at once
    fills_down: bool = False  # a value that is typed once may stand for the blanks below it
    # For a column in doubt: the ROLEs to offer in --column ROLE=HEADER. By default, the role's name.
    offers: Callable[[Column], Sequence[str]] | None = None

    def fit(self, column: Column, table: Sequence[Column] = ()) -> Fit:
        if _spellings(column) & set(self.names):
            return Fit.SURE
        by_leaf = Fit.LIKELY if column.leaf.text in self.names else Fit.NO
        return max(by_leaf, self.rule(column, table) if self.rule else Fit.NO)

    def rank(self, column: Column) -> int:
        """The place of the column's header among those that the role lists, or else one past the last."""
        listed = self.names + self.prefers
        return next((place for place, name in enumerate(listed) if name in _spellings(column)), len(listed))


def _spellings(column: Column) -> set[str]:
    return {column.alias or column.key, column.name.text}


IGNORE = Role("ignore", many=True)


def column_option(role: str, header: str) -> str:
    """The option as it can be pasted into any shell."""
    is_quotable = not re.search(r'["$`!%\\\n]', header)
    choice = f"{role}={header if is_quotable else column_key(header)}"
    return f"--column {choice}" if re.fullmatch(r"[\w=./-]+", choice) else f'--column "{choice}"'


@dataclass(eq=False)
class Choice:
    """One `--column ROLE=HEADER`, with what became of it."""

    role: str
    header: str
    used: bool = False
    roles_seen: list[str] = field(default_factory=list)  # on offer in the tables that have the header
    headers_seen: list[str] = field(default_factory=list)

    @property
    def is_about_folders(self) -> bool:
        """`--column farm=folder` speaks of the photos' folders, which need no column."""
        return self.header.lower() == "folder" and self.role in ("farm", "paddock", "visit", IGNORE.name)

    @property
    def problem(self) -> str:
        option = column_option(self.role, self.header)
        if self.roles_seen:
            roles = dict.fromkeys(self.roles_seen)
            return f"{option}: no column can be '{self.role}' here. {suggest(self.role, roles)}"
        if self.headers_seen:
            headers = dict.fromkeys(self.headers_seen)
            return f"{option}: there is no column '{self.header}'. {suggest(self.header, headers)}"
        return f"{option} has no effect, as no table is read."


@dataclass(eq=False)
class PhotoFolder:
    path: Path
    used: bool = False


@dataclass(frozen=True)
class TableOptions:
    choices: tuple[Choice, ...] = ()  # a later one overrules an earlier one
    photos: PhotoFolder | None = None
    said: set[str] = field(default_factory=set)

    def say(self, message: str) -> None:
        """Announce how a table was read: once, however often it is read."""
        if message not in self.said:
            self.said.add(message)
            log.info(message)


_options: ContextVar[TableOptions | None] = ContextVar("table_options", default=None)


def current_options() -> TableOptions:
    return _options.get() or TableOptions()


@contextmanager
def table_options(
    columns: Mapping[str, str | Sequence[str]] | None = None, photos: PathLike | None = None
) -> Iterator[None]:
    """Apply `--column` and `--photos` to every table that is read inside, on top of any outer options.

    `columns` maps a role to a header, or to several: `{"date": "When", "ignore": ["Bag (g)", "Tray"]}`.
    """
    outer = current_options()
    choices = tuple(
        Choice(column_key(role), str(header))
        for role, headers in (columns or {}).items()
        for header in (headers if isinstance(headers, list | tuple) else [headers])
    )
    role_of: dict[str, str] = {}
    for choice in choices:
        if (other := role_of.setdefault(column_key(choice.header), choice.role)) != choice.role:
            raise QuadratError(f"--column gives '{choice.header}' two roles: {other} and {choice.role}.")
    if photos is not None and not Path(photos).is_dir():
        raise QuadratError(f"--photos {photos}: there is no such folder.")
    folder = None if photos is None else PhotoFolder(Path(photos))
    token = _options.set(TableOptions(outer.choices + choices, folder or outer.photos, outer.said))
    try:
        yield
    finally:
        _options.reset(token)
    if folder and outer.photos and folder.used:  # the inner folder stood in for the outer one
        outer.photos.used = True
    _refuse_unused(TableOptions(choices, folder))


def check_table_options() -> None:
    """Refuse options that no table has taken up. Call it once the tables are read, before the long work."""
    _refuse_unused(current_options())


def _refuse_unused(options: TableOptions) -> None:
    problems = [choice.problem for choice in options.choices if not (choice.used or choice.is_about_folders)]
    if options.photos and not options.photos.used:
        problems.append("--photos says where the photos that a table names are, and no table names any.")
    raise_all(problems)
