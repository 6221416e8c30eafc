"""The table of transitions, and figures with the number of parameters on an axis."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from scipy.special import expit

from experiments.lab.analysis.curves import Curve, present
from experiments.lab.analysis.transitions import Transition
from experiments.lab.figures.plots import colour, legend_above, panels
from experiments.lab.figures.tables import table

EVERY_TOKEN = {"validation_loss": "every token"}


def transition_table(curves: Mapping[str, Curve]) -> str:
    fits = {
        "transition (95% interval)": list(curves.values()),
        "without embeddings": [curve.without_embeddings() for curve in curves.values()],
    }
    if any("study_accuracy" in run for curve in curves.values() for run in curve.done):
        fits["on our stricter test set"] = [replace(c, strict=True) for c in curves.values()]
        fits["at the best check"] = [replace(c, best=True) for c in curves.values()]
    rows = [
        [name, *(str(each[at].transition) for each in fits.values()), len(c.done), c.missing]
        for at, (name, c) in enumerate(curves.items())
    ]
    return table(["", *fits, "runs", "missing"], rows)


def draw_accuracy(ax: Axes, curve: Curve, tint: str, label: str | None = None) -> None:
    """A dot for each run, the fitted sigmoid, and its midpoint with the interval or an arrow."""
    ax.plot(curve.parameters, curve.accuracy, "o", color=tint, markersize=3.5, alpha=0.6)
    ax.plot([], [], "o-", color=tint, label=label)
    ax.axhline(curve.baseline, color=tint, linestyle=":", linewidth=1)
    draw_fit(ax, curve, tint)
    ax.set_ylim(0, 1.03)
    ax.set_xlabel(curve.size.replace("_", " "))
    ax.set_ylabel("test accuracy (dotted: guessing)")


def draw_fit(ax: Axes, curve: Curve, tint: str, dashes: str = "-", **midpoint: Any) -> None:
    base, fit = curve.baseline, curve.transition
    if isinstance(fit, Transition):
        if fit.slope is not None:
            x = np.geomspace(fit.smallest, fit.largest, 200)
            y = base + (1 - base) * expit(fit.slope * np.log(x / fit.place))
            ax.plot(x, y, color=tint, linestyle=dashes)
        draw_transition(ax, fit, (1 + base) / 2, tint, **midpoint)


def draw_transition(
    ax: Axes,
    fit: Transition,
    at: float,
    tint: str,
    upright: bool = False,
    marker: str = "D",
    markersize: float = 7,
    linewidth: float = 1.2,
) -> None:
    """A marker with its interval; a censored one is an arrowhead at the last size tried."""
    if fit.low is None or fit.high is None:
        ends, markersize = [], 7
        marker = {"above": ">^", "below": "<v"}[fit.censored or ""][upright]
    else:  # an interval that reaches past the sizes tried is cut off a little beyond them
        ends = [max(fit.low, fit.smallest / 1.5), min(fit.high, fit.largest * 1.5)]
    for sizes, style, level in (ends, "-", 2), ([fit.place], marker, 3):
        x, y = ([at] * len(sizes), sizes) if upright else (sizes, [at] * len(sizes))
        ax.plot(x, y, style, c=tint, mec="k", mew=0.6, ms=markersize, lw=linewidth, zorder=level)


def accuracy_and_loss(
    curves: Mapping[str, Curve], losses: Mapping[str, str] = EVERY_TOKEN
) -> Figure:
    """`losses` names the records' losses to draw, each with what it is measured on."""
    figure, (first, *others) = panels(1 + len(losses), columns=2, size=(5.5, 3.8))
    for name, curve in curves.items():
        tint = colour(curve.task)
        draw_accuracy(first, curve, tint, name)
        for ax, loss in zip(others, losses, strict=True):
            values = curve.at_stop(loss)
            ax.plot(curve.parameters, values, "o", color=tint, markersize=3.5, alpha=0.6)
            ax.plot(curve.parameters, np.ma.masked_invalid(values).mean(axis=1), color=tint)
    for ax, on in zip(others, losses.values(), strict=True):
        ax.set(xscale="log", xlabel="parameters", ylabel=f"validation loss, on {on}")
        plain_ticks(ax.xaxis)
    span_all(first, curves.values())
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return figure


def accuracy_panels(
    groups: Mapping[str, Mapping[str, Curve]],
    columns: int = 4,
    size: tuple[float, float] = (3.6, 3),
    one_legend: bool = False,
) -> Figure:
    """A panel for each group. A curve has its task's colour, or grey if that is taken."""
    figure, axes = panels(len(groups), columns, size, sharey=True)
    for ax, (title, curves) in zip(axes, groups.items(), strict=True):
        tints: list[str] = []
        for label, curve in curves.items():
            tints.append("0.45" if colour(curve.task) in tints else colour(curve.task))
            draw_accuracy(ax, curve, tints[-1], label)
        span_all(ax, (curve for each in groups.values() for curve in each.values()))
        ax.set_title(title, fontsize="medium")
        if len(curves) > 1 and not one_legend:
            ax.legend(frameon=False, fontsize="small")
    if one_legend:
        legend_above(figure, axes)
    return figure


def compared(curves: Mapping[tuple[str, str], Curve]) -> Iterator[str | Figure]:
    """The table and the figure of curves that are keyed by their panel and their line in it."""
    curves = present(curves)
    yield transition_table({", ".join(key): curve for key, curve in curves.items()})
    yield accuracy_panels({a: {n: c for (b, n), c in curves.items() if a == b} for a, _ in curves})


def span_all(ax: Axes, curves: Iterable[Curve]) -> None:
    """Curves on one axis may have different sizes."""
    sizes = np.concatenate([curve.parameters for curve in curves])
    ax.set(xscale="log", xlim=(sizes.min() / 1.5, sizes.max() * 1.5))
    plain_ticks(ax.xaxis)


def draw_against(
    ax: Axes, x: Mapping[str, float], fits: Mapping[str, Transition], tint: str | None = None
) -> None:
    """Transitions against another quantity, numbered in the order of `fits`, since names would
    overlap. Those without an `x` are left out. Without a tint, the names are tasks."""
    for number, (name, fit) in enumerate(fits.items(), 1):
        if name in x:
            draw_transition(ax, fit, x[name], tint or colour(name), upright=True)
            ax.annotate(
                str(number), (x[name], fit.place), (5, 3), textcoords="offset points", size=7
            )
    ax.set(yscale="log", ylabel="transition (parameters)")
    plain_ticks(ax.yaxis)


def key(figure: Figure, fits: Mapping[str, Transition], tint: str | None = None) -> None:
    """What the numbers of `draw_against` stand for."""
    marks = [Line2D([], [], marker="D", linestyle="", color=tint or colour(name)) for name in fits]
    labels = [f"{number}  {name}" for number, name in enumerate(fits, 1)]
    title = "arrowhead: censored"
    figure.legend(
        marks, labels, loc="outside right upper", frameon=False, fontsize="small", title=title
    )


def plain_ticks(axis: Axis, widest: float = 100) -> None:
    """2,000 on a log axis, and not 2 × 10³. Up to that ratio of its ends, a decade has two."""
    low, high = axis.get_view_interval()
    subs = (1, 3) if high < widest * low else (1,)
    axis.set_major_locator(LogLocator(subs=subs) if high > 10 * low else MaxNLocator(4))
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_locator(NullLocator())  # each tick is slow to lay out
