"""What forms during sum's plateau, and what does a parent that learned max and med hand on?

Beyond the study. A model is kept every 500 training steps, and each is measured on sums. The full
grid has 6 runs under repeats, at width 32 and with half its steps.
"""

from typing import Any

from matplotlib.figure import Figure

from experiments.lab.analysis import Setup, Verdicts, difference, judge, mean
from experiments.lab.figures import plots, table
from experiments.lab.probes.mechanism_measures import Point
from experiments.lab.studies import mechanisms, plain
from experiments.lab.studies.question import Arms, Question, Shown, crossed
from experiments.lab.studies.script import Study
from experiments.lab.studies.transfer import ALONE, FIXED, SWITCH
from experiments.lab.studies.transfer import ARMS as TRANSFER

BASELINE: dict[str, Any] = {"protocol": "repeats", "steps": 12_000, "keep_every": 500}
ARMS = {arm: TRANSFER[arm] for arm in (ALONE, FIXED)}
LEAVES, JUST_BEFORE = 0.25, 1_000  # the accuracy that ends the plateau, and steps before that
MEASURES = {"on_operands": "attention on the operands", "first_frequency": "frequency 1's share"}
Traces = dict[int, list[Point]]  # by seed


def _traces(curves: Setup, arm: str) -> Traces:
    models = mechanisms.measured(curves, curves[arm])
    return {seed: model.forming for (_, seed), model in models.items() if model.forming}


def _at(points: list[Point], step: int) -> Point:
    return min(points, key=lambda point: abs(point.step - step))


def _leaving(traces: Traces) -> dict[int, tuple[Point, Point]]:
    """Of the seeds that leave the plateau: a model from just before, and the first after."""
    after = {seed: [p for p in points if p.accuracy > LEAVES] for seed, points in traces.items()}
    return {s: (_at(traces[s], x[0].step - JUST_BEFORE), x[0]) for s, x in after.items() if x}


def tests(curves: Setup) -> Verdicts:
    traces, runs = {arm: _traces(curves, arm) for arm in ARMS}, curves[ALONE].label
    for field, name in MEASURES.items():
        parent, alone = (
            {seed: getattr(_at(points, SWITCH), field) for seed, points in traces[arm].items()}
            for arm in (FIXED, ALONE)
        )
        part = f"{name} at step {SWITCH:,}, the parent minus sum alone, above 0"
        yield judge(part, difference(parent, alone, runs), above=0)
        rises = {
            seed: getattr(after, field) - getattr(before, field)
            for seed, (before, after) in _leaving(traces[ALONE]).items()
        }
        part = f"{name} as sum alone leaves guessing, its rise in {JUST_BEFORE:,} steps, above 0"
        yield judge(part, mean(rises, runs), above=0)


def show(curves: Setup) -> Shown:
    if not curves.flags:
        yield from mechanisms.unmeasured(curves.values())
    traces = {arm: found for arm in ARMS if (found := _traces(curves, arm))}
    if not traces:
        return
    rows = []
    for arm, own in traces.items():
        leaving = _leaving(own)
        for seed, points in own.items():
            shown = {points[0], _at(points, SWITCH), *leaving.get(seed, ()), points[-1]}
            rows += [[f"{arm}, seed {seed}", *point] for point in sorted(shown)]
    yield table(["on sums", "step", "accuracy", "kept", "dropped", *MEASURES.values()], rows)
    yield _figure(traces)


def _figure(traces: dict[str, Traces]) -> Figure:
    figure, axes = plots.panels(2 * len(traces), len(traces), (4.6, 2.2), sharex=True, sharey="row")
    rows = (
        {
            "accuracy": "whole model",
            "kept": "only its final frequencies",
            "dropped": "all but those",
        },
        MEASURES,
    )
    for column, (arm, own) in enumerate(traces.items()):
        tints = iter(plots.SERIES)
        for ax, lines in zip(axes[column :: len(traces)], rows, strict=True):
            for (field, label), tint in zip(lines.items(), tints, strict=False):
                for points in own.values():
                    values = [getattr(point, field) for point in points]
                    ax.plot([p.step for p in points], values, c=tint, lw=1.1, label=label)
            plots.steps_across(ax, "training step (a line for each seed)")
            ax.set_ylabel("sums right" if lines is rows[0] else "share")
            ax.label_outer()
        axes[column].set_title(arm, fontsize="medium")
    axes[0].set_ylim(0, 1.03)
    axes[-1].set_ylim(bottom=0)
    plots.legend_above(figure, axes, 3)
    return figure


def script_arms(this: Study) -> Arms:
    if not this.given.quick:
        return ARMS
    this.defaults |= {"keep_every": 4}
    return ARMS | {FIXED: ARMS[FIXED] | {"curriculum": "2:max,med 4:sum"}}


QUESTION = Question(
    __doc__,
    ARMS,
    show,
    beyond=tests,
    recorded={"forming": crossed(ARMS, plain.grid(["sum"], [32], **BASELINE))},
    uses="one shape",
    baselines={"repeats": BASELINE},
    defaults={"widths": [32], "layers": [2], **BASELINE},
    script_arms=script_arms,
)
