"""What calamine does not tell of an .xlsx file: its extent, percent formats, and formulas with no value."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from statistics import fmean
from typing import Any
from zipfile import ZipFile

Grid = list[list[Any]]

_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_PERCENT_FORMAT = re.compile(rb'<xf [^>]*numFmtId="(9|10)"|formatCode="[^"]*%')
_NO_SAVED_VALUE = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {
    "SUM": sum,
    "AVERAGE": fmean,
    "MIN": min,
    "MAX": max,
    "ROUND": lambda given: _rounded(given[0], int(given[1])),
}


def _rounded(value: float, places: int) -> float:
    """As a spreadsheet does it: to 15 digits first, and then halves away from 0."""
    return float(Decimal(f"{value:.15g}").quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP))


def _sheet_parts(archive: ZipFile) -> Iterator[bytes]:
    return (archive.read(name) for name in archive.namelist() if re.fullmatch(r"xl/worksheets/.*\.xml", name))


def _column_number(letters: str) -> int:
    """A is 1 and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def extent(archive: ZipFile) -> int:
    """The cells of the largest sheet, up to its last filled row and column."""
    largest = 0
    for part in _sheet_parts(archive):
        letters, height = set(), 0
        for cell in _FILLED_CELL.finditer(part):
            letters.add(cell[1].decode())
            height = max(height, int(cell[2]))
        largest = max(largest, height * max(map(_column_number, letters), default=0))
    return largest


def complete_cells(path: Path, grids: Mapping[str, Grid]) -> None:
    """Work out the formulas that a program wrote and no spreadsheet has run, and show 0.185 as 18.5%."""
    with ZipFile(path) as archive:
        has_styles = "xl/styles.xml" in archive.namelist()
        has_percents = has_styles and _PERCENT_FORMAT.search(archive.read("xl/styles.xml"))
        was_never_run = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        lacks_values = any(
            b"</f>" in part if was_never_run else _NO_SAVED_VALUE.search(part)
            for part in _sheet_parts(archive)
        )
    if not has_percents and not lacks_values:
        return
    from openpyxl import load_workbook

    placeholders = (None, 0) if was_never_run else (None,)
    with path.open("rb") as file:
        book = load_workbook(file, read_only=True)
        for title, grid in grids.items():
            _complete_sheet(book[title], grid, placeholders)


def _complete_sheet(sheet: Any, grid: Grid, placeholders: tuple[int | None, ...]) -> None:
    sheet.reset_dimensions()  # one formatted cell far away would make a vast grid
    formulas, percents = [], []
    for cell in (cell for row in sheet.rows for cell in row if cell.value is not None):
        row, column = cell.row - 1, cell.column - 1
        grid.extend([] for _ in range(row + 1 - len(grid)))
        grid[row].extend([None] * (column + 1 - len(grid[row])))
        if cell.data_type == "f" and grid[row][column] in placeholders:
            grid[row][column] = str(getattr(cell.value, "text", cell.value))
            formulas.append((row, column))
        if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or ""):  # a quoted % is only a label
            percents.append((row, column))
    unsolved = set(formulas)
    for place in formulas:
        _value(grid, place, unsolved)
    for row, column in percents:
        if isinstance(value := grid[row][column], int | float):
            grid[row][column] = f"{value * 100:.10g}%"


def _value(grid: Grid, place: tuple[int, int], unsolved: set[tuple[int, int]]) -> Any:
    """A cell's value. A formula that is more than arithmetic stays text, and is refused if it is needed."""
    row, column = place
    if row >= len(grid) or column >= len(grid[row]):
        return None
    if place in unsolved:
        unsolved.remove(place)
        formula = re.sub(r"([A-Z]+\d+):([A-Z]+\d+)", r"\1_\2", grid[row][column][1:].upper().replace("$", ""))
        try:
            tree = ast.parse(formula.strip(), mode="eval").body
            grid[row][column] = _evaluate(tree, lambda name: _numbers_at(grid, name, unsolved))
        except SyntaxError, ValueError, LookupError, ArithmeticError, RecursionError:
            pass
    return grid[row][column]


def _numbers_at(grid: Grid, name: str, unsolved: set[tuple[int, int]]) -> list[float]:
    """The filled cells of B2, or of B2_D2."""
    corners = re.findall(r"(?:^|_)([A-Z]{1,3})(\d+)(?=_|$)", name)
    top, bottom = sorted(int(corners[end][1]) for end in (0, -1))
    left, right = sorted(_column_number(corners[end][0]) for end in (0, -1))
    values = [
        _value(grid, (row, column), unsolved)
        for row in range(top - 1, min(bottom, len(grid)))
        for column in range(left - 1, min(right, len(grid[row])))
    ]
    if not all(isinstance(value, int | float | None) for value in values):
        raise ValueError(name)
    return [float(value) for value in values if value is not None]


def _evaluate(node: ast.expr, numbers_at: Callable[[str], list[float]]) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name(name) if "_" not in name:
            return sum(numbers_at(name))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_evaluate(operand, numbers_at))
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_evaluate(left, numbers_at), _evaluate(right, numbers_at))
        case ast.Call(ast.Name(function), arguments):
            given: list[float] = []
            for argument in arguments:
                is_cells = isinstance(argument, ast.Name)
                given += numbers_at(ast.unparse(argument)) if is_cells else [_evaluate(argument, numbers_at)]
            return _FUNCTIONS[function](given)
    raise ValueError("not arithmetic")
