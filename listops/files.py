"""Files of expressions, read one row at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from os import PathLike
from typing import NamedTuple

from listops import tables
from listops.digits import DIGIT, MODULUS, MOST, outside, value_of
from listops.errors import BadInput, notice
from listops.expressions import Expression
from listops.parser import parse_with_answer
from listops.tables import Lines

# What a header may call the two columns, in any letter case. The first of each outranks the rest.
SOURCES = ("source", "expression", "equation", "input", "sequence", "text")
TARGETS = ("target", "label", "answer", "result", "output")
HEADER_LINES = 20  # more of them, if a quoted name has line breaks
LAYOUTS = (
    "a file starts with an expression, a label and an expression, or the header Source, Target"
)
LABEL_FIRST = re.compile(r'"? *+(?:[0-9][0-9.eE+]*+|[A-Z]) *+"? *+([\t,;])')
LABEL_LAST = re.compile(rf'[])]"? *+[\t,;] *+"?[1-3]?{DIGIT}"?$')
CLOSING = re.compile(r"[])]")
ORIGINAL_CLOSING = re.compile(r"[])]|(?<![Aa])X")  # not that of MAX; elsewhere X is a digit
NUMBERED_COLUMNS = re.compile(r'"?0"?(?:[\t,;]"?1"?)?')  # pandas' header, if it was given none


class Row(NamedTuple):
    line: int
    expression: Expression
    label: int | None


class Header(NamedTuple):
    separator: str
    columns: int
    source: int
    target: int | None


def read(path: str | PathLike[str], modulus: int | None = None) -> Iterator[Row]:
    """The rows of a file in any layout. A fault is a ValueError that names its line.

    The modulus is that of `parse`, and holds for the labels too.
    """
    lines, row = tables.lines(path), None
    if first := next(lines, None):
        number, line = first
        for _, more in islice(lines, HEADER_LINES if line.count('"') % 2 else 0):
            if (line := f"{line} {more}").count('"') % 2 == 0:
                break
        with at_line(path, number):
            header = _header(line)
        if NUMBERED_COLUMNS.fullmatch(line.rstrip(tables.EMPTY_CELLS)):
            notice(f"{path}, line {number} is read as an expression, but it may be a header")
        labelled = LABEL_FIRST.match(line.rstrip(tables.EMPTY_CELLS).lstrip())
        for number, line in lines if header else chain([first], lines):
            with at_line(path, number, "" if row or header or labelled else f"; {LAYOUTS}"):
                if header:
                    text, label = _by_header(line, lines, header)
                else:
                    text, label = _by_place(line, labelled[1] if labelled else None)
                row = _row(number, text, label, modulus)
            yield row
    if row is None:
        raise BadInput(f"{path}: the file holds no expressions")


@contextmanager
def at_line(path: str | PathLike[str], number: int, hint: str = "") -> Iterator[None]:
    """Adds the place to any bad input that is found inside."""
    try:
        yield
    except tables.Unreadable:  # which has its own
        raise
    except BadInput as error:
        raise BadInput(f"{path}, line {number}: {error}{hint}") from None


def _header(line: str) -> Header | None:
    for separator in tables.SEPARATORS:
        names = [name.lower().rstrip(tables.EMPTY_CELLS) for name in tables.cells(line, separator)]
        if (source := _column(names, SOURCES, "expressions")) is not None:
            if len(names) == 1:  # then any comma belongs to the expression
                separator = "\t"
            return Header(separator, len(names), source, _column(names, TARGETS, "labels"))
    return None


def _column(names: list[str], known: tuple[str, ...], what: str) -> int | None:
    wanted = known[:1] if known[0] in names else known
    found = [at for at, name in enumerate(names) if name in wanted]
    if len(found) > 1:
        first, second, *_ = (f"{at + 1} ({names[at]})" for at in found)
        raise BadInput(
            f"columns {first} and {second} could each hold the {what}; "
            f"name just one of them {known[0].title()}"
        )
    return found[0] if found else None


def _by_header(line: str, following: Lines, header: Header) -> tuple[str, str | None]:
    cells, source = tables.cells(line, header.separator, following), header.source
    if len(cells) == header.columns + 1 and line[0] == '"' and cells[0].isdecimal():
        del cells[0]  # R numbers its rows, and gives that column no header
    if header.separator != ";":  # in max(1, 2) without quotes, the comma ends no cell
        depth, closing = 0, ORIGINAL_CLOSING if "[" in line else CLOSING
        for end in range(source, len(cells)):
            depth += sum(map(cells[end].count, "([")) - len(closing.findall(cells[end]))
            if depth <= 0:
                cells[source : end + 1] = [header.separator.join(cells[source : end + 1])]
                break
    filled = max((at + 1 for at, cell in enumerate(cells) if cell.strip(",;")), default=0)
    if filled > header.columns:
        raise BadInput(
            f"more text than the header has columns: {filled} cells, not {header.columns}"
        )
    cells += [""] * header.columns
    if header.target is None:
        return cells[source], None
    if not cells[header.target]:
        raise BadInput(f"expected a label and an expression with {header.separator!r} between")
    return cells[source], cells[header.target]


def _by_place(line: str, separator: str | None) -> tuple[str, str | None]:
    """Splits a row without a header: the expression alone, or a label and then the expression."""
    line = line.rstrip(tables.EMPTY_CELLS)
    if separator is None:
        if LABEL_LAST.search(line):
            raise BadInput("labels after the expressions need the header Source and Target")
        return line, None
    label, found, text = line.strip().partition(separator)
    if not found:
        raise BadInput(f"expected a label and an expression with {separator!r} between")
    return text, label


def _row(number: int, text: str, label: str | None, modulus: int | None) -> Row:
    stated = None if label is None else _label(_bare(label), modulus)
    expression, answer = parse_with_answer(_bare(text), modulus)
    if stated is not None and answer not in (None, stated):
        raise BadInput(f"the label is {stated}, but the equation states {answer}")
    return Row(number, expression, answer if stated is None else stated)


def _label(word: str, modulus: int | None) -> int:
    if (value := value_of(word)) is None:
        raise BadInput(f"a label is one digit, not {word[:20]!r}")
    limit = modulus or (MOST if word.isalpha() else MODULUS)
    if not 0 <= value < limit:
        raise BadInput(f"a label is one digit, and {outside(word, limit)}")
    return value


def _bare(text: str) -> str:
    text = text.rstrip(tables.EMPTY_CELLS).strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text
