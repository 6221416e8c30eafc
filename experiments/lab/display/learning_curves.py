"""The picture in a run's folder."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

from matplotlib.figure import Figure

from experiments.lab.display.style import (
    ACCURACY_LABEL,
    SERIES,
    colour,
    legend,
    line_over_steps,
    panels,
)
from experiments.lab.display.words import setting_in_words
from experiments.lab.records import Record
from experiments.lab.settings import Settings

IN_TITLE = "ops", "width", "layers", "seed", "protocol"  # and any departure from the protocol
FURTHER: dict[str, tuple[str, Any]] = {
    "train_accuracy": ("training", dict(c="k", marker=".", ms=2)),
    "accuracy_file": ("test file", dict(c="0.5", ls="--", marker=".", ms=2)),
}


def learning_curves(settings: Settings, history: Sequence[Record]) -> Figure:
    """One run's losses and accuracies so far."""
    figure, (left, right) = panels(2)
    steps = [point["step"] for point in history]
    for name, loss, tint in (
        ("training", "train_loss", SERIES[0]),
        ("validation", settings.trained_loss, SERIES[1]),
    ):
        line_over_steps(left, steps, [point[loss] for point in history], tint, name)
    for name, (label, line) in FURTHER.items():
        known = [point for point in history if name in point]  # an older run lacks them
        if known:
            values = [point[name] for point in known]
            right.plot([point["step"] for point in known], values, label=label, lw=1, **line)
    for task, scores in history[0]["by_task"].items():
        accuracies = [point["by_task"][task]["accuracy"] for point in history]
        label = f"validation, {task}" if settings.is_listops else "validation"
        line_over_steps(right, steps, accuracies, colour(task), label)
        right.axhline(scores["baseline"], c=colour(task), ls=":", lw=1)
    counted = "what is written" if settings.completion_loss else "every token"
    left.set(xlim=(0, None), ylabel=f"loss, on {counted}")
    right.set(xlim=(0, None), ylim=(-0.03, 1.03), ylabel=ACCURACY_LABEL)
    legend(left)
    legend(right)

    shown = {name: getattr(settings, name) for name in IN_TITLE} | settings.departures()
    if not settings.is_listops:
        shown = {"examples": shown.pop("examples")} | shown
        del shown["ops"]
    title = ", ".join(setting_in_words(name, value) for name, value in shown.items())
    figure.suptitle(fill(title, 110), fontsize="medium", parse_math=False)
    return figure
