"""The table of transitions, and figures with the number of parameters on an axis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.markers import CARETDOWN, CARETLEFT, CARETRIGHT, CARETUP
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from scipy.special import expit

from experiments.lab.analysis.curves import Curve, present
from experiments.lab.analysis.transitions import Transition
from experiments.lab.figures.labels import place
from experiments.lab.figures.plots import SERIES, colour, legend_above, panels
from experiments.lab.figures.tables import spread, table

EVERY_TOKEN = {"validation_loss": "every token"}
MARGIN = 1.5  # an axis, and an interval on it, reach this factor beyond the sizes tried


def transition_table(curves: Mapping[str, Curve]) -> str:
    fits = {
        "transition (95% interval)": list(curves.values()),
        "without embeddings": [curve.without_embeddings() for curve in curves.values()],
    }
    if any(curve.has_study_test for curve in curves.values()):
        fits["on our stricter test set"] = [replace(c, strict=True) for c in curves.values()]
        fits["at the best check"] = [replace(c, best=True) for c in curves.values()]
    rows = [
        [name, *(str(each[at].transition) for each in fits.values()), len(c.done), c.missing]
        for at, (name, c) in enumerate(curves.items())
    ]
    return table(["", *fits, "runs", "missing"], rows)


def accuracy_table(curves: Mapping[str, Curve]) -> str:
    """What a sweep shows even where it has too few sizes for a fit."""
    rows = [
        [name, *shape, parameters, spread(map(curve.score, curve.at(shape).done))]
        for name, curve in curves.items()
        for shape, parameters in curve.shapes.items()
    ]
    return table(["", "width", "layers", "parameters", "accuracy (least to greatest)"], rows)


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
    """A marker with its interval; a censored one is an arrowhead at the last size tried.
    An interval that reaches well past the sizes tried is cut short, and ends in an arrow."""

    def plot(*sizes: float, **style: Any) -> None:
        x, y = ([at] * len(sizes), sizes) if upright else (sizes, [at] * len(sizes))
        ax.plot(x, y, color=tint, **style)

    if fit.low is None or fit.high is None:
        marker, markersize = {"above": ">^", "below": "<v"}[fit.censored or ""][upright], 7
    else:
        low, high = max(fit.low, fit.smallest / MARGIN), min(fit.high, fit.largest * MARGIN)
        plot(low, high, lw=linewidth)
        if low > fit.low:
            plot(low, marker=CARETDOWN if upright else CARETLEFT, ms=5, mew=0)
        if high < fit.high:
            plot(high, marker=CARETUP if upright else CARETRIGHT, ms=5, mew=0)
    plot(fit.place, marker=marker, ms=markersize, mec="k", mew=0.6, ls="", zorder=3)


def accuracy_and_loss(
    curves: Mapping[str, Curve], losses: Mapping[str, str] = EVERY_TOKEN
) -> Figure:
    """`losses` names the records' losses to draw, each with what it is measured on."""
    figure, axes = panels(1 + len(losses), columns=2, size=(5.5, 3.8))
    _draw_both(axes, curves, [colour(curve.task) for curve in curves.values()], losses)
    _as_text(figure.legend(loc="outside right upper", frameon=False, fontsize="small"))
    return figure


def by_task(curves: Mapping[str, Curve]) -> Figure:
    """The same. If a task has several curves, each task gets a row and each curve a colour."""
    tasks = dict.fromkeys(curve.task for curve in curves.values())
    if len(tasks) == len(curves):
        return accuracy_and_loss(curves)
    figure, axes = panels(2 * len(tasks), columns=2, size=(6, 3.8))
    values = {name: name.removeprefix(f"{curve.task}, ") for name, curve in curves.items()}
    labels = dict.fromkeys(values.values())
    many = map(to_hex, colormaps["viridis"](np.linspace(0, 0.95, len(labels))))
    tints = dict(zip(labels, SERIES if len(labels) <= len(SERIES) else many, strict=False))
    for task, *row in zip(tasks, axes[::2], axes[1::2], strict=True):
        own = {values[name]: curve for name, curve in curves.items() if curve.task == task}
        _draw_both(row, own, [tints[label] for label in own], EVERY_TOKEN)
        row[0].set_title(task, fontsize="medium")
    lines = [Line2D([], [], marker="o", color=tint) for tint in tints.values()]
    wrapped = [fill(label, 40) for label in labels]
    _as_text(figure.legend(lines, wrapped, loc="outside right upper", frameon=False, fontsize=9))
    return figure


def _draw_both(
    axes: Sequence[Axes], curves: Mapping[str, Curve], tints: list[str], losses: Mapping[str, str]
) -> None:
    first, *others = axes
    for (name, curve), tint in zip(curves.items(), tints, strict=True):
        draw_accuracy(first, curve, tint, name)
        for ax, loss in zip(others, losses, strict=True):
            values = curve.at_stop(loss)
            ax.plot(curve.parameters, values, "o", color=tint, markersize=3.5, alpha=0.6)
            ax.plot(curve.parameters, np.ma.masked_invalid(values).mean(axis=1), color=tint)
    for ax, on in zip(others, losses.values(), strict=True):
        ax.set(xlabel="parameters", ylabel=f"validation loss, on {on}")
    for ax in axes:
        span_all(ax, curves.values())


def _as_text(legend: Legend) -> None:
    """A curve's name may hold a user's path, whose $ is no formula."""
    for text in legend.get_texts():
        text.set_parse_math(False)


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
    ax.set(xscale="log", xlim=(sizes.min() / MARGIN, sizes.max() * MARGIN))
    plain_ticks(ax.xaxis)


def draw_against(
    ax: Axes, x: Mapping[str, float], fits: Mapping[str, Transition], tint: str | None = None
) -> None:
    """Transitions against another quantity, numbered in the order of `fits`, since names would
    overlap. Those without an `x` are left out. Without a tint, the names are tasks.
    Call it last, since the numbers are placed for the axes as they stand."""
    numbers = []
    for number, (name, fit) in enumerate(fits.items(), 1):
        if name in x:
            draw_transition(ax, fit, x[name], tint or colour(name), upright=True)
            numbers.append((str(number), x[name], fit.place))
    ax.set(yscale="log", ylabel="transition (parameters)")
    plain_ticks(ax.yaxis)
    place(ax, numbers, upright=True)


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
