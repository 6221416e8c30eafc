"""What all figures share: one colour for each task, and one way to save."""

import io
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from experiments.lab.records import Record
from kc.measure import TASKS
from minigpt.backend import Array
from minigpt.storage import replacing

# The six main tasks get Okabe and Ito's colours, and the other nine of the 15 Paul Tol's. Each set
# stays apart for colour-blind readers. Any further task takes one of the latter, by its name.
COLOURS = {"max": "#E69F00", "min": "#56B4E9", "med": "#009E73", "sum": "#D55E00"}
COLOURS |= {"max,med,sum": "#0072B2", "max,med": "#CC79A7"}
OTHER_COLOURS = ["#332288", "#88CCEE", "#44AA99", "#117733", "#999933"]
OTHER_COLOURS += ["#DDCC77", "#CC6677", "#882255", "#AA4499"]
COLOURS |= zip([task for task in TASKS if task not in COLOURS], OTHER_COLOURS, strict=True)
COLOURS["sum-random"] = "#882255"
# For lines that stand for something other than a task.
SERIES = ("#000000", "#56B4E9", "#E69F00", "#882255", "#44AA99", "#332288", "#999933", "#AA4499")
DPI = 110
# Text stays text, and a figure that is saved again gives the same file.
VECTOR: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": ""}
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # half the time of the default
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}


class Picture(Figure):
    """A figure that needs no pyplot, so the caller's backend is neither used nor changed."""

    def savefig(self, *given: Any, **named: Any) -> None:
        with rc_context(VECTOR):
            super().savefig(*given, **named)

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


def colour(task: str) -> str:
    return COLOURS.get(task, OTHER_COLOURS[zlib.crc32(task.encode()) % len(OTHER_COLOURS)])


def panels(
    count: int, columns: int = 4, size: tuple[float, float] = (4.0, 3.3), **options: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Picture((size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    axes = grid_on(figure, rows, columns, **options)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def grid_on(
    figure: Figure | SubFigure, rows: int = 1, columns: int = 1, **options: Any
) -> list[Axes]:
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes


def named(suffix: str, figure: Figure) -> Figure:
    """For a question's further figures, which are saved as QUESTION_SUFFIX.png."""
    figure.set_label(suffix)
    return figure


def save(figure: Figure, path: Path, dpi: int = DPI) -> None:
    """In the format that the path's suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Laid out once, and for every format alike. Left to savefig, that costs a further drawing.
    if engine := figure.get_layout_engine():
        figure.set_dpi(dpi)
        engine.execute(figure)
        figure.set_layout_engine(None)
    with replacing(path) as file, rc_context(VECTOR):
        figure.savefig(file, format=path.suffix[1:], dpi=dpi, **FORMATS[path.suffix[1:]])


def over_seeds(ax: Axes, values: Mapping[Any, Collection[float]], tint: str) -> None:
    """For each place on the x axis a dot for each seed, and a line through the means."""
    for x, each in values.items():
        ax.plot([x] * len(each), list(each), "o", color=tint, markersize=4, alpha=0.6)
    ax.plot(list(values), [fmean(list(each) or [np.nan]) for each in values.values()], c=tint)


def heat_map(
    ax: Axes,
    values: Array,
    rows: Sequence[Any],
    columns: Sequence[Any],
    label: str,
    numbers: str | None = None,
    **options: Any,
) -> None:
    options.setdefault("cmap", "cividis")
    image = ax.imshow(values, aspect="auto", **options)
    ax.set_xticks(range(len(columns)), map(str, columns))
    ax.set_yticks(range(len(rows)), map(str, rows))
    ax.figure.colorbar(image, label=label)
    for (row, column), value in np.ndenumerate(values) if numbers else ():
        tint = "white" if value < np.mean(image.get_clim()) else "black"
        text = "" if np.isnan(value) else f"{value:{numbers}}"
        ax.text(column, row, text, ha="center", va="center", color=tint)


def over_time(
    ax: Axes,
    runs: Sequence[Record],
    measure: Callable[[Record], float],
    tint: str,
    label: str,
    linewidth: float = 1.3,
) -> None:
    """A line for each run, of a measure of each point in its history."""
    for at, run in enumerate(runs):
        steps, values = zip(*((p["step"], measure(p)) for p in run["history"]), strict=True)
        marker = "o" if len(steps) == 1 else None
        ax.plot(steps, values, c=tint, marker=marker, lw=linewidth, label=None if at else label)
    steps_across(ax)


def steps_across(ax: Axes, label: str = "training step") -> None:
    """Few ticks, or those of a long run would touch."""
    ax.set_xlabel(label)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.10g}")


def legend(ax: Axes) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(edgecolor="none", framealpha=0.9, fontsize="small")


def legend_above(figure: Figure | SubFigure, axes: Sequence[Axes], columns: int = 4) -> None:
    """One for all the axes, with each label once."""
    lines = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    if lines:
        figure.legend(
            handles=lines.values(), loc="outside upper center", ncols=columns, frameon=False
        )
