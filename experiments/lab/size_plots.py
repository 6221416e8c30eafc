"""Figures with the number of parameters on an axis."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from experiments.lab.curves import Curve
from experiments.lab.plots import colour, panels
from experiments.lab.transitions import Transition


def draw_accuracy(ax: Axes, curve: Curve, tint: str, label: str | None = None) -> None:
    """A dot for each run, the fitted sigmoid, and its midpoint with the interval or an arrow."""
    sizes, base, fit = curve.parameters, curve.baseline, curve.transition
    ax.plot(sizes, curve.accuracy, "o", color=tint, markersize=3.5, alpha=0.6)
    ax.plot([], [], "o-", color=tint, label=label)
    ax.axhline(base, color=tint, linestyle=":", linewidth=1)
    if isinstance(fit, Transition):
        if fit.slope is not None:
            x = np.geomspace(fit.smallest, fit.largest, 200)
            ax.plot(x, base + (1 - base) * expit(fit.slope * np.log(x / fit.place)), color=tint)
        draw_transition(ax, fit, (1 + base) / 2, tint)
    ax.set(xscale="log", ylim=(0, 1.03), xlim=(sizes[0] / 1.5, sizes[-1] * 1.5))
    ax.set_xlabel("parameters" if curve.embeddings else "parameters without embeddings")
    ax.set_ylabel("test accuracy (dotted: guessing)")


def draw_transition(ax: Axes, fit: Transition, at: float, tint: str, upright: bool = False) -> None:
    """A diamond with its interval; a censored one is an arrowhead at the last size tried."""
    if fit.low is None or fit.high is None:
        ends, marker = [], {"above": ">^", "below": "<v"}[fit.censored or ""][upright]
    else:  # an interval that reaches past the sizes tried is cut off a little beyond them
        ends, marker = [max(fit.low, fit.smallest / 1.5), min(fit.high, fit.largest * 1.5)], "D"
    for sizes, style in (ends, "-"), ([fit.place], marker):
        x, y = ([at] * len(sizes), sizes) if upright else (sizes, [at] * len(sizes))
        ax.plot(x, y, style, color=tint, markeredgecolor="black", markersize=7, linewidth=1.2)


def accuracy_and_loss(curves: Mapping[str, Curve]) -> Figure:
    figure, (left, right) = panels(2, size=(5.5, 4))
    for name, curve in curves.items():
        tint = colour(curve.task)
        draw_accuracy(left, curve, tint, name)
        losses = curve.values(lambda record: record["validation_loss"])
        right.plot(curve.parameters, losses, "o", color=tint, markersize=3.5, alpha=0.6)
        right.plot(curve.parameters, np.ma.masked_invalid(losses).mean(axis=1), color=tint)
    right.set(xscale="log", xlabel="parameters", ylabel="validation loss, on every token")
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return figure


def accuracy_panels(groups: Mapping[str, Mapping[str, Curve]], columns: int = 4) -> Figure:
    """A panel for each group. Its first curve has the task's colour, and its second is grey."""
    figure, axes = panels(len(groups), columns, size=(3.6, 3), sharey=True)
    for ax, (title, curves) in zip(axes, groups.items(), strict=True):
        for at, (label, curve) in enumerate(curves.items()):
            draw_accuracy(ax, curve, "0.45" if at else colour(curve.task), label)
        ax.set_title(title, fontsize="medium")
        if len(curves) > 1:
            ax.legend(frameon=False, fontsize="small")
    return figure


def draw_against(
    ax: Axes, x: Mapping[str, float], fits: Mapping[str, Transition], tint: str | None = None
) -> None:
    """Named transitions, upright, against another quantity. Without a tint, the names are tasks."""
    for name, fit in fits.items():
        draw_transition(ax, fit, x[name], tint or colour(name), upright=True)
        ax.annotate(name, (x[name], fit.place), (6, 2), textcoords="offset points", fontsize=6.5)
    ax.set(yscale="log", ylabel="transition (parameters)")
    ax.margins(x=0.15)
