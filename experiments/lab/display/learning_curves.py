"""The picture in a run's folder."""

from collections.abc import Sequence
from textwrap import fill

from matplotlib.figure import Figure

from experiments.lab.display.style import (
    ACCURACY_LABEL,
    SERIES,
    colour,
    legend,
    line_over_steps,
    panels,
)
from experiments.lab.records import Record
from experiments.lab.settings import Settings

IN_TITLE = "ops", "width", "layers", "seed", "protocol"  # and any departure from the protocol


def learning_curves(settings: Settings, history: Sequence[Record]) -> Figure:
    """One run's losses and accuracies so far."""
    figure, (left, right) = panels(2)
    steps = [point["step"] for point in history]
    for name, tint in ("train", SERIES[0]), ("validation", SERIES[1]):
        losses = [point[f"{name}_loss"] for point in history]
        line_over_steps(left, steps, losses, tint, name)
    for task, scores in history[0]["by_task"].items():
        accuracies = [point["by_task"][task]["accuracy"] for point in history]
        line_over_steps(right, steps, accuracies, colour(task), task)
        right.axhline(scores["baseline"], c=colour(task), ls=":", lw=1)
    left.set(xlim=(0, None), ylabel="loss, on every token")
    right.set(xlim=(0, None), ylim=(0, 1.03), ylabel=f"validation {ACCURACY_LABEL}")
    legend(left)
    legend(right)

    shown = {name: getattr(settings, name) for name in IN_TITLE} | settings.departures()
    title = ", ".join(f"{name}={value}" for name, value in shown.items())
    figure.suptitle(fill(title, 110), fontsize="medium", parse_math=False)
    return figure
