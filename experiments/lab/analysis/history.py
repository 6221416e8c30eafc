"""Reading one run's record: its scores, and when it learned what."""

from collections.abc import Sequence

from scipy import stats

from experiments.lab.records import Record

LEARNED = 0.9


def score(scored: Record, task: str, measure: str = "accuracy", strict: bool = False) -> float:
    """Of a record or a point of its history. It is on the study's kind of test set where the run
    has one, unless `strict` asks for ours."""
    scores = scored["by_task"][task]
    return float(scores[measure] if strict else scores.get(f"study_{measure}", scores[measure]))


def digits(point: Record, measure: str) -> float:
    """A measure of the digits' embeddings, at a point of the history."""
    return float(point["digits"][measure])


def at_stop(run: Record) -> Record:
    """The scores where the stop rule fired, also if the run went on; else those at its end."""
    return run.get("at_stop") or run


def learned(run: Record) -> bool:
    return "by_task" in run and score(run, run["settings"]["ops"]) >= LEARNED


def cut_short(run: Record) -> bool:
    """Whether our limit on the steps ended it, before it had learned or the stop rule had fired."""
    return run["settings"]["stop_rule"] and at_stop(run)["stopped"] == "steps" and not learned(run)


def first_at(run: Record, task: str, level: float = LEARNED) -> Record | None:
    """The first point of the history with an accuracy at the level."""
    return next((point for point in run["history"] if score(point, task) >= level), None)


def first_steps(runs: Sequence[Record], task: str, level: float = LEARNED) -> str:
    """One entry for each seed; ">N" for a run that ended at step N without getting there."""
    points = [(first_at(run, task, level), run["steps"]) for run in runs]
    return "  ".join(f"{point['step']:,}" if point else f">{end:,}" for point, end in points)


def survival(runs: Sequence[Record], task: str, level: float) -> tuple[list[float], list[float]]:
    """Kaplan-Meier: steps, and the share of runs still below the level after each."""
    points = [first_at(run, task, level) for run in runs]
    times = [p["step"] if p else run["steps"] for p, run in zip(points, runs, strict=True)]
    curve = stats.ecdf(stats.CensoredData.right_censored(times, [p is None for p in points])).sf
    return [0, *curve.quantiles.tolist()], [1, *curve.probabilities.tolist()]
