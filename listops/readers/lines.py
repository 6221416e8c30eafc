"""Lines and cells, as editors and spreadsheets save them."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

from listops.errors import BadInput
from listops.expressions import MAX_LINE

Lines = Iterator[tuple[int, str]]  # with their numbers
SEPARATORS = "\t;,"
EMPTY_CELLS = " \t\r\n,;"
TITLE_LINES = 100  # at most, above a header
CELL_LINES = 1_000  # at most, in a quoted cell
OPENS = re.compile(r'(?:^|[\t;,]) *+"(?:[^"]++|"")*+$')
CLOSES = re.compile(r'(?:[^"]++|"")*+" *+(?:[\t;,]|$)')
# Not Excel's #N/A, nor a first cell such as #1.
COMMENT = re.compile(r'"?(?:#(?![A-Z]++[/!?]|\S*[\t;,])|//|```|sep=.?$)')
csv.field_size_limit(max(csv.field_size_limit(), 3 * MAX_LINE))


class Unreadable(BadInput):
    """A fault of a file, whose message has the place."""


def numbered_lines(path: str | PathLike[str]) -> Lines:
    """The lines that are not blank. The file is read once, so it may be a pipe."""
    with _open(path) as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if len(line := line.rstrip("\n")) > MAX_LINE:
                    fault = f"longer than the limit of {MAX_LINE:,} characters"
                    raise Unreadable(f"{path}, line {number}: {fault}")
                if "\ufffd" in line or "\0" in line:
                    fault = "not UTF-8 text; save the file as UTF-8"
                    raise Unreadable(f"{path}, line {number}: {fault}")
                if (line := line.replace("\xa0", " ")).replace('""', "").strip().strip(EMPTY_CELLS):
                    yield number, line.strip(" ")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Unreadable(f"{path} is damaged, or not a gzip file ({error})") from None


def _open(path: str | PathLike[str]) -> TextIO:
    if Path(path).suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    given = 0 if path == "-" else path  # standard input
    return open(given, encoding="utf-8-sig", errors="replace", closefd=given != 0)


@contextmanager
def at_line(path: str | PathLike[str], number: int, hint: str = "") -> Iterator[None]:
    """Adds the place to any bad input that is found inside."""
    try:
        yield
    except Unreadable:
        raise
    except BadInput as error:
        raise Unreadable(f"{path}, line {number}: {error}{hint}") from None


def whole_row(line: str, following: Lines) -> str:
    """The line, with those that a quoted cell in it goes on through."""
    if not (line.count('"') % 2 and OPENS.search(line)):
        return line
    for _, more in islice(following, CELL_LINES):
        line += f" {more}"
        if (ends := more.count('"') % 2) and CLOSES.match(more):
            return line
        if ends or len(line) > MAX_LINE:
            break
    raise BadInput("a quote opens here, and is never closed")  # csv would take that in silence


def split_cells(line: str, separator: str, keep_quotes: bool = False) -> list[str]:
    """`keep_quotes` is for cells whose own text may start or end with a quote."""
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() if keep_quotes else cell.strip().strip('"') for cell in row]


def column_named(names: list[str], known: tuple[str, ...], what: str) -> int | None:
    """Which of a header's columns has a known name. The first known name outranks the others."""
    singular = [name.lower().removesuffix("s") for name in names]
    wanted = known[:1] if known[0] in singular else known
    found = [at for at, name in enumerate(singular) if name in wanted]
    if len(found) > 1:
        first, second, *_ = (f"{at + 1} ({names[at]})" for at in found)
        raise BadInput(
            f"columns {first} and {second} could each hold the {what}; "
            f"name just one of them {known[0].title()}"
        )
    return found[0] if found else None


def from_json(text: str, **how: Any) -> Any:
    try:
        return json.loads(text, **how)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not valid JSON: {error}") from None
