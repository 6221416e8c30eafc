"""One run's learning curves, which can be drawn while it trains."""

from functools import partial
from operator import itemgetter

from matplotlib.figure import Figure

from experiments.lab.figures import plots
from experiments.lab.records import Record


def _score(point: Record, task: str, measure: str = "accuracy") -> float:
    scores = point["by_task"][task]
    return float(scores.get(f"study_{measure}", scores[measure]))


def figure(run: Record) -> Figure:
    """From its settings and its history so far."""
    drawn, (loss, accuracy) = plots.panels(2, size=(4.6, 3.3))
    for (name, label), tint in zip(
        {"train_loss": "training", "validation_loss": "validation"}.items(),
        plots.SERIES,
        strict=False,
    ):
        plots.over_time(loss, [run], itemgetter(name), tint, label)
    loss.set_ylabel("loss, on every token")
    first, s = run["history"][0], run["settings"]
    for task in first["by_task"]:
        plots.over_time(accuracy, [run], partial(_score, task=task), plots.colour(task), task)
        accuracy.axhline(_score(first, task, "baseline"), c=plots.colour(task), ls=":", lw=1)
    accuracy.set(ylim=(0, 1.02), ylabel="validation accuracy (dotted: guessing)")
    for ax in loss, accuracy:
        ax.set_xlim(left=0)
        plots.legend(ax)
    about = (f"{name} {s[name]}" for name in ("width", "layers", "seed", "protocol"))
    drawn.suptitle(f"{s['ops']}: {', '.join(about)}", fontsize="medium")
    return drawn
