"""Figures with the training step on the x axis."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.plots.style import SERIES, colour, legend, panels
from experiments.lab.records import Record
from experiments.lab.settings import Settings

if TYPE_CHECKING:
    from experiments.lab.runs import Runs

ACCURACY = "accuracy (dotted: guessing)"


def through_training(
    ax: Axes, runs: Runs, tint: str, label: str, measure: Callable[[Record], float] | None = None
) -> None:
    """A line for each run, of its accuracy or of another measure of the points in its history."""
    for run in runs:
        history = run.record["history"]
        values = [measure(point) if measure else run.scores(point)["accuracy"] for point in history]
        _line(ax, history, values, tint, label)
    if runs and not measure:
        ax.axhline(runs.baseline, c=tint, ls=":", lw=1)
        ax.set(ylim=(0, 1.03), ylabel=ACCURACY)


def _line(ax: Axes, history: Sequence[Record], values: list[float], tint: str, label: str) -> None:
    steps = [point["step"] for point in history]
    ax.plot(steps, values, "o" if len(steps) == 1 else "-", c=tint, lw=1.1, label=label)
    ax.set_xlabel("training step")
    ax.locator_params(axis="x", nbins=4)  # more would touch
    ax.xaxis.set_major_formatter("{x:,.10g}")


def learning(groups: Mapping[str, Runs]) -> Figure:
    """A panel for each group of runs, and in it a line for each run and each of its operations."""
    groups = {title: runs for title, runs in groups.items() if runs}
    figure, axes = panels(len(groups), 4, (3.4, 3), sharey=True)
    for ax, (title, runs) in zip(axes, groups.items(), strict=False):
        for operation in runs[0].settings.operations:
            through_training(ax, runs.on(operation), colour(operation), operation)
        ax.set_title(fill(title, 34), fontsize="medium")
        ax.set_ylabel(ACCURACY if ax in axes[::4] else "")
    legend(figure, 6)
    return figure


def learning_curves(s: Settings, history: Sequence[Record]) -> Figure:
    """One run's losses and accuracies so far."""
    figure, (loss, accuracy) = panels(2)
    for name, tint in ("train", SERIES[0]), ("validation", SERIES[1]):
        _line(loss, history, [point[f"{name}_loss"] for point in history], tint, name)
    for task, first in history[0]["by_task"].items():
        values = [point["by_task"][task]["accuracy"] for point in history]
        _line(accuracy, history, values, colour(task), task)
        accuracy.axhline(first["baseline"], c=colour(task), ls=":", lw=1)
    loss.set(xlim=(0, None), ylabel="loss, on every token")
    accuracy.set(xlim=(0, None), ylim=(0, 1.03), ylabel=f"validation {ACCURACY}")
    legend(loss)
    legend(accuracy)
    about = {name: getattr(s, name) for name in ("ops", "width", "layers", "seed", "protocol")}
    title = ", ".join(f"{name}={value}" for name, value in (about | s.departures()).items())
    figure.suptitle(fill(title, 110), fontsize="medium", parse_math=False)
    return figure
