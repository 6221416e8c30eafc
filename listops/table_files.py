"""A user's own operation, from a file with its table."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from typing import NamedTuple

from listops import tables
from listops.digits import LEAST, MOST, checked_modulus, outside, value_of
from listops.errors import BadInput
from listops.operations import Rows

MOST_LINES = 200
BETWEEN_LISTS = re.compile(r"\]\s*+,?\s*+\[")  # as Python and JSON write rows on one line


class Line(NamedTuple):
    number: int
    cells: list[str]


def read_table(path: str | PathLike[str], modulus: int | None = None) -> Rows:
    """M rows of M digits, where a·b stands in row a and column b. A fault names its line."""
    lines = list(islice(_lines(path), MOST_LINES + 1))
    if not lines:
        raise BadInput(f"{path}: the file holds no table")
    if len(lines) > MOST_LINES:
        raise BadInput(f"{path}: a table has {LEAST} to {MOST} rows, and this one has far more")
    lines = _bare(lines)
    if not LEAST <= (M := len(lines)) <= MOST:
        raise BadInput(f"{path}: a table has {LEAST} to {MOST} rows, and this one has {M}")
    if len(widths := {len(line.cells) for line in lines}) == 1 and widths != {M}:
        raise BadInput(
            f"{path}: the table must be square, but has {M} rows of {min(widths)} entries; "
            "if it has labels, label both its rows and its columns, or neither"
        )
    for number, cells in lines:
        if len(cells) != M:
            fault = f"the table is ragged: it has {M} rows, but this one has {len(cells)} entries"
            raise BadInput(f"{path}, line {number}: {fault}")
    if modulus is not None and checked_modulus(modulus) != M:
        raise BadInput(f"{path}: the table has {M} rows, but the modulus is {modulus}")
    return tuple(tuple(_entries(path, line, M)) for line in lines)


def _lines(path: str | PathLike[str]) -> Iterator[Line]:
    for number, line in tables.lines(path):
        for row in BETWEEN_LISTS.split(line.replace("|", " ")):
            if row := row.rstrip(tables.EMPTY_CELLS + "]").lstrip("[ "):
                separator = next((each for each in tables.SEPARATORS if each in row), None)
                cells = tables.cells(row, separator) if separator else row.split()
                if row.strip(
                    "-:+` "
                ):  # else it is a line drawn under the labels, or around the table
                    yield Line(number, [cell.strip('"') for cell in cells])


def _bare(lines: list[Line]) -> list[Line]:
    """The lines without what plainly is no part of the table: empty columns, titles and labels."""
    while lines and all(line.cells[0] == "" and line.cells[1:] for line in lines):
        lines = [Line(number, cells[1:]) for number, cells in lines]
    while lines[1:]:
        if unlabelled := _without_labels(lines):
            return unlabelled
        first = lines[0].cells
        if not (first[0].partition(" ")[0] == "#" or 2 * _count_of_numbers(first) < len(first)):
            break
        lines = lines[1:]
    return lines


def _count_of_numbers(cells: Sequence[str]) -> int:
    return sum(value_of(cell) is not None for cell in cells)


def _without_labels(lines: Sequence[Line]) -> list[Line] | None:
    """The entries in digit order, or None unless the first row and column plainly hold labels."""
    (_, top), *rest = lines
    M = len(rest)
    if any(len(line.cells) != M + 1 for line in rest):
        return None
    has_corner = len(top) == M + 1 and value_of(top[0]) is None
    across = [value_of(label) for label in top[has_corner:]]
    down = [value_of(line.cells[0]) for line in rest]
    if across == [None] * M:  # names, such as R's V1, say nothing of the order
        across = down = list(range(M))
    if not (len(across) == M and set(across) == set(down) == set(range(M))):
        return None
    rows = (rest[down.index(a)] for a in range(M))
    return [Line(n, [cells[1 + across.index(b)] for b in range(M)]) for n, cells in rows]


def _entries(path: str | PathLike[str], line: Line, M: int) -> Iterator[int]:
    for cell in line.cells:
        if (value := value_of(cell)) is None:
            raise BadInput(f"{path}, line {line.number}: {cell[:20]!r} is not a whole number")
        if not 0 <= value < M:
            raise BadInput(f"{path}, line {line.number}: the entry {outside(cell, M)}")
        yield value
