"""Which digit each row, column and entry of a table stands for.

Numbered labels, such as 2 or b2, go by their numbers, and other names by the columns' order. The
entries are the columns' labels if they all can be, and else numbers that count from 0 or from 1.
"""

import re
from typing import NamedTuple

from listops.digits import outside, value_of
from listops.errors import BadInput
from listops.operations import Rows

NUMBERED = re.compile(r"([^0-9]*+)([0-9]{1,9})([^0-9]*+)")
LABEL_IT = "label its rows and its columns, under an empty corner"


class Line(NamedTuple):
    place: str
    cells: list[str]
    separator: str = ""


def in_digits(top: list[str], side: list[str], body: list[Line]) -> tuple[Rows, str]:
    """The table, and what the file calls the digit 0."""
    M, given = len(body), [cell for line in body for cell in line.cells]
    letters = M if any(map(str.isdecimal, [*given, *top])) else 0  # else capitals are names
    across, down, cells = ([_spelt(x, letters) for x in each] for each in (top, side, given))
    if twice := [x for labels in (across, down) for x in labels if labels.count(x) > 1]:
        raise BadInput(f"the label {twice[0]!r:.20} stands twice")
    count = [*map(str, range(M + 1))]
    if not top and cells[1:M] == cells[M::M] == count[:-2] and len({*cells[M:]}) == M - 1 > 1:
        raise BadInput(
            "its first row and column could be labels, or entries; if they are labels, "
            f"empty the corner, and if they are entries, {LABEL_IT}"
        )

    columns, rows, named = by_number(across), by_number(down), {*cells} <= {*across}
    gaps = all(map(str.isdecimal, down)) and rows not in (count[:-1], count[1:])
    if down and ({*down} & {*across} or gaps or not (columns or rows)):  # one set of labels
        if odd := {*down} - {*across}:
            raise BadInput(f"the label {min(odd)!r:.20} stands beside a row, but above no column")
        if down != across and not (columns or named):
            raise BadInput(
                "its rows and its columns have their names in two orders, and the entries' "
                "numbers could follow either; put both in one order"
            )
        rows = columns or across
    if columns and columns != across and not down:
        raise BadInput(f"its columns are not in the order of their numbers; {LABEL_IT}")
    elements = (columns or across) if named else _counted(body, across)
    at_a, at_b = [*map(down.index, rows)] or range(M), [*map(across.index, columns)] or range(M)
    return tuple(tuple(elements.index(cells[M * a + b]) for b in at_b) for a in at_a), elements[0]


def _spelt(cell: str, letters: int) -> str:
    """One spelling for 12, 12.0 and, below so many digits, C."""
    value = value_of(cell)
    return cell if value is None or (cell.isalpha() and value >= letters) else str(value)


def by_number(labels: list[str]) -> list[str]:
    found = [match for match in map(NUMBERED.fullmatch, labels) if match]
    if len(found) < len(labels) or len({match.group(1, 3) for match in found}) > 1:
        return []
    return [match[0] for match in sorted(found, key=lambda match: int(match[2]))]


def _counted(body: list[Line], labels: list[str]) -> list[str]:
    M, cells = len(body), [(place, cell) for place, row, _ in body for cell in row]
    values = {value_of(cell) for _, cell in cells}
    first = int(0 not in values and M in values)
    for place, cell in sorted(cells, key=lambda each: each[1] in labels):  # blame a stray one
        if (value := value_of(cell)) is None:
            raise BadInput(f"{place}: {cell[:20]!r} is not a whole number, nor a column's label")
        if value - first not in range(M) or (cell.isalpha() and value == M):
            raise BadInput(f"{place}: the entry {outside(cell, M)}")
    if values.isdisjoint({0, M}):
        raise BadInput(f"with neither a 0 nor a {M}, it could count from 0 or from 1; {LABEL_IT}")
    return [*map(str, range(first, first + M))]
