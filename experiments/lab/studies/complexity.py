"""Is a task's Kolmogorov complexity (KC) a power of its transition n?

The study's figures 1, 2 and 4. It uses the runs of mixtures.py.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import LogLocator
from scipy import stats

import kc
from experiments.lab.analysis import Setup, Verdicts, claim, forecasts, verdicts
from experiments.lab.analysis.curves import fitted, present
from experiments.lab.analysis.power_law import PowerLaw
from experiments.lab.analysis.verdicts import (
    CONTRADICTED,
    SUPPORTED,
    UNDECIDED,
    Estimate,
    Part,
    difference,
    judge,
)
from experiments.lab.figures import emergence, plots, sizes, table
from experiments.lab.figures.redrawn import Notes, panel, without_transition
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, Shown, each_of
from experiments.lab.training import data
from experiments.lab.training.settings import Settings
from kc.measure import TASKS, size
from kc.tables import WAYS

EXPONENT, NEAR_IT, FEWEST_TASKS = 0.34, (0.17, 0.68), 3
COEFFICIENTS = {"symbolic": 13.5, "revised": 18}  # of the study's two laws
STYLES: dict[str, dict[str, Any]] = {  # blue and red, as in the study
    "symbolic": {"tint": "#0072B2", "marker": "*", "markersize": 11},
    "numeric": {"tint": "#D55E00", "marker": "o", "markersize": 4},
}


def _kc(setup: Setup, tasks: Iterable[str], style: str) -> dict[str, float]:
    return {task: kc.complexity(setup.task(task), style) for task in tasks}


def _one_law(setup: Setup, tasks: Iterable[str], style: str) -> Verdicts:
    """That there is a rising power law, that its exponent is the study's, and that no censored
    task lies off it. Two tasks give a line but no test of it, and so decide only the last."""
    curves = {task: setup[task] for task in tasks}
    law = PowerLaw(_kc(setup, curves, style), fitted(curves))
    needed = verdicts.runs_needed(*curves.values())
    runs = needed or "; ".join(verdicts.narrowing(curves[task]) for task in law.censored or curves)
    found = Estimate(runs, measured=False) if needed else replace(law.exponent, runs=runs)
    exists = agrees = UNDECIDED
    if len(curves) - len(law.censored) >= FEWEST_TASKS:
        exists = judge("", found, above=0, below=1e9).verdict
        agrees = SUPPORTED if NEAR_IT[0] <= found.low and found.high <= NEAR_IT[1] else UNDECIDED
        agrees = agrees if found.low <= EXPONENT <= found.high else CONTRADICTED
    for name, verdict in ("finite and above 0", exists), (EXPONENT, agrees):
        needs = runs if verdict == UNDECIDED else None
        yield Part(f"the exponent over the uncensored tasks is {name}", verdict, found, needs)
    for task, fit in {} if needed else law.censored.items():
        name, found = f"the law's transition for {task}, which lies {fit}", law.predict(task)
        off = forecasts.apart(found, fit)
        # To agree with a bound is no support.
        yield Part(name, CONTRADICTED, found) if off else Part(name, UNDECIDED, found, runs)


@claim(
    "C3",
    "section 3.1, figure 1: KC = 13.5·n^0.34",
    "The parameters needed grow as the cube of the length of a program that solves the task.",
)
def three_tasks(curves: Setup) -> Verdicts:
    """For max, med and sum, symbolic KC is a power of the transition n, with exponent 0.34"""
    return _one_law(curves, plain.THREE, "symbolic")


@claim(
    "C7",
    "sections 3.2 and 3.4, figures 2 and 4: KC = 18·n^0.34",
    "One such law fits all 15 mixes of operations, if sum alone uses a lookup table.",
)
def all_tasks(curves: Setup) -> Verdicts:
    """Revised KC puts all 15 tasks on one power law, with exponent 0.34; neither style does"""

    def r_squared(style: str) -> dict[int, float]:
        x = {task: math.log(length) for task, length in _kc(curves, TASKS, style).items()}
        return verdicts.across(curves, x, 5, lambda x, y: stats.linregress(x, y).rvalue ** 2)

    for style in "symbolic", "numeric":
        if needed := verdicts.runs_needed(*curves.values()):
            found = Estimate(needed, measured=False)
        elif style == "numeric" and not curves["sum"].crosses:  # the only task where they differ
            found = Estimate(verdicts.narrowing(curves["sum"]))
        else:
            found = difference(r_squared("revised"), r_squared(style), "all 15 tasks")
        yield judge(f"R² under revised KC minus that under {style}, above 0", found, above=0)
    yield from _one_law(curves, TASKS, "revised")


def show(curves: Setup) -> Shown:
    fits = fitted(curves)
    if not fits and not curves.flags:  # a script still says why its runs have no fit
        return
    styles = {f"{style} KC": (style, TASKS) for style in ("symbolic", "numeric", "revised")}
    styles["symbolic KC of max, med and sum"] = "symbolic", list(plain.THREE)
    settings, (usual, *_) = Settings(**curves.settings), WAYS
    # Under each compressor, and each spelling of symbolic sum.
    laws = {
        (name, way): PowerLaw({task: size(curves.task(task), style, *how) for task in tasks}, fits)
        for name, (style, tasks) in styles.items()
        for way, how in WAYS.items()
    }
    tests = {task: data.held_out_for(settings, task, "test") for task in fits}
    means = {task: kc.mean_combined_complexity(tests[task], curves.task(task)) for task in fits}
    laws["mean combined complexity", usual] = PowerLaw(means, fits)
    rows = [
        [*key, str(law), "; ".join(f"{t}: {law.predict(t)}, but {fits[t]}" for t in law.censored)]
        for key, law in laws.items()
    ]
    yield sizes.transition_table(present(curves))
    yield table(["measure", "way", "law of the uncensored tasks", "it predicts"], rows)

    drawn = {name: law for (name, way), law in laws.items() if way == usual}
    figure, axes = plots.panels(len(drawn), 3, size=(4.4, 3.5))
    for ax, (name, law) in zip(axes, drawn.items(), strict=True):
        heights = [law.predict(task).value for task in law.complexities]
        ax.plot(list(law.complexities.values()), np.exp(heights), color="0.4", linewidth=1)
        ax.set(xscale="log", xlabel=name)
        sizes.draw_against(ax, law.complexities, fits)
        sizes.plain_ticks(ax.xaxis)
        ax.set_title(fill(str(law), 50), fontsize="small")
    sizes.key(figure, fits)
    yield figure


def _draw_kc(
    ax: Axes, curves: Setup, tasks: Iterable[str], style: str, **marks: Any
) -> dict[str, float]:
    found = _kc(curves, fits := fitted({task: curves[task] for task in tasks}), style)
    emergence.against_transition(ax, found, fits, **marks)
    ax.set(yscale="log", ylabel=f"{style} KC (bytes)")
    sizes.plain_ticks(ax.yaxis)
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    return found


def _draw_laws(ax: Axes, curves: Setup, tasks: Sequence[str], style: str) -> dict[str, float]:
    """The tasks, our law through those that are not censored, and the study's."""
    law = PowerLaw(found := _draw_kc(ax, curves, tasks, style), fitted(curves))
    laws = {"the study": (COEFFICIENTS[style], EXPONENT, "--")}
    if not math.isnan(law.exponent.value):
        laws[f"our fit to {len(law.x)} tasks"] = law.coefficient, law.exponent.value, "-"
    n = np.array(ax.get_xlim())
    ends = COEFFICIENTS[style] * n**EXPONENT
    heights = [*ends, *_kc(curves, tasks, style).values()]
    ax.set(xlim=n, ylim=(min(heights) / 1.25, max(heights) * 1.25))  # our fit may be far steeper
    for name, (a, b, dashes) in laws.items():
        ax.plot(n, a * n**b, dashes, c="0.3", lw=1, label=f"{name}: ${a:.3g}\\,n^{{{b:.2f}}}$")
    plots.legend(ax)
    return found


@panel("1", "right")
def law_of_three(part: SubFigure, curves: Setup) -> Notes:
    """Symbolic Kolmogorov complexity (KC), the compressed size of a program that solves the task,
    against the transition n. An arrowhead is a bound, and stays out of the fit."""
    (ax,), three = plots.grid_on(part), {task: curves[task] for task in plain.THREE}
    for task, y in _draw_laws(ax, curves, plain.THREE, "symbolic").items():
        place = fitted(three)[task].place, y
        offset = (0, -15) if task == "max" else (0, 9)  # max and med lie close together
        ax.annotate(task, place, offset, textcoords="offset points", ha="center")
    return without_transition({f"{task} alone": curve for task, curve in three.items()})


@panel("2", "right", 4.4)
def both_styles(part: SubFigure, curves: Setup) -> Notes:
    """Symbolic KC (blue) and numeric KC (red) against the transition, with the tasks' numbers.
    Where a task has no sum, the two nearly coincide."""
    (ax,) = plots.grid_on(part)
    symbolic, numeric = (_draw_kc(ax, curves, TASKS, s, **marks) for s, marks in STYLES.items())
    for style, marks in STYLES.items():
        ax.plot([], [], marks["marker"], c=marks["tint"], ms=marks["markersize"], label=style)
    heights = [each for style in STYLES for each in _kc(curves, TASKS, style).values()]
    ax.set(ylim=(min(heights) / 1.25, max(heights) * 1.4), ylabel="KC (bytes)")
    emergence.label(ax, fitted(curves), numeric, {t: y for t, y in symbolic.items() if "sum" in t})
    plots.legend(ax)
    return without_transition(curves)


@panel("4", "right", 4.4)
def revised_law(part: SubFigure, curves: Setup) -> Notes:
    """Revised KC, which is symbolic for sum alone and numeric for every other task, against the
    transition n. An arrowhead is a bound, and stays out of the fit."""
    (ax,) = plots.grid_on(part)
    emergence.label(ax, fitted(curves), _draw_laws(ax, curves, TASKS, "revised"))
    return without_transition(curves)


PANELS = [law_of_three, both_styles, revised_law]
QUESTION = Question(__doc__, each_of(TASKS), show, [three_tasks, all_tasks], panels=PANELS)
