"""Does training on max and med first teach sum where sum alone fails, and what is then forgotten?

Sum alone gets as many steps as a whole transfer run. With --schedule fixed, the ramp to sum takes
1,000 steps from --switch on. With --schedule stop-rule it takes 2,000 from when that rule fires, on
half as much data. The study's figure 5. The full grid has 48 runs a schedule under laptop.
"""

from dataclasses import replace
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure

from experiments.lab.analysis import (
    ALL3,
    Curve,
    Setup,
    Verdicts,
    claim,
    history,
    judge,
    mean,
    present,
)
from experiments.lab.figures import plots, progress, spread, table
from experiments.lab.figures.redrawn import Notes, lacking, panel
from experiments.lab.probes.embeddings import band_over_control
from experiments.lab.records import Record
from experiments.lab.studies import plain
from experiments.lab.studies.question import Arms, Question, Shown
from experiments.lab.studies.script import Study
from experiments.lab.sweeps.flags import positive
from listops.errors import BadInput

WIDTHS, LAYERS, FAILS, SWITCH = (24, 48), 2, 0.5, 3_000
ALONE, FIXED, WAITING = "sum alone", "from max,med", "from max,med on the stop rule"
HALF_THE_DATA = {"train_equations": 22_500, "validation_equations": 2_500}
HALF_FLAT = f"Half of this test set is flat, so flat sums alone can take a model above {FAILS}."
DIGIT_MEASURES = ("band_centred", "order", "parity")


def _arms(start: int, ramp: int, waits: bool) -> dict[str, dict[str, Any]]:
    arms: dict[str, dict[str, Any]] = {ALONE: {"ops": "sum"}}
    for source in "max", "med", "max,med":
        own: dict[str, Any] = {"ops": "sum", "curriculum": f"{start}:{source} {start + ramp}:sum"}
        own |= {"switch_on_stop": True} if waits else {}
        arms[f"from {source}" + " on the stop rule" * waits] = own
    return arms


def _ramped(curves: Setup) -> Curve:
    """The study's ramp waits for the stop rule. A baseline without that rule has a fixed one."""
    return curves[WAITING if curves.settings["stop_rule"] else FIXED]


def _sums_at(run: Record, step: int) -> float:
    """At the first score from that step on, or at the run's end."""
    later = (point for point in run["history"] if step <= point["step"] < run["steps"])
    return history.score(next(later, run), "sum")


@claim(
    "C9",
    "section 3.5, figure 5: with 7 times fewer parameters",
    "A model too small to learn sum alone learns it after max and median.",
)
def teaches(curves: Setup) -> Verdicts:
    """Ramping from max and med teaches sum at widths 48 and 24, where sum alone fails"""
    for width in WIDTHS:
        ramped, alone = (curve.at((width, LAYERS)) for curve in (_ramped(curves), curves[ALONE]))
        found = mean(ramped.final("sum"), runs := f"{ramped.label} at width {width}")
        found = found.opened(False, any(map(history.cut_short, ramped.done)), f"longer {runs}")
        name = f"width {width}: accuracy after the ramp, above {history.LEARNED}"
        yield judge(name, found, above=history.LEARNED)

        steps = max((run["steps"] for run in ramped.done), default=curves.settings["steps"])
        runs = f"{alone.label} at width {width}, for as many steps as the ramp"
        found = mean(alone.by_seed(partial(_sums_at, step=steps)), runs)
        found = found.opened(False, any(run["steps"] < steps for run in alone.done), runs)
        found = found.doubted(HALF_FLAT) if alone.has_study_test else found
        yield judge(f"width {width}: accuracy of sum alone, below {FAILS}", found, below=FAILS)


def _change(run: Record, task: str) -> float:
    """Of the accuracy on validation equations, from the last score before the ramp to the end."""
    earlier = [point for point in run["history"] if point["step"] <= (run["switched"] or SWITCH)]
    start = (earlier or run["history"][:1])[-1]
    return history.score(run["history"][-1], task) - history.score(start, task)


@claim(
    "C10",
    "section 3.5",
    "That model forgets max and median, but still treats the digits as numbers.",
)
def forgets(curves: Setup) -> Verdicts:
    """After that ramp, max and med start to be forgotten, but the digits stay number-like"""
    curve = _ramped(curves).where(history.learned)
    runs = f"{curve.label} that learn sum"
    for task in "max", "med":
        found = mean(curve.by_seed(partial(_change, task=task)), runs)
        yield judge(f"change in accuracy on {task} since the ramp began, below 0", found, below=0)
    bands = curve.by_seed(lambda run: band_over_control(np.array(run["digit_embeddings"])))
    name = "centred band at the end minus that with the digits relabelled, above 0"
    yield judge(name, mean(bands, runs), above=0)


def show(curves: Setup) -> Shown:
    arms = present(curves)
    shapes = sorted({shape for arm in arms if arm != ALONE for shape in arms[arm].shapes})
    named = present({f"{a}, {progress.name_of(s)}": arms[a].at(s) for s in shapes for a in arms})
    yield from progress.learning(named, len(arms))

    figure, axes = plots.panels(len(named), len(arms), sharey=True)
    rows = []
    for ax, (name, curve) in zip(axes, named.items(), strict=True):
        for measure, tint in zip(DIGIT_MEASURES, plots.SERIES, strict=False):
            plots.over_time(ax, curve.done, partial(history.digits, measure=measure), tint, measure)
        ax.set(title=fill(name, 36), ylabel="measure of the digits' embeddings")
        plots.legend(ax)
        waited = (run for run in curve.done if run["settings"]["switch_on_stop"])
        began = " ".join(str(run["switched"] or "never") for run in waited)
        rows.append([name, *(spread(curve.digits(m).values()) for m in DIGIT_MEASURES), began])
    yield table(["at the end", *DIGIT_MEASURES, "ramp began, if it waited"], rows)
    yield plots.named("digits", figure)


@panel("5", "right", 5.6)
def small_models(part: SubFigure, curves: Setup) -> Notes:
    """Small models that train on max and med, and then ramp to sum, beside sum alone. A triangle
    marks where a seed's ramp began."""
    axes = plots.grid_on(part, len(WIDTHS), sharex=True)
    for ax, width in zip(axes, sorted(WIDTHS, reverse=True), strict=True):
        ramped, alone = (curve.at((width, LAYERS)) for curve in (_ramped(curves), curves[ALONE]))
        for task in "max", "med":
            progress.draw_learning(ax, ramped, task, plots.colour(task), f"ramp, on {task}", 0.5)
        progress.draw_learning(ax, alone, "sum", plots.colour("sum"), ALONE)
        progress.draw_learning(ax, ramped, "sum", plots.colour(ALL3), "ramp, on sum")
        began = [run["switched"] for run in ramped.done if run["switched"]]
        ax.plot(began, [0.02] * len(began), "^", color="black", markersize=4)
        ax.set_title(progress.name_of((width, LAYERS)), fontsize="medium")
        ax.label_outer()
        missing = (name for name, curve in (("the ramp", ramped), (ALONE, alone)) if not curve.done)
        yield from lacking(f"No runs at width {width}", missing)
    # Sum alone may go on for far longer, which is another question's matter.
    if ends := [run["steps"] for run in _ramped(curves).done]:
        axes[0].set_xlim(0, 1.03 * max(ends))
    plots.legend_above(part, axes, 2)


def script_arms(this: Study) -> Arms:
    waits = this.given.schedule == "stop-rule"
    if waits and this.given.switch:
        raise BadInput("--switch goes with --schedule fixed")
    start, ramp = (0, 2_000) if waits else (this.given.switch or SWITCH, 1_000)
    this.name += f"_{this.given.schedule or 'fixed'}"
    this.defaults |= {"stop_rule": False} | (HALF_THE_DATA if waits else {})
    return _arms(min(start, 2), 2, waits) if this.given.quick else _arms(start, ramp, waits)


ARMS = _arms(SWITCH, 1_000, False) | _arms(0, 1_000, True)
_PAPER = plain.paper(["sum"], WIDTHS, 5, steps=25_000, evaluate_every=500)
_OTHERS = plain.grid(["sum"], WIDTHS, 8, evaluate_every=500) + plain.repeats(["sum"], WIDTHS)
QUESTION = Question(
    __doc__,
    ARMS,
    show,
    [teaches, forgets],
    recorded={
        "paper-transfer": [replace(run, **ARMS[WAITING]) for run in _PAPER],
        "transfer": [replace(run, **ARMS[FIXED]) for run in _OTHERS],
    },
    uses="all",
    defaults={"widths": [24, 32, 48, 128], "layers": [2], "evaluate_every": 500},
    flags={
        "--schedule": {"choices": ("fixed", "stop-rule"), "help": "default fixed"},
        "--switch": {"type": positive, "metavar": "STEP", "help": f"default {SWITCH}"},
    },
    script_arms=script_arms,
    panels=[small_models],
)
