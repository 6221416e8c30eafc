"""One run's learning curves, which can be drawn while it trains."""

from dataclasses import asdict
from functools import partial
from operator import itemgetter
from textwrap import fill

from matplotlib.figure import Figure

from experiments.lab.figures import plots
from experiments.lab.records import Record, essentials
from experiments.lab.training.settings import under


def _score(point: Record, task: str, measure: str = "accuracy") -> float:
    scores = point["by_task"][task]
    return float(scores.get(f"study_{measure}", scores[measure]))


def figure(run: Record) -> Figure:
    """From its settings and its history so far."""
    drawn, (loss, accuracy) = plots.panels(2, size=(4.6, 3.3))
    plots.over_time(loss, [run], itemgetter("train_loss"), plots.SERIES[0], "training")
    plots.over_time(loss, [run], itemgetter("validation_loss"), plots.SERIES[1], "validation")
    loss.set_ylabel("loss, on every token")
    first = run["history"][0]
    for task in first["by_task"]:
        plots.over_time(accuracy, [run], partial(_score, task=task), plots.colour(task), task)
        accuracy.axhline(_score(first, task, "baseline"), c=plots.colour(task), ls=":", lw=1)
    accuracy.set(ylim=(0, 1.02), ylabel="validation accuracy (dotted: guessing)")
    for ax in loss, accuracy:
        ax.set_xlim(left=0)
        plots.legend(ax)
    drawn.suptitle(fill(_title(run["settings"]), 110), fontsize="medium", parse_math=False)
    return drawn


def _title(s: Record) -> str:
    """The run's shape and seed, and whatever departs from its protocol."""
    names = ["ops", "width", "layers", "seed", "protocol"]
    usual = essentials(asdict(under(**{name: s[name] for name in names[1:]})))
    own = (name for name, value in essentials(s).items() if usual.get(name) != value)
    names += [name for name in own if name not in ("ops", "vocab", "table_rows")]
    return ", ".join(f"{name}={s[name]}" for name in names)
