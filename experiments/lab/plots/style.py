"""What all figures share: one colour for each task, their layout, and one way to save."""

import io
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from kc.measure import TASKS
from minigpt.atomic import replacing
from minigpt.backend import Array

# The six main tasks get Okabe and Ito's colours, and the other nine of the 15 Paul Tol's. Each set
# stays apart for colour-blind readers. Any further task takes one of the latter, by its name.
COLOURS = {"max": "#E69F00", "min": "#56B4E9", "med": "#009E73", "sum": "#D55E00"}
COLOURS |= {"max,med,sum": "#0072B2", "max,med": "#CC79A7"}
OTHERS = ["#332288", "#88CCEE", "#44AA99", "#117733", "#999933"]
OTHERS += ["#DDCC77", "#CC6677", "#882255", "#AA4499"]
COLOURS |= zip([task for task in TASKS if task not in COLOURS], OTHERS, strict=True)
COLOURS["sum-random"] = "#882255"
# For lines that stand for something other than a task.
SERIES = "#000000", "#56B4E9", "#E69F00", "#882255", "#44AA99", "#332288", "#999933", "#AA4499"
DPI = 130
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
    return COLOURS.get(task, OTHERS[zlib.crc32(task.encode()) % len(OTHERS)])


def panels(
    count: int = 1, columns: int = 4, size: tuple[float, float] = (4.6, 3.4), **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, each of that size in inches. The options go to `subplots`."""
    columns = min(columns, count := max(count, 1))
    rows = -(-count // columns)
    figure = Picture((size[0] * columns, size[1] * rows + 0.3), DPI, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.title.set_parse_math(False)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def save(figure: Figure, path: Path) -> None:
    """Saves in the format that the path's suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Laid out once, and for every format alike. Left to savefig, that costs a further drawing.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:], **FORMATS[path.suffix[1:]])


def legend(place: Axes | Figure, columns: int = 3, above: bool = False) -> None:
    """A key with each label once: in or above one axes, or above a figure for all its axes."""
    axes = place.axes if isinstance(place, Figure) else [place]
    lines = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    where: Any = {}
    if isinstance(place, Figure):
        where = dict(loc="outside upper center", ncols=columns)
    elif above:
        where = dict(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)
    if lines:
        key = place.legend(handles=lines.values(), edgecolor="none", fontsize="small", **where)
        for text in key.get_texts():  # a curve's name may hold a user's path, whose $ is no formula
            text.set_parse_math(False)


def log_scale(axis: Axis) -> None:
    """Gives a log axis labels such as 2,000. Call it once the axis has its data."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.axes.autoscale_view()
    low, high = sorted(axis.get_view_interval())
    ticks = LogLocator(subs=(1, 3) if high < 100 * low else (1,))
    axis.set_major_locator(ticks if high > 10 * low else MaxNLocator(4))
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_locator(NullLocator())  # each tick is slow to lay out


def dots(ax: Axes, values: Mapping[Any, Collection[float]], tint: str, label: str = "") -> None:
    """For each place on the x axis a dot for each seed, and a line through the means."""
    values = {x: each for x, each in values.items() if len(each)}
    every = [(x, y) for x, each in values.items() for y in each]
    ax.plot([x for x, _ in every], [y for _, y in every], "o", c=tint, ms=3.5, alpha=0.6)
    ax.plot(list(values), list(map(fmean, values.values())), c=tint, label=label)


def heat_map(
    ax: Axes, values: Array, rows: Iterable[Any], columns: Iterable[Any], label: str, **options: Any
) -> None:
    image = ax.imshow(values, options.pop("cmap", "cividis"), aspect="auto", **options)
    ax.set_xticks(range(values.shape[1]), map(str, columns))
    ax.set_yticks(range(values.shape[0]), map(str, rows))
    ax.tick_params(length=0, labelsize=min(9, 130 / max(values.shape)))
    ax.figure.colorbar(image, label=label)
