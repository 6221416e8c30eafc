"""The table and the figure of how runs learn over their training steps."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.analysis import history
from experiments.lab.analysis.curves import Curve, Shape, present
from experiments.lab.figures import plots
from experiments.lab.figures.tables import spread, table
from experiments.lab.records import Record


def name_of(shape: Shape) -> str:
    return f"width {shape[0]}, {shape[1]} layer{'s' * (shape[1] > 1)}"


def draw_learning(
    ax: Axes, curve: Curve, task: str, tint: str, label: str, width: float = 1
) -> None:
    """A line for each run, and at its end a hollow dot for our stricter test set."""
    plots.over_time(ax, curve.done, partial(history.score, task=task), tint, label, width)
    for run in curve.done:
        strict = history.score(run, task, strict=True)
        ax.plot(run["steps"], strict, "o", color=tint, markersize=4.5, mfc="none", mew=0.8)
        if task == "sum":
            ax.axhline(history.score(run, task, "baseline"), c="0.5", linestyle=":", linewidth=0.8)
    ax.set(ylim=(0, 1.03), ylabel="test accuracy")


def learning(curves: Mapping[str, Curve], columns: int = 4) -> Iterator[str | Figure]:
    """For each group of runs and each operation that it is scored on."""
    curves = present(curves)
    rows = [
        [name, task, spread(c.final(task).values()), history.first_steps(c.done, task), c.missing]
        for name, c in curves.items()
        for task in (c.done[0]["by_task"] if c.done else [c.task])
    ]
    first = f"first step at {history.LEARNED:.0%}, by seed"
    yield table(["model", "tested on", "accuracy at the end", first, "missing"], rows)
    yield learning_curves({name: curve.done for name, curve in curves.items()}, columns)


def learning_curves(groups: Mapping[str, Sequence[Record]], columns: int = 3) -> Figure:
    """A panel for each group of runs, and in it a line for each run and watched task."""
    figure, axes = plots.panels(len(groups), columns, sharey=True)
    for ax, (title, runs) in zip(axes, groups.items(), strict=True):
        for task in runs[0]["by_task"] if runs else ():
            plots.over_time(ax, runs, partial(history.score, task=task), plots.colour(task), task)
            guessing = history.score(runs[0]["history"][0], task, "baseline")
            ax.axhline(guessing, color=plots.colour(task), linestyle=":", linewidth=1)
        ax.set(ylim=(0, 1.02), ylabel="validation accuracy (dotted: guessing)")
        ax.set_title(fill(title, 36))
        plots.legend(ax)
    return figure
