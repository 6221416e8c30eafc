"""Reads the manual's examples, and compares what they print with what the manual shows.

Tests run every block that is fenced as `sh` or `python`. One that is fenced as `bash` or `py` is
slow or needs more than the package, and has a test of its own where that is possible.
"""

import re
from typing import NamedTuple

from tests.commands import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# What a fit may say around its numbers, and so what another processor's rounding can change.
OF_A_FIT = {"to", "unbounded", "above", "below", "but", "low", "again", "at"}


class Example(NamedTuple):
    code: str
    shown: str  # the block of text right after it, if there is one


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def examples(page, language):
    pattern = rf"```{language}\n((?:(?!```).)*)```(?:\n\n```text\n(.*?)```)?"
    return [Example(*found) for found in re.findall(pattern, text_of(page), re.DOTALL)]


def snippets(page):
    return [example.code for example in examples(page, "python")]


def lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip() not in ("", "...")]


def words(text):
    """For the output of training, whose numbers differ from one processor to the next."""
    return [word for word in re.findall(r"[A-Za-z_]{2,}", text) if word not in OF_A_FIT]


def assert_shows(shown, printed, pieces=lines):
    """Each of the pieces that the manual shows was printed, and in that order."""
    unread = iter(pieces(printed))
    for piece in pieces(shown):
        assert piece in unread, f"{piece!r} is not where the manual has it in:\n{printed}"
