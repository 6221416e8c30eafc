"""Figures with the number of parameters on the x axis. A star marks a transition."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from textwrap import fill
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.display.style import (
    ACCURACY_LABEL,
    SERIES,
    colour,
    dots,
    legend,
    log_scale,
    panels,
    unlisted,
)
from experiments.lab.display.words import curve_in_words
from experiments.lab.keywords import as_type
from experiments.lab.plots.keys import full_key
from experiments.lab.plots.labels import name_points
from experiments.lab.runs.finding import Source
from experiments.lab.runs.fitting import curves_of
from experiments.lab.runs.many import Runs
from experiments.lab.runs.rows import FITTED, USUAL, Score
from experiments.lab.runs.run import Run
from experiments.lab.stats.curves import grouped
from experiments.lab.stats.intervals import Estimate, Transition
from experiments.lab.stats.laws import PowerLaw

MARGIN = 1.5  # an interval is cut off at this factor beyond the sizes tried
CROWD = 6  # more curves than this are drawn more lightly
BESIDE_OTHERS = SERIES[2], SERIES[1], *SERIES[3:]  # light ones first, as a first curve may be dark


def plot(
    runs: Source,
    steps: int | None = None,
    pool: str | Iterable[str] = (),
    score: str = FITTED,
    ax: Axes | None = None,
) -> Figure:
    """A column of `table` against the number of parameters, for the curves that `fit` fits.

    It draws on `ax`, beside any curves that are there, or else makes a figure. By default that has
    the accuracy, and the loss in a second panel.
    """
    shown = Score(as_type("score", score, str))
    curves = curves_of(runs, steps, pool, shown)
    if ax is None and shown == USUAL:
        return accuracy_and_loss(curves)
    if ax is None:
        _, (ax,) = panels(size=(5.4, 4.2))
    in_use = {line.get_color() for line in ax.lines if line.get_gid() == "run"}
    tints = [tint for tint in BESIDE_OTHERS if tint not in in_use] if in_use else []
    for name, curve, tint in _coloured(curves, by_task=not in_use, tints=tints or SERIES):
        label = curve_in_words(name)
        if shown != USUAL:
            test_file = Path(curve[0].settings.test_file or "").name
            label += f": {shown.label.replace('the test file', test_file)}"
        if shown.is_share:
            _fitted(ax, curve, shown, tint, label, crowded=len(curves) > CROWD)
            ax.set_ylim(-0.03, 1.03)
        else:
            _means(ax, curve, shown.of, tint, label)
    is_mixed = in_use and ax.get_ylabel() != shown.label
    kind = "share right" if shown.is_share else "value"
    _label_axes(ax, kind if is_mixed else shown.label)
    full_key(ax)
    return cast(Figure, ax.get_figure(root=True))


def accuracy(
    ax: Axes, curves: Mapping[str, Runs], by_task: bool = True, embeddings: bool = True
) -> None:
    """A dot for each run, and each curve's fitted sigmoid with its transition."""
    for name, runs, tint in _coloured(curves, by_task):
        _fitted(ax, runs, USUAL, tint, name, len(curves) > CROWD, embeddings)
    ax.set_ylim(0, 1.03)
    _label_axes(ax, ACCURACY_LABEL)
    if not embeddings:
        ax.set_xlabel("parameters without embeddings")


def _fitted(
    ax: Axes, runs: Runs, score: Score, tint: str, name: str, crowded: bool, embeddings: bool = True
) -> None:
    sizes, values = runs.by_size(score.of, embeddings)
    baseline, fit = runs.baseline_of(score), runs.transition(embeddings, score)
    style: Any = dict(c=tint, label=unlisted(name))
    ax.plot(sizes, values, "o", ms=2 if crowded else 3.5, alpha=0.5, mew=0, gid="run", **style)
    ax.plot([], [], "o-", c=tint, label=_label(name))
    ax.axhline(baseline, xmax=0.04 if crowded else 1, ls=":", lw=1, gid="guessing", **style)
    if fit.slope:
        n = np.geomspace(fit.smallest, fit.largest, 100)
        sigmoid = baseline + (1 - baseline) / (1 + (fit.place / n) ** fit.slope)
        ax.plot(n, sigmoid, lw=1.2, gid="sigmoid", **style)
    mark(ax, fit, (1 + baseline) / 2, tint, name=name)


def _means(ax: Axes, runs: Runs, measure: Callable[[Run], float], tint: str, name: str) -> None:
    by_size = sorted(runs.by(lambda run: run.settings.parameters()).items())
    dots(ax, {size: list(map(measure, of_size)) for size, of_size in by_size}, tint, _label(name))


def _label(name: str) -> str:
    return fill(curve_in_words(name), 40, break_long_words=False, break_on_hyphens=False)


def _label_axes(ax: Axes, y_label: str) -> None:
    ax.set(xlabel="parameters", ylabel=y_label)
    log_scale(ax.xaxis)


def _coloured(
    curves: Mapping[str, Runs], by_task: bool = True, tints: Sequence[str] = SERIES
) -> list[tuple[str, Runs, str]]:
    """Each curve's name, runs and colour. That is its task's, unless two would then share one."""
    task_colours = {name: colour(runs[0].settings.ops) for name, runs in curves.items() if runs}
    are_distinct = len(set(task_colours.values())) == len(task_colours)
    chosen = task_colours if by_task and are_distinct else dict(zip(curves, cycle(tints)))
    return [(name, curves[name], chosen[name]) for name in task_colours]


def mark(
    ax: Axes,
    fit: Transition,
    at: float,
    tint: str,
    marker: str = "*",
    upright: bool = False,
    name: str = "",
) -> None:
    """A transition with its interval, of which an open side is dashed. A censored one is an
    arrowhead at the last size tried. `upright` has the parameters on the y axis."""

    def draw(sizes: list[float], line: str, **options: Any) -> None:
        level = [at] * len(sizes)
        x, y = (level, sizes) if upright else (sizes, level)
        ax.plot(x, y, line, c=tint, label=unlisted(name), **options)

    if fit.midpoint:
        for end in fit.low or 0, fit.high or 0:
            shown_end = np.clip(end, fit.smallest / MARGIN, fit.largest * MARGIN)
            is_open = not 0 < end < np.inf
            line, gid = ("--", "open") if is_open else ("-", "interval")
            draw([fit.place, shown_end], line, lw=1, gid=gid)
    if fit.censored == "above":
        marker = "^" if upright else ">"
    elif fit.censored == "below":
        marker = "v" if upright else "<"
    kind = fit.censored or ("transition" if fit else None)
    draw([fit.place], marker, ms=12 if marker == "*" else 6, mec="k", mew=0.5, zorder=3, gid=kind)


def by_size(groups: Mapping[str, Mapping[str, Runs]], embeddings: bool = True) -> Figure:
    """A panel of `accuracy` for each group of curves."""
    groups = {title: curves for title, curves in groups.items() if any(curves.values())}
    columns = 3 if len(groups) > 4 else 4
    size = (3.4, 3) if len(groups) > 2 else (4.6, 3.4)
    figure, axes = panels(len(groups), columns, size, sharey=True)
    for ax, (title, curves) in zip(axes, groups.items(), strict=False):
        accuracy(ax, curves, by_task=False, embeddings=embeddings)
        ax.set_title(title, fontsize="medium")
        if ax not in axes[::columns]:
            ax.set_ylabel("")
    legend(figure, 4)
    return figure


def accuracy_and_loss(curves: Mapping[str, Runs]) -> Figure:
    """A panel of each. If a task has several curves, each task gets a row of its own."""
    names_by_task = grouped(curves, lambda name: curves[name][0].settings.ops)
    rows = [list(curves)] if len(names_by_task) == len(curves) else list(names_by_task.values())
    figure, axes = panels(2 * len(rows), 2, (5.2, 4.2))
    for names, left, right in zip(rows, axes[::2], axes[1::2], strict=True):
        in_row = {name: curves[name] for name in names}
        accuracy(left, in_row)
        left.set(ylabel=USUAL.label, ylim=(-0.03, 1.03))
        _loss(right, in_row)
        full_key(left)
        full_key(right)
    return figure


def _loss(ax: Axes, curves: Mapping[str, Runs]) -> None:
    """A model that was not trained on prompts has a loss there that means nothing."""
    skips_prompts = any(run.settings.completion_loss for runs in curves.values() for run in runs)
    loss = "validation_loss_generated" if skips_prompts else "validation_loss"
    for name, runs, tint in _coloured(curves):
        _means(ax, runs, Score(loss).of, tint, name)
    _label_axes(ax, Score(loss).label)


def against(
    ax: Axes,
    y: Mapping[Any, float],
    fits: Mapping[Any, Transition],
    tint: str | None = None,
    marker: str = "*",
    named: bool = True,
    log: bool = False,
    series: str = "",
) -> None:
    """A quantity y against the transition. Without a tint, the keys are tasks. `series` tells
    these marks from others of the same keys."""
    y = {key: value for key, value in y.items() if fits[key]}
    for key, value in y.items():
        mark(ax, fits[key], value, tint or colour(key), marker, name=f"{key} {series}")
    ax.set(xlabel="transition (parameters)")
    ax.margins(0.1)
    if y:
        log_scale(ax.xaxis)
    if y and log:
        log_scale(ax.yaxis)
    if named:
        name_points(ax, [(key, fits[key].place, y[key]) for key in y])


def power_law(
    ax: Axes, kc: Mapping[str, float], fits: Mapping[str, Transition], theirs: float
) -> None:
    """Our law through these complexities, and the study's, whose coefficient is `theirs`."""
    sizes = [fits[task].place for task in kc if fits[task]] or [1e3, 1e5]
    n = np.array([min(sizes) / MARGIN, max(sizes) * MARGIN])
    ax.plot(n, theirs * n**0.34, "--", c="0.3", lw=1, label=f"the study: {theirs:g}·n^0.34")
    law = PowerLaw(kc, fits)
    if law.exponent:
        complexities = np.exp([law.x.min() - 0.1, law.x.max() + 0.1])
        predicted = np.exp([law.predict(each).value for each in complexities])
        label = f"ours: {law.coefficient:.3g}·n^{law.exponent.value:.2f}"
        ax.plot(predicted, complexities, c="0.3", lw=1, label=label)


def prediction(ax: Axes, logs: Iterable[Estimate]) -> None:
    """The line on which transitions would equal a law's predictions, with their intervals."""
    predicted, low, high = np.exp(sorted((log.value, log.low, log.high) for log in logs)).T
    ax.plot(predicted, predicted, c="0.4", lw=1, label="as predicted")
    for end in low, high:
        ax.plot(end, predicted, c="0.75", lw=1, label="its 95% interval")
    ax.set(ylabel="predicted from KC (parameters)", aspect="equal")  # a factor is as long on both
