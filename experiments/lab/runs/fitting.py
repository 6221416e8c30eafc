"""From any runs to their curves, and to the transition of each."""

from collections.abc import Iterable

from experiments.lab.keywords import as_list, as_type
from experiments.lab.runs.finding import Source, find
from experiments.lab.runs.many import Groups
from experiments.lab.runs.rows import FITTED, Score
from experiments.lab.settings import checked
from experiments.lab.stats.curves import POOLABLE
from experiments.lab.stats.intervals import Transition
from experiments.lab.transitions import TOO_FEW
from listops.errors import BadInput, notice


def fit(
    runs: Source, steps: int | None = None, pool: str | Iterable[str] = (), score: str = FITTED
) -> dict[str, Transition]:
    """The transition of each curve, by a name such as "max, learning_rate=0.001". `steps` scores
    runs at that budget, and `pool="layers"` puts all layer counts in one curve. `score` is a
    column of `table` that rises from guessing to 1, such as "exact" or "accuracy_file"."""
    curves, fitted = curves_of(runs, steps, pool), Score(as_type("score", score, str))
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


def curves_of(source: Source, steps: int | None, pool: str | Iterable[str]) -> Groups:
    runs, pooled = find(source), set(map(str, as_list(pool)))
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
