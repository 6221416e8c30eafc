"""Panels in the study's manner: parameters run along the x axis, and a star marks a transition.

Internal.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D

from experiments.lab.analysis import Curve, present
from experiments.lab.analysis.transitions import Transition
from experiments.lab.figures import labels, plots, sizes
from experiments.lab.figures.redrawn import WIDTH, Notes, lacking
from kc.measure import TASKS

LAYER_MARKS = "vosDPX"  # for 1 to 6 layers
DASHES = ("-", "--", ":", "-.")  # for 1 to 4 operations
STAR: dict[str, Any] = {"marker": "*", "markersize": 13}
SMALL_STAR: dict[str, Any] = {"marker": "*", "markersize": 9.5, "linewidth": 0.6}
WIDEST = 300  # ratio of an axis' ends, for two ticks a decade
CROWD = 5  # tasks
HOLLOW: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": 0.8}


def mark(label: str, marker: str = "", color: str = "0.3", **style: Any) -> Line2D:
    """An entry for a legend."""
    style.setdefault("linestyle", "")
    return Line2D([], [], label=label, marker=marker, color=color, **style)


def numbered(task: str) -> str:
    return f"{TASKS.index(task) + 1}  {task}"


def dashes(task: str) -> str:
    return DASHES[task.count(",")]


def layer_counts(curves: Mapping[str, Curve]) -> list[int]:
    return sorted({count for curve in curves.values() for count in curve.layer_counts})


def _layers(count: int) -> str:
    return f"{count} layer{'s' * (count > 1)}"


def _layer_mark(count: int) -> str:
    return LAYER_MARKS[(count - 1) % len(LAYER_MARKS)]


def accuracy(ax: Axes, curves: Mapping[str, Curve], crowded: bool = False) -> None:
    """Each shape's mean over seeds, and the fit. Unless `crowded`, also the seeds' range, the mean
    on our stricter test set, and the accuracy of guessing as a line."""
    for curve in present(curves).values():
        tint = plots.colour(curve.task)
        rows = zip(
            curve.shapes.items(), curve.accuracy, replace(curve, strict=True).accuracy, strict=True
        )
        for ((_, layers), size), seeds, strict in rows:
            style: dict[str, Any] = {"color": tint, "marker": _layer_mark(layers)}
            ax.plot(size, np.nanmean(seeds), markersize=2.5 if crowded else 4.5, **style)
            if not crowded:
                ax.plot([size] * 2, [np.nanmin(seeds), np.nanmax(seeds)], c=tint, linewidth=0.7)
                ax.plot(size, np.nanmean(strict), markersize=3.5, alpha=0.5, **style, **HOLLOW)
        reach, guessing = (0.03, "-") if crowded else (1, ":")
        ax.axhline(curve.baseline, xmax=reach, color=tint, linestyle=guessing, linewidth=0.8)
        line, star = (dashes(curve.task), SMALL_STAR) if crowded else ("-", STAR)
        sizes.draw_fit(ax, curve, tint, line, **star)
    ax.set(ylim=(0, 1.03), xlabel="parameters", ylabel="test accuracy")
    span(ax, curves)


def span(ax: Axes, curves: Mapping[str, Curve]) -> None:
    if found := present(curves):
        sizes.span_all(ax, found.values())
    else:
        ax.set(xscale="log", xlim=(1e3, 1e5))
    sizes.plain_ticks(ax.xaxis, WIDEST)


def marks(curves: Mapping[str, Curve]) -> list[Line2D]:
    """What the marks of `accuracy` stand for, beside the tasks' colours."""
    return [
        *(mark(_layers(n), _layer_mark(n), markersize=4.5) for n in layer_counts(curves)),
        mark("stricter test set", "o", markersize=4.5, **HOLLOW),
        mark("guessing", linestyle=":", linewidth=0.8),
        *transition_marks(),
    ]


def transition_marks() -> list[Line2D]:
    return [mark("transition", "*", markersize=9), mark("beyond the sizes tried", ">")]


def by_layers(part: SubFigure, curves: Mapping[str, Curve], crowded: bool = False) -> Notes:
    """`accuracy` again, with a panel and fits of its own for each number of layers."""
    counts, curves = layer_counts(curves), present(curves)
    rows = 1 + (len(counts) > 1)
    axes = plots.grid_on(part, rows, -(-len(counts) // rows) or 1)
    for spare in axes[len(counts) :]:
        spare.remove()
    for ax, count in zip(axes, counts, strict=False):
        own = {n: c.with_layers(count) for n, c in curves.items()}
        accuracy(ax, own, crowded)
        span(ax, curves)
        ax.set_title(_layers(count), fontsize="medium")
        if len(missing := [n for n in own if not own[n].runs]) > len(own) / 2:
            yield from lacking(f"With {_layers(count)}, only", present(own))
        else:
            yield from lacking(f"Lacking with {_layers(count)}", missing)


def against_transition(
    ax: Axes,
    y: Mapping[str, float],
    fits: Mapping[str, Transition],
    tint: str | None = None,
    **style: Any,
) -> None:
    """A quantity of each task against its transition."""
    style = (STAR if len(y) < CROWD else SMALL_STAR) | style
    for task in y:
        sizes.draw_transition(ax, fits[task], y[task], tint or plots.colour(task), **style)
    ax.set(xscale="log", xlabel="transition (parameters)")
    if not fits:
        ax.set_xlim(1e3, 1e5)
    sizes.plain_ticks(ax.xaxis, WIDEST)


def label(ax: Axes, fits: Mapping[str, Transition], *heights: Mapping[str, float]) -> None:
    """The points of `against_transition`, with the tasks' numbers."""
    points = [(str(TASKS.index(t) + 1), fits[t].place, y[t]) for y in heights for t in y]
    labels.place(ax, points)


def key(part: SubFigure, handles: list[Line2D], columns: int = 6) -> None:
    """Above the whole figure. `columns` is for its full width, and long labels get fewer."""
    figure = part.figure
    style: dict[str, Any] = {"frameon": False, "fontsize": "small", "columnspacing": 1}
    for count in range(int(columns * figure.get_figwidth() / WIDTH), 0, -1):
        legend = figure.legend(handles=handles, loc="outside upper center", ncols=count, **style)
        if count == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def task_key(part: SubFigure, lines: bool = True) -> None:
    """All 15 tasks with their numbers, so that a number means the same in every figure."""
    styles = {t: {"linestyle": dashes(t)} if lines else SMALL_STAR for t in TASKS}
    handles = [mark(numbered(t), color=plots.colour(t), **styles[t]) for t in TASKS]
    key(part, handles + transition_marks())
