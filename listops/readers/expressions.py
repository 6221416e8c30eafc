"""Files of expressions, read one row at a time."""

import re
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import NamedTuple

from listops.digits import DIGIT, MODULUS, MOST, outside, value_of
from listops.errors import BadInput, notice
from listops.expressions import Expression
from listops.parser import parse_with_answer
from listops.readers.lines import (
    COMMENT,
    EMPTY_CELLS,
    SEPARATORS,
    TITLE_LINES,
    at_line,
    column_named,
    from_json,
    numbered_lines,
    split_cells,
    whole_row,
)

# What a header may call the two columns, in any letter case. The first of each outranks the rest.
SOURCES = ("source", "expression", "equation", "input", "sequence", "text")
TARGETS = ("target", "label", "answer", "result", "output")
LAYOUTS = (
    "a file starts with an expression, a label and an expression, or JSON with one object a line; "
    "a title needs the header Source, Target below it"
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
    names: list[str]
    source: int
    target: int | None


def read(path: str | PathLike[str], modulus: int | None = None) -> Iterator[Row]:
    """The rows of a file in any layout. A fault is a ValueError that names its line.

    The modulus is that of `parse`, and holds for the labels too.
    """
    lines, header, row, labelled = numbered_lines(path), None, None, None
    above: list[BadInput] = []  # the faults of lines that are titles, if a header follows
    for number, line in lines:
        with at_line(path, number):
            line = whole_row(line, lines)
        bare = line.strip(EMPTY_CELLS)
        labelled = labelled if row else LABEL_FIRST.match(bare)
        known = row or header or labelled or bare.startswith("{")
        try:
            with at_line(path, number, "" if known else f"; {LAYOUTS}"):
                if bare.startswith("{"):
                    text, label, header = _by_key(bare)
                elif header and header.separator:
                    text, label = _by_header(line, header)
                else:
                    text, label = _by_place(line, labelled[1] if labelled else None)
                found = _row(number, text, label, modulus)
        except BadInput as error:
            if COMMENT.match(bare):
                continue
            if row:
                raise
            with at_line(path, number):
                new = _header(line)
            header, above = new or header, [] if new else [*above, error]
            if len(above) > TITLE_LINES:
                break
            continue
        if above:
            break
        if not row and header and found.label is None:
            _name_others(path, header)
        if not (row or header) and NUMBERED_COLUMNS.fullmatch(bare) and next(lines, None):
            cause = f"{bare!r} could be pandas' header, or a row"
            raise BadInput(f"{path}, line {number}: {cause}; start with the header Source")
        yield (row := found)
    if above or not row:
        raise above[0] if above else BadInput(f"{path}: the file holds no expressions")


def _header(line: str) -> Header | None:
    found = (_columns(split_cells(line, each), each) for each in SEPARATORS)
    return next(filter(None, found), None)


def _columns(given: Iterable[str], separator: str = "") -> Header | None:
    names = [name.rstrip(EMPTY_CELLS) for name in given]
    if (source := column_named(names, SOURCES, "expressions")) is None:
        return None
    return Header(separator, names, source, column_named(names, TARGETS, "labels"))


def _name_others(path: str | PathLike[str], header: Header) -> None:
    if others := [name for at, name in enumerate(header.names) if name and at != header.source]:
        passed = f"{', '.join(map(repr, others)):.200}"
        notice(f"{path} has no column Target, so no label is checked; passed over: {passed}")


def _by_key(line: str) -> tuple[str, str | None, Header]:
    """A row of JSON Lines is its own header. An expression may be a list of tokens."""
    given = from_json(line)
    if not (header := _columns(given)):
        raise BadInput("the object has no key Source")
    values = [" ".join(map(str, x)) if isinstance(x, list) else str(x) for x in given.values()]
    return values[header.source], None if header.target is None else values[header.target], header


def _by_header(line: str, header: Header) -> tuple[str, str | None]:
    cells, source, columns = split_cells(line, header.separator), header.source, len(header.names)
    if len(cells) == columns + 1 and line[0] == '"' and cells[0].isdecimal():
        del cells[0]  # R numbers its rows, and gives that column no header
    if header.separator != ";":  # in max(1, 2) without quotes, the comma ends no cell
        depth, closing = 0, ORIGINAL_CLOSING if "[" in line else CLOSING
        for end in range(source, len(cells)):
            depth += sum(map(cells[end].count, "([")) - len(closing.findall(cells[end]))
            if depth <= 0:
                cells[source : end + 1] = [header.separator.join(cells[source : end + 1])]
                break
    filled = max((at + 1 for at, cell in enumerate(cells) if cell.strip(",;")), default=0)
    if filled > columns:
        raise BadInput(f"more text than the header has columns: {filled} cells, not {columns}")
    cells += [""] * columns
    if header.target is None:
        return cells[source], None
    if not cells[header.target]:
        raise BadInput(f"expected a label and an expression with {header.separator!r} between")
    return cells[source], cells[header.target]


def _by_place(line: str, separator: str | None) -> tuple[str, str | None]:
    """Splits a row without a header: the expression alone, or a label and then the expression."""
    line = line.rstrip(EMPTY_CELLS)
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
    text = text.rstrip(EMPTY_CELLS).strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text
