"""What all figures share: one colour for each task, and one way to save."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.summary import Record
from minigpt.storage import replacing

# Okabe and Ito's colours, which stay apart for colour-blind readers, then Paul Tol's.
COLOURS = {"max": "#E69F00", "min": "#56B4E9", "med": "#009E73", "sum": "#D55E00"}
COLOURS |= {"max,med,sum": "#0072B2", "max,med": "#CC79A7"}
OTHER_COLOURS = ("#332288", "#88CCEE", "#44AA99", "#117733", "#999933", "#882255", "#AA4499")


def colour(task: str) -> str:
    return COLOURS.get(task, OTHER_COLOURS[zlib.crc32(task.encode()) % len(OTHER_COLOURS)])


def panels(
    count: int, columns: int = 4, size: tuple[float, float] = (4.0, 3.3), **options: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def learning_curves(groups: Mapping[str, Sequence[Record]], measure: str = "accuracy") -> Figure:
    """A panel for each group of runs, and in it a line for each run and watched task."""
    figure, axes = panels(len(groups), columns=4 if len(groups) % 3 else 3, sharey=True)
    for ax, (title, runs) in zip(axes, groups.items(), strict=True):
        for task, scores in runs[0]["history"][0]["by_task"].items():
            for index, run in enumerate(runs):
                steps = [point["step"] for point in run["history"]]
                values = [point["by_task"][task][measure] for point in run["history"]]
                marker = "o" if len(steps) == 1 else None
                ax.plot(steps, values, c=colour(task), marker=marker, label=None if index else task)
            ax.axhline(scores["baseline"], color=colour(task), linestyle=":", linewidth=1)
        ax.set(title=title, xlabel="training step", ylim=(0, 1.02), xlim=(0, None))
        ax.set_ylabel(f"validation {measure} (dotted: guessing)")
        ax.locator_params(axis="x", nbins=5)
        ax.legend(frameon=False, fontsize="small")
    return figure
