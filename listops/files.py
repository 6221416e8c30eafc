"""Files of expressions, read one line at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from listops.expressions import MAX_LINE, Expression
from listops.parser import parse_with_answer

# No expression holds a quote, and a label is one digit at one end of the line. So the separator
# next to the label is all that needs finding, whether or not a spreadsheet has quoted the cells.
HEADER = re.compile(r'"?(source|target)"? *([\t,;]) *"?(?!\1)(?:source|target)"?', re.IGNORECASE)
LABEL = re.compile(r"([0-9])(?:\.0+)?")
LAYOUTS = (
    "a file starts with an expression, a label and an expression, or the header Source, Target"
)
LABEL_FIRST = re.compile(r'"? *[0-9][0-9.]* *"? *([\t,;])')
LABEL_LAST = re.compile(r'[])]"? *[\t,;] *"?[0-9]"?$')
EMPTY_CELLS = " \xa0\t\r\n,;"


class Row(NamedTuple):
    line: int
    expression: Expression
    label: int | None


class Layout(NamedTuple):
    separator: str | None = None  # None: the line is the expression
    header: bool = False
    label_last: bool = False


def read(path: str | PathLike[str]) -> Iterator[Row]:
    """The rows of a file in any layout. A fault is a ValueError that names its line."""
    layout, found = None, False
    for number, line in _lines(path):
        if layout is None:
            layout = _layout(line)
            if layout.header:
                continue
        try:
            row = _row(number, line, layout)
        except ValueError as error:
            hint = "" if found or layout.separator else f"; {LAYOUTS}"
            raise ValueError(f"{path}, line {number}: {error}{hint}") from None
        found = True
        yield row
    if not found:
        raise ValueError(f"{path}: the file holds no expressions")


@contextmanager
def at_line(path: str | PathLike[str], number: int) -> Iterator[None]:
    """Adds the place to any ValueError raised inside."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}, line {number}: {error}") from None


def _lines(path: str | PathLike[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers and without empty cells at the end."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if len(line.rstrip("\n")) > MAX_LINE:
                fault = f"longer than the limit of {MAX_LINE:,} characters"
                raise ValueError(f"{path}, line {number}: {fault}")
            if "\ufffd" in line or "\0" in line:
                raise ValueError(f"{path}, line {number}: not UTF-8 text; save the file as UTF-8")
            if line.replace('""', "").strip().strip(EMPTY_CELLS):
                yield number, line.rstrip(EMPTY_CELLS).lstrip(" \xa0")


def _layout(line: str) -> Layout:
    if header := HEADER.fullmatch(line.strip()):
        return Layout(header[2], header=True, label_last=header[1].lower() == "source")
    labelled = LABEL_FIRST.match(line.strip())
    return Layout(labelled[1] if labelled else None)


def _row(number: int, line: str, layout: Layout) -> Row:
    if layout.separator is None:
        if LABEL_LAST.search(line):
            raise ValueError("labels after the expressions need the header Source and Target")
        return Row(number, *parse_with_answer(_cell(line)))
    if layout.label_last:
        text, separator, label = line.strip().rpartition(layout.separator)
    else:
        label, separator, text = line.strip().partition(layout.separator)
    if not separator:
        raise ValueError(f"expected a label and an expression with {layout.separator!r} between")
    if not (digit := LABEL.fullmatch(_cell(label))):
        raise ValueError(f"a label is one digit, not {label[:20]!r}")
    label = digit[1]
    expression, answer = parse_with_answer(_cell(text))
    if answer not in (None, int(label)):
        raise ValueError(f"the label is {label}, but the equation states {answer}")
    return Row(number, expression, int(label))


def _cell(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text
