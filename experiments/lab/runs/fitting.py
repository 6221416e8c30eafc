"""From any runs to their curves, and to the transition of each."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from experiments.lab.keywords import as_list, as_type
from experiments.lab.runs.finding import Source, find, items_of
from experiments.lab.runs.many import Groups
from experiments.lab.runs.rows import FITTED, Score, of_run
from experiments.lab.runs.run import Run
from experiments.lab.settings import FIELDS, PATHS, checked
from experiments.lab.stats.curves import POOLABLE
from experiments.lab.stats.intervals import Transition
from experiments.lab.transitions import TOO_FEW
from listops.errors import BadInput, notice

READ_BY_A_FIT = "parameters", "baseline", "fitted_baseline", *sorted(FIELDS.keys() - PATHS)


def fit(
    runs: Source, steps: int | None = None, pool: str | Iterable[str] = (), score: str = FITTED
) -> dict[str, Transition]:
    """The transition of each curve, by a name such as "max, learning_rate=0.001". `steps` scores
    runs at that budget, and `pool="layers"` puts all layer counts in one curve. `score` is a
    column of `table` that rises from guessing to 1, such as "exact" or "accuracy_file"."""
    fitted = Score(as_type("score", score, str))
    curves = curves_of(runs, steps, pool, fitted)
    if not fitted.is_share:
        fitted.of(next(iter(curves.values()))[0])  # which refuses a column that does not exist
        raise BadInput(f"{score} does not rise from guessing to 1, so it has no transition")
    fits = {name: curve.transition(score=fitted) for name, curve in curves.items()}
    if not any(fits.values()):
        raise BadInput(f"{min(fits)}: {TOO_FEW}")
    for name, transition in fits.items():
        outside = curves[name].outside_training
        if outside:
            notice(f"{name}: up to {outside} test equations are outside training")
        falls = transition.falls
        if not transition:
            notice(f"left out: {name}: {TOO_FEW}")
        elif falls and falls > transition.largest:  # with pooled layer counts, no size is left out
            notice(f"{name} falls again at {falls:,.0f} parameters; this is its first rise")
    return {name: transition for name, transition in fits.items() if transition}


def curves_of(source: Source, steps: int | None, pool: str | Iterable[str], score: Score) -> Groups:
    items = items_of(source)
    runs, pooled = find(items), set(map(str, as_list(pool)))
    by_folder = {run.folder: run for run in runs}
    for row in items:
        if isinstance(row, Mapping) and (run := by_folder.get(Path(row["folder"]).absolute())):
            _require_unedited(row, run, score)
    if not pooled <= POOLABLE:
        other = min(pooled - POOLABLE)
        raise BadInput(f"pool takes {', '.join(sorted(POOLABLE))}, but not {other!r}")
    for copies in runs.by("identity").values():  # only one of them will count
        copies.require_same_code()
    if steps is not None:
        runs = runs.at(checked("steps", steps))
        short = runs.where(lambda run: run.record["steps"] < steps)
        if short:
            notice(f"{len(short):,} runs ended before step {steps:,}; their best scores stand in")
    return runs.curves(pooled)


def _require_unedited(row: Mapping[str, Any], run: Run, score: Score) -> None:
    """A fit reads each run from its folder, and so would pass over a change to its row."""
    stored = of_run(run)
    for name in score.column, *READ_BY_A_FIT:
        if name in row and not _is_same(row[name], stored.get(name)):
            cause = f"a row has {name} {row[name]}, but its run {run.name} has {stored[name]}"
            instead = "to fit numbers of your own, call lab.transitions.fit_transition"
            raise BadInput(f"{cause}. Rows only choose runs; {instead}")


def _is_same(cell: Any, stored: Any) -> bool:
    """A CSV file may have turned a number into text, or text into a number or NaN."""
    if isinstance(stored, str) and isinstance(cell, str):
        return cell.lstrip("'") == stored.lstrip("'")
    if stored is None or isinstance(stored, str) or str(cell) == str(stored):
        return True
    try:
        return math.isclose(float(cell), stored)
    except (TypeError, ValueError):
        return False
