"""Reading a run's history: when it learned what."""

from collections.abc import Sequence
from statistics import fmean

from scipy import stats

from experiments.lab.summary import Record

LEARNED = 0.9


def first_step(run: Record, task: str, level: float = LEARNED) -> int | None:
    """The first scored step with a validation accuracy at the level; None if there was none."""
    reached = (p["step"] for p in run["history"] if p["by_task"][task]["accuracy"] >= level)
    return next(reached, None)


def first_steps(runs: Sequence[Record], task: str, level: float = LEARNED) -> str:
    """One entry for each seed; ">N" for a run that ended at step N without getting there."""
    steps = [(first_step(run, task, level), run["steps"]) for run in runs]
    return "  ".join(f">{end:,}" if step is None else f"{step:,}" for step, end in steps)


def survival(runs: Sequence[Record], task: str, level: float) -> tuple[list[float], list[float]]:
    """Kaplan-Meier: steps, and the share of runs still below the level after each."""
    steps = [first_step(run, task, level) for run in runs]
    times = [step or run["steps"] for step, run in zip(steps, runs, strict=True)]
    curve = stats.ecdf(stats.CensoredData.right_censored(times, [s is None for s in steps])).sf
    return [0, *curve.quantiles.tolist()], [1, *curve.probabilities.tolist()]


def series(run: Record, *keys: str) -> tuple[list[int], list[float]]:
    """The steps, and at each the value under these keys, such as "by_task", "sum", "accuracy"."""
    values = run["history"]
    for key in keys:
        values = [each[key] for each in values]
    return [point["step"] for point in run["history"]], values


def final(runs: Sequence[Record], task: str, measure: str = "accuracy") -> list[float]:
    """Each run's test score."""
    return [run["by_task"][task][measure] for run in runs]


def baseline(runs: Sequence[Record], task: str) -> float:
    return fmean(final(runs, task, "baseline") or [float("nan")])
