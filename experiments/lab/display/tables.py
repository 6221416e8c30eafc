"""Scores as a table in plain text."""

import math
from collections.abc import Mapping

from experiments.lab.records import SHARES, Record
from listops.printing import as_text


def score_table(title: str, scores: Mapping[str, Record]) -> str:
    """A row for each set of scores, and a line that names those no better than guessing."""
    rows = []
    for name, of_set in scores.items():
        rows.append({title: name} | {column: of_set[column] for column in (*SHARES, "count")})
    guessing = [name for name, of_set in scores.items() if _may_be_guessing(of_set)]
    if guessing:
        return f"{as_text(rows)}\nno better than guessing: {'; '.join(guessing)}"
    return as_text(rows)


def _may_be_guessing(scores: Record) -> bool:
    """Whether the accuracy lies below its baseline, or within two standard errors above it."""
    chance = scores["baseline"]
    standard_error = math.sqrt(chance * (1 - chance) / scores["count"])
    return bool(chance < 1 and scores["accuracy"] <= chance + 2 * standard_error)
