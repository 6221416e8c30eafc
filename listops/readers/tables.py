"""A user's own operation, from a file with its table: which cells are labels, and which entries."""

import re
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from typing import Any

from listops.digits import LEAST, MOST, checked_modulus, digits_of, value_of
from listops.errors import BadInput, notice
from listops.expressions import MAX_LINE
from listops.operations import Rows
from listops.readers.lines import (
    COMMENT,
    EMPTY_CELLS,
    SEPARATORS,
    from_json,
    numbered_lines,
    split_cells,
)
from listops.readers.table_labels import Line, by_number, in_digits

# What stands before, between and after the rows in T = [[0, 1], [1, 0]];
AROUND_ROWS = re.compile(r"^[^[]*+\[\s*+\[|\]\s*+,?\s*+\[|\]\s*+\].*")
SIZES = f"a table has {LEAST} to {MOST} rows"


def read_table(path: str | PathLike[str], modulus: int | None = None) -> Rows:
    """M rows of M digits, where a·b stands in row a and column b. A fault names its line."""
    text, size = {}, 0
    for number, text[number] in numbered_lines(path):
        if (size := size + len(text[number]) + 100) > MAX_LINE:
            raise BadInput(f"{path}: {SIZES}, and this one has far more")
    side: list[str] = []
    try:
        top, side, body = _parts(_of_json(text) or [*_of_text(text)])
        if not LEAST <= len(body) <= MOST:
            raise BadInput(f"{SIZES}, and this one has {len(body)}")
        rows, zero = in_digits(top, side, body)
    except BadInput as error:
        place = f"{path}," if str(error).startswith("line") else f"{path}:"
        how = " (its first row and column are read as labels)" * bool(side)
        raise BadInput(f"{place} {error}{how}") from None
    if modulus is not None and checked_modulus(modulus) != len(rows):
        raise BadInput(f"{path}: the table has {len(rows)} rows, but the modulus is {modulus}")
    if zero != "0":
        notice(f"{path} counts from {zero:.20}, which becomes the digit 0")
    return rows


def _of_text(text: dict[int, str]) -> Iterator[Line]:
    for number, line in text.items():
        for row in AROUND_ROWS.split(line.replace("|", " ").replace('""', "")):
            row = row.strip(EMPTY_CELLS + "[]")
            if row.strip("-=:+` "):  # else it is drawn under the labels, or around the table
                separator = next((each for each in SEPARATORS if each in row), "")
                cells = split_cells(row, separator) if separator else row.split()
                yield Line(f"line {number}", [cell.strip("\"'") for cell in cells], separator)


def _of_json(lines: dict[int, str]) -> list[Line]:
    """The one list of rows in it, with any labels that stand beside that."""
    text = "\n".join(line for line in lines.values() if not COMMENT.match(line))
    objects: list[dict[str, Any]] = []
    try:
        whole = from_json(text, object_hook=objects.append)
    except BadInput:
        if text.startswith("{"):
            raise
        return []
    found = [(x, own) for own in [{"": whole}, *objects] for x in own.values() if _is_matrix(x)]
    if len(found) != 1:
        raise BadInput(f"as JSON it must hold one list of rows, and it holds {len(found)}")
    ((rows, beside),), labels = found, {}
    for key, x in beside.items():
        if isinstance(x, list) and len({*map(str, x)}) == len(x) == len(rows) and not _is_matrix(x):
            if key not in ("elements", "labels", "index", "columns") and x != [*range(len(x))]:
                raise BadInput(f"{key!r:.40} could hold labels; name it 'elements', or remove it")
            labels[key] = x
    if given := labels.get("elements") or labels.get("labels") or labels.get("columns"):
        side = labels.get("index", given)  # as pandas has them
        rows = [["", *given], *([label, *row] for label, row in zip(side, rows, strict=True))]
    return [Line(f"row {at + (not given)}", [*map(str, row)]) for at, row in enumerate(rows)]


def _is_matrix(x: Any) -> bool:
    return isinstance(x, list) and bool(x) and all(isinstance(row, list) and row for row in x)


def _parts(lines: list[Line]) -> tuple[list[str], list[str], list[Line]]:
    """The columns' labels, the rows' labels, and the rows. The table is the last square of cells,
    and has labels unless its corner could be an entry. Lines of words around it are passed over."""
    if not lines:
        raise BadInput("the file holds no table")
    counts = Counter(len(line.cells) for line in reversed(lines))
    W = max(counts, key=lambda width: min(width, counts[width]))
    while len(lines[-1].cells) != W and any(_words(lines[-1])):
        lines = lines[:-1]
    labelled = len(lines) >= W > 2 and _has_labels(*lines[-W:])
    M = W - labelled
    above, body = lines[:-M], lines[-M:]
    for place, cells, _ in body:
        if len(cells) != W:
            raise BadInput(f"{place}: the table is ragged: {len(cells)} entries, and {W} elsewhere")

    def like_a_row(line: Line) -> bool:
        alike = len(line.cells) == W and line.separator == body[0].separator
        return not any(_words(line)) or (alike and not line.cells[0].startswith("#"))

    headed = labelled or (above and like_a_row(above[-1]) and all(_words(above[-1])))
    top = above.pop().cells[-M:] if headed else []
    if len(body) < M or 0 < len(top) < M or any(map(like_a_row, above)):
        raise BadInput(
            f"the table must be square, but has {sum(map(like_a_row, lines))} rows of {W} entries; "
            "if it has labels, label both its rows and its columns, or neither"
        )
    side = [line.cells[0] for line in body if labelled]
    return top, side, [line._replace(cells=line.cells[labelled:]) for line in body]


def _has_labels(top: Line, *rows: Line) -> bool:
    corner, M = top.cells[0], len(rows)
    if top.separator != rows[0].separator:
        return False
    if len(top.cells) != M:
        return value_of(corner) not in range(M + 2) and not by_number(top.cells)
    # The corner is empty, unless this is a comment, or a row of entries that is one short.
    down = {value_of(row.cells[0]) for row in rows}
    return corner != "#" and (any(_words(top)) or down in ({*map(value_of, top.cells)}, {None}))


def _words(line: Line) -> list[bool]:
    digits = [*digits_of(len(line.cells))]
    return [value_of(x) is None or (x.isalpha() and x not in digits) for x in line.cells]
