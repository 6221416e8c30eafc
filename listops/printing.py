"""Tables for a reader. A row is a dict from the columns' titles to its values."""

from collections.abc import Iterable, Mapping
from typing import Any

Rows = Iterable[Mapping[str, Any]]


def cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)


def with_header(rows: Rows) -> list[list[Any]]:
    """The columns' titles, and then each row's values, with None where a row lacks one."""
    rows = list(rows)
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return [titles] + [[row.get(title) for title in titles] for row in rows]


def as_text(rows: Rows) -> str:
    """A table whose first column stands to the left, and the others to the right."""
    return "\n".join("  ".join(line).rstrip() for line in _aligned(rows))


def as_markdown(rows: Rows) -> str:
    titles, *lines = _aligned(rows)
    rule = ["-" * len(titles[0])] + [":".rjust(len(title), "-") for title in titles[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, rule, *lines])


def _aligned(rows: Rows) -> list[list[str]]:
    lines = [[cell(value) for value in line] for line in with_header(rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [[first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in lines]
