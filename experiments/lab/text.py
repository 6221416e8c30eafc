"""Tables as plain text."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from experiments.lab.records import SHARES, Record


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if type(value) is int else "" if value is None else str(value)


def as_text(rows: Iterable[Record]) -> str:
    """A table. Its first column stands to the left, and the others to the right."""
    rows = list(rows)
    header = list(dict.fromkeys(name for row in rows for name in row))
    lines = [header, *([cell(row.get(name)) for name in header] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in lines
    )


def score_table(title: str, scores: Mapping[str, Record]) -> str:
    """Names a score that is within two standard errors of its baseline, or below it."""
    rows, guesses = [], []
    for name, own in scores.items():
        rows.append({title: name} | {column: own[column] for column in (*SHARES, "count")})
        chance = own["baseline"]
        error = math.sqrt(chance * (1 - chance) / own["count"])
        guesses += [name] if chance < 1 and own["accuracy"] <= chance + 2 * error else []
    return as_text(rows) + f"\nno better than guessing: {'; '.join(guesses)}" * bool(guesses)
