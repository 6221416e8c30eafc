"""Experiments whose answer is a set of transitions."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from experiments.lab import nesting, plots, size_plots
from experiments.lab.curves import Curve, fitted, transition_table
from experiments.lab.nesting import Cell
from experiments.lab.tables import spread, table
from experiments.lab.views import View

ALL3 = "max,med,sum"


def mixtures(curves: Mapping[str, Curve]) -> View:
    groups = {task: {"its own test set": curve} for task, curve in curves.items()}
    rows = dict(curves)
    for task, curve in curves.items():
        if task.endswith(",sum"):
            groups[task]["sums alone"] = rows[f"{task}, on sums"] = curve.on("sum")
    return transition_table(rows), size_plots.accuracy_panels(groups)


def panels(groups: Mapping[str, Mapping[str, Curve]]) -> View:
    """A panel for each group, such as a task with and without steps."""
    rows = {f"{title}, {name}": c for title, group in groups.items() for name, c in group.items()}
    return transition_table(rows), size_plots.accuracy_panels(groups)


def by_nesting(curves: Mapping[Cell, Curve]) -> View:
    named = {str(cell): curve for cell, curve in curves.items()}
    fits = fitted({name: curve.without_embeddings() for name, curve in named.items()})
    means = {
        f"mean {what}": {str(cell): fmean(nesting.sample(cell)[what]) for cell in curves}
        for what in ("equation length", "combined complexity")
    }
    against = means | {"operands + depth": {str(cell): float(sum(cell)) for cell in curves}}
    figure, axes = plots.panels(3, size=(4.8, 4))
    for ax, (what, x) in zip(axes, against.items(), strict=True):
        size_plots.draw_against(ax, x, fits, plots.colour(ALL3))
        ax.set(xlabel=what, ylabel="transition (parameters without embeddings)")
    size_plots.key(figure, fits, plots.colour(ALL3))

    rows = []
    for name, curve in named.items():
        shares = [run["training_data"][ALL3]["too_long_share"] for run in curve.done]
        rows.append([name, *(x[name] for x in means.values()), max(shares, default=np.nan)])
    facts = table(["", *means, "share drawn again as too long"], rows)
    return f"{transition_table(named)}\n\n{facts}", figure


def expression_sizes(operands: Sequence[int], depths: Sequence[int]) -> Figure:
    cells = [Cell(count, depth) for count in operands for depth in depths]
    figure, axes = plots.panels(4, columns=2, size=(5.5, 4))
    for what, left, right in zip(nesting.sample(cells[0]), axes[::2], axes[1::2], strict=True):
        samples = [nesting.sample(cell)[what] for cell in cells]
        left.boxplot(samples, tick_labels=list(map(str, cells)), orientation="horizontal", sym=".")
        left.set(xscale="log", xlabel=what)
        grid = np.reshape(list(map(fmean, samples)), (len(operands), len(depths)))
        plots.heat_map(right, grid, operands, depths, f"mean {what}", numbers=".0f")
        right.set(xlabel="depth", ylabel="operands")
    return figure


def against_settings(columns: Mapping[tuple[str, str], Mapping[int, Curve]]) -> View:
    """Accuracy at one shape: a panel for each (title, setting), with runs for each value."""
    figure, axes = plots.panels(len(columns), sharey=True)
    rows = []
    for ax, ((title, setting), column) in zip(axes, columns.items(), strict=True):
        accuracies = {value: curve.accuracy[0] for value, curve in column.items()}
        plots.over_seeds(ax, accuracies, plots.colour(ALL3))
        ax.plot(list(column), [curve.baseline for curve in column.values()], ":", color="0.4")
        ax.set(xscale="log", xlabel=setting.replace("_", " "), title=title)
        ax.set(ylim=(0, 1.03), ylabel="test accuracy (dotted: guessing)")
        plots.tick_at(ax, list(column))
        rows += [[title, setting, v, spread(accuracies[v]), column[v].missing] for v in column]
    return table(["", "setting", "value", "accuracy", "missing"], rows), figure
