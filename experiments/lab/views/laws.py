"""Transitions against a task's complexity, and against the band of its models' digits."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
from scipy import stats

import kc
from experiments.lab import data, plots, size_plots
from experiments.lab.curves import Curve, fitted
from experiments.lab.power_law import PowerLaw, fit_power_law
from experiments.lab.tables import spread, table
from experiments.lab.transitions import Transition
from experiments.lab.views import View
from kc.measure import TASKS, size
from kc.tables import WAYS
from listops import Task

THREE = ("max", "med", "sum")
Measures = Mapping[str, Mapping[str, float]]  # name -> task -> complexity


def by_style(curves: Mapping[str, Curve]) -> Measures:
    measures: dict[str, dict[str, float]] = {
        "symbolic KC of max, med and sum": {task: kc.complexity(task) for task in THREE}
    }
    for style in "symbolic", "numeric", "revised":
        measures[f"{style} KC"] = {task: kc.complexity(task, style) for task in TASKS}
    measures["mean combined complexity"] = {
        task: kc.mean_combined_complexity(data.held_out_for(curve.planned[0], task, "test"))
        for task, curve in curves.items()
    }
    return measures


def by_way(style: str, tasks: Mapping[str, Curve]) -> Measures:
    """Under each compressor, and each spelling of symbolic sum."""
    return {
        f"{style} KC ({way})": {task: size(Task(task), style, *how) for task in tasks}
        for way, how in WAYS.items()
    }


def _law(values: Mapping[str, float], fits: Mapping[str, Transition]) -> PowerLaw | str:
    """The fit, or the reason that there is none."""
    used = [task for task in values if task in fits]
    try:
        return fit_power_law([values[task] for task in used], [fits[task] for task in used])
    except ValueError as reason:
        return str(reason)


def law_table(measures: Measures, curves: Mapping[str, Curve]) -> str:
    fits = fitted(curves)
    rows = [
        [name, str(_law(values, fits)), f"{len(fits.keys() & values)} of {len(values)}"]
        for name, values in measures.items()
    ]
    return table(["measure", "power law", "tasks"], rows)


def power_laws(measures: Measures, curves: Mapping[str, Curve], columns: int = 3) -> View:
    fits = fitted(curves)
    figure, axes = plots.panels(len(measures), columns, size=(4.4, 3.5))
    for ax, (name, values) in zip(axes, measures.items(), strict=True):
        size_plots.draw_against(ax, values, fits)
        law = _law(values, fits)
        if isinstance(law, PowerLaw) and law.a and law.b:
            x = np.array([min(values.values()), max(values.values())])
            ax.plot(x, (x / law.a) ** (1 / law.b), color="0.4", linewidth=1)
        ax.set(xscale="log", xlabel=name)
        size_plots.plain_ticks(ax.xaxis)
        ax.set_title(str(law), fontsize="small")
    size_plots.key(figure, fits)
    return law_table(measures, curves), figure


def band(curves: Mapping[str, Curve], width: int) -> View:
    bands = {
        task: [
            run["history"][-1]["digits"]["band_centred"]
            for run in curve.done
            if run["settings"]["width"] == width
        ]
        for task, curve in curves.items()
    }
    fits = {task: fit for task, fit in fitted(curves).items() if bands[task]}
    means = {task: fmean(bands[task]) for task in fits}
    figure, (ax,) = plots.panels(1, size=(7.5, 5))
    for task, fit in fits.items():
        heights = [fit.place] * len(bands[task])
        ax.plot(bands[task], heights, "|-", c=plots.colour(task), linewidth=0.6)
    size_plots.draw_against(ax, means, fits)
    size_plots.key(figure, fits)
    ax.set_xlabel(f"centred band at width {width} (a tick for each seed)")

    rows = [[task, spread(bands[task]), str(c.transition), c.missing] for task, c in curves.items()]
    text = table(["task", "centred band", "transition", "missing"], rows)
    known = [(means[task], fit.midpoint) for task, fit in fits.items() if not fit.censored]
    if len(known) < 3:
        return f"{text}\n\nToo few uncensored transitions for a correlation.", figure
    rho = stats.spearmanr(known).statistic
    return f"{text}\n\nSpearman's rho over {len(known)} uncensored tasks: {rho:.2f}", figure
