"""Lines and cells, as editors and spreadsheets save them."""

import gzip
import re
import zlib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TextIO

from listops.errors import BadInput
from listops.expressions import MAX_LINE

Lines = Iterator[tuple[int, str]]  # with their numbers
SEPARATORS = "\t;,"
EMPTY_CELLS = " \xa0\t\r\n,;"
# Not the csv module: it takes a quote that never ends in silence, or else no space after a quote.
QUOTED = re.compile(r'(?:[^"]++|"")*+')
SPACES = {each: re.compile(rf"[^\S{each}]*+") for each in SEPARATORS}


class Unreadable(BadInput):
    """A fault of the file as a whole, or of its text. The message has the place."""


def lines(path: str | PathLike[str]) -> Lines:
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
                if line.replace('""', "").strip().strip(EMPTY_CELLS):
                    yield number, line.strip(" \xa0")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Unreadable(f"{path} is damaged, or not a gzip file ({error})") from None


def _open(path: str | PathLike[str]) -> TextIO:
    if Path(path).suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    given = 0 if path == "-" else path  # standard input
    return open(given, encoding="utf-8-sig", errors="replace", closefd=given != 0)


def cells(line: str, separator: str, following: Lines | None = None) -> list[str]:
    """A line's cells. A quoted one may hold the separator, and go on in the `following` lines.

    Without such lines, a quote that is not closed is only a character.
    """
    found, at = [], 0
    while at <= len(line):
        at = _after(SPACES[separator], line, at)
        quoted, end = "", _after(QUOTED, line, at + 1) if line.startswith('"', at) else at
        if end > at and (end < len(line) or following):
            quoted = line[at + 1 : end]
            while end == len(line):
                assert following is not None
                _, line = next(following, (0, ""))
                if not line or len(quoted) > MAX_LINE:
                    raise BadInput("a quote opens here, and is never closed")
                end = _after(QUOTED, line, 0)
                quoted += " " + line[:end]
                if line[end + 1 :].lstrip(" \xa0")[:1] not in ("", separator):
                    raise BadInput("a quote opens here, and is never closed")
            at = end + 1
        end = line.find(separator, at) % (len(line) + 1)  # the line's end if there is none
        found.append((quoted + line[at:end]).strip())
        at = end + 1
    return found


def _after(pattern: re.Pattern[str], line: str, start: int) -> int:
    match = pattern.match(line, start)
    return match.end() if match else start
