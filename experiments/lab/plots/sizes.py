"""Figures with the number of parameters on the x axis. A star marks a transition."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.curves import grouped
from experiments.lab.intervals import Estimate
from experiments.lab.laws import PowerLaw
from experiments.lab.plots.style import SERIES, colour, dots, legend, log_scale, panels
from experiments.lab.transitions import Transition
from listops import Task

if TYPE_CHECKING:
    from experiments.lab.runs import Runs

MARGIN = 1.5  # an interval is cut off at this factor beyond the sizes tried
CROWD = 6  # more tasks than this go by their symbols
SYMBOLS = "+ max   - min   / med   % sum"


def accuracy(ax: Axes, curves: Mapping[str, Runs], by_task: bool = True) -> None:
    """A dot for each run, and each curve's fitted sigmoid with its transition."""
    crowded = len(curves) > CROWD
    for name, runs, tint in _coloured(curves, by_task):
        sizes, values = runs.by_size()
        ax.plot(sizes, values, "o", c=tint, ms=2 if crowded else 3.5, alpha=0.5, mew=0)
        ax.plot([], [], "o-", c=tint, label=fill(name, 40))
        ax.axhline(base := runs.baseline, xmax=0.04 if crowded else 1, c=tint, ls=":", lw=1)
        if (fit := runs.transition()).slope:
            x = np.geomspace(fit.smallest, fit.largest, 100)
            ax.plot(x, base + (1 - base) / (1 + (fit.place / x) ** fit.slope), c=tint, lw=1.2)
        mark(ax, fit, (1 + base) / 2, tint)
    ax.set(ylim=(0, 1.03), xlabel="parameters", ylabel="accuracy (dotted: guessing)")
    log_scale(ax.xaxis)


def _coloured(curves: Mapping[str, Runs], by_task: bool = True) -> list[tuple[str, Runs, str]]:
    """A curve has its task's colour, unless two would then share one."""
    tasks = {name: colour(runs[0].settings.ops) for name, runs in curves.items() if runs}
    distinct = by_task and len(set(tasks.values())) == len(tasks)
    tints = tasks if distinct else dict(zip(curves, cycle(SERIES)))
    return [(name, curves[name], tints[name]) for name in tasks]


def mark(
    ax: Axes, fit: Transition, at: float, tint: str, marker: str = "*", upright: bool = False
) -> None:
    """A transition with its interval, of which an open side is dashed. A censored one is an
    arrowhead at the last size tried. `upright` has the parameters on the y axis."""
    order = -1 if upright else 1
    for end in (fit.low or 0, fit.high or 0) if fit.midpoint else ():
        side = [fit.place, np.clip(end, fit.smallest / MARGIN, fit.largest * MARGIN)]
        ax.plot(*(side, [at, at])[::order], "-" if 0 < end < np.inf else "--", c=tint, lw=1)
    if fit.censored:
        marker = ("v^" if upright else "<>")[fit.censored == "above"]
    size = 12 if marker == "*" else 6
    ax.plot(*(fit.place, at)[::order], marker, c=tint, ms=size, mec="k", mew=0.5, zorder=3)


def by_size(groups: Mapping[str, Mapping[str, Runs]]) -> Figure:
    """A panel of `accuracy` for each group of curves."""
    groups = {title: curves for title, curves in groups.items() if any(curves.values())}
    figure, axes = panels(len(groups), 4, (3.4, 3) if len(groups) > 2 else (4.6, 3.4), sharey=True)
    for ax, (title, curves) in zip(axes, groups.items(), strict=False):
        accuracy(ax, curves, by_task=False)
        ax.set_title(title, fontsize="medium")
        ax.label_outer()
    legend(figure, 4)
    return figure


def accuracy_and_loss(curves: Mapping[str, Runs]) -> Figure:
    """If a task has several curves, each task gets a row of its own."""
    tasks = grouped(curves, lambda name: curves[name][0].settings.ops)
    rows = [[*curves]] if len(tasks) == len(curves) else list(tasks.values())
    figure, axes = panels(2 * len(rows), 2)
    for names, left, right in zip(rows, axes[::2], axes[1::2], strict=True):
        accuracy(left, own := {name: curves[name] for name in names})
        for name, runs, tint in _coloured(own):
            sizes = runs.by(lambda run: run.settings.parameters())
            losses = {n: [run.point["validation_loss"] for run in sizes[n]] for n in sorted(sizes)}
            dots(right, losses, tint, fill(name, 40))
        right.set(xlabel="parameters", ylabel="validation loss")
        log_scale(right.xaxis)
        legend(right)
    return figure


def against(
    ax: Axes,
    y: Mapping[Any, float],
    fits: Mapping[Any, Transition],
    tint: str | None = None,
    marker: str = "*",
    named: bool = True,
    log: bool = False,
) -> None:
    """A quantity against the transition. Without a tint, the keys are tasks."""
    y = {key: value for key, value in y.items() if fits[key]}
    for key, value in y.items():
        mark(ax, fits[key], value, tint or colour(key), marker)
    ax.set(xlabel="transition (parameters)")
    ax.margins(0.1)
    for axis in (ax.xaxis, ax.yaxis)[: (1 + log) * bool(y)]:
        log_scale(axis)
    names = {key: Task(key).symbols if len(y) > CROWD and not tint else key for key in y}
    if named and names != {key: key for key in y}:
        ax.set_title(SYMBOLS, fontsize="small", family="monospace")
    if named:
        _label(ax, [(names[key], fits[key].place, y[key]) for key in y])


def power_law(
    ax: Axes, kc: Mapping[str, float], fits: Mapping[str, Transition], theirs: float
) -> None:
    """Tasks' complexities, with our law and the study's, whose coefficient is `theirs`."""
    law, places = PowerLaw(kc, fits), [fits[task].place for task in kc if fits[task]] or [1e3, 1e5]
    n = np.array([min(places) / MARGIN, max(places) * MARGIN])
    ax.plot(n, theirs * n**0.34, "--", c="0.3", lw=1, label=f"the study: {theirs:g}·n^0.34")
    if law.exponent:
        a, b = law.coefficient, law.exponent.value
        ends = np.exp([law.x.min() - 0.1, law.x.max() + 0.1])
        x = np.exp([law.predict(end).value for end in ends])
        ax.plot(x, ends, c="0.3", lw=1, label=f"ours: {a:.3g}·n^{b:.2f}")
    against(ax, kc, fits, log=True)
    legend(ax)


def prediction(ax: Axes, logs: Iterable[Estimate]) -> None:
    """The line on which transitions would equal a law's predictions, with their intervals."""
    y, low, high = np.exp(sorted((x.value, x.low, x.high) for x in logs)).T
    ax.fill_betweenx(y, low, high, color="0.9")
    ax.plot(y, y, c="0.4", lw=1)
    ax.set_ylabel("predicted from KC (grey: 95% interval)")


def _label(ax: Axes, points: Sequence[tuple[str, float, float]]) -> None:
    """Puts each (text, x, y) at the nearest free spot. Call it once the axes' limits are final."""
    ax.autoscale_view()
    angles = np.radians([90, 270, 45, 135, 225, 315])
    offsets = np.array([(r * np.cos(a), r * np.sin(a)) for r in range(10, 60, 8) for a in angles])
    panel = np.divide(ax.bbox.size, ax.figure.dpi / 72)  # in points, roughly, until it is laid out
    places = [(ax.transScale + ax.transLimits).transform(xy) * panel for _, *xy in points]
    taken = list(places)
    for (text, x, y), place in zip(points, places, strict=True):
        room = np.array([5 + 5 * len(text), 10])
        gaps = (np.abs((place + offsets)[:, None] - taken) / room).max(axis=2).min(axis=1)
        inside = ((place + offsets > room / 2) & (place + offsets < panel - room / 2)).all(axis=1)
        best = (np.minimum(gaps, 1) * inside).argmax()  # the first of the free ones
        taken.append(place + offsets[best])
        line = dict(arrowstyle="-", color="0.6", lw=0.4, shrinkA=0) if best >= 6 else None
        how: Any = dict(textcoords="offset points", size=8, ha="center", va="center")
        ax.annotate(text, (x, y), tuple(offsets[best]), arrowprops=line, **how)
