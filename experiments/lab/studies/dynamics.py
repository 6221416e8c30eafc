"""In what order, and how soon, is each operation learned, alone and in all3?

The study's figure 5. The full grid has 36 runs at width 128 under laptop, each scored every 100
training steps. Add --keep-every 100 to keep the models too.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import itemgetter

from matplotlib.figure import SubFigure

from experiments.lab.analysis import ALL3, Setup, Verdicts, claim, history, verdicts
from experiments.lab.analysis.curves import Curve, present, shared_shapes
from experiments.lab.analysis.verdicts import Estimate, difference, judge, mean
from experiments.lab.figures import plots, progress
from experiments.lab.figures.redrawn import Notes, lacking, panel
from experiments.lab.records import Record
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, Shown, each_of

WIDTH, STARTS, MUCH_LATER = 128, 0.25, 2
SOON = 4_500 * 128 * 128 / 1e6  # the study's "about 3,000" steps and half as many again
# Millions of tokens by seed; and whether a run ended first, and so counts too early.
Tokens = tuple[dict[int, float], bool]


def _tokens(curve: Curve, task: str, level: float, scale: Callable[[float], float]) -> Tokens:
    def tokens(run: Record) -> float:
        return scale((history.first_at(run, task, level) or run)["tokens"] / 1e6)

    return curve.by_seed(tokens), not all(history.first_at(run, task, level) for run in curve.done)


def _gap(later: Tokens, earlier: Tokens, runs: str) -> Estimate:
    found = difference(later[0], earlier[0], runs)
    return found.opened(earlier[1], later[1], f"more steps of {runs}")


def _shape(curves: Setup) -> tuple[int, int]:
    """The study's width. For robustness only, the widest up to it at which all3 is learned."""
    joint = curves[ALL3].where(lambda run: curves.counts or history.learned(run))
    shapes = shared_shapes([joint, curves["sum"]], verdicts.FEWEST_SEEDS)
    return max((s for s in shapes if WIDTH * curves.counts <= s[0] <= WIDTH), default=(WIDTH, 3))


@claim(
    "C8",
    "section 3.5, figure 5, at width 128",
    "A large model learns sum much sooner in a mix than alone.",
)
def sequence(curves: Setup) -> Verdicts:
    """All3 learns max, med, then sum within about 3,000 steps; sum alone starts much later"""
    shape = _shape(curves)
    joint, alone = curves[ALL3].at(shape), curves["sum"].at(shape)
    at, runs = f"all3 at width {shape[0]}", f"{joint.label} at width {shape[0]}"
    tokens = {task: _tokens(joint, task, history.LEARNED, float) for task in plain.THREE}
    for a, b in pairwise(plain.THREE):
        found = _gap(tokens[b], tokens[a], runs)
        yield judge(f"{at}: million tokens from {a} to {b}, above 0", found, above=0)
    found = mean(tokens["sum"][0], runs).opened(False, tokens["sum"][1], f"more steps of {runs}")
    yield judge(f"{at}: million tokens to learn sum, below {SOON:.0f}", found, below=SOON)
    late, early = (_tokens(curve, "sum", STARTS, math.log) for curve in (alone, joint))
    found = replace(_gap(late, early, f"{runs}, and of sum alone"), logarithm=True)
    name = f"tokens to reach {STARTS:.0%} on sums, sum alone over {at}, above {MUCH_LATER}"
    yield judge(name, found, above=math.log(MUCH_LATER))


def show(curves: Setup) -> Shown:
    shapes = list(curves[ALL3].shapes) if curves.flags else [_shape(curves)]
    named = {f"{t}, {progress.name_of(s)}": c.at(s) for s in shapes for t, c in curves.items()}
    if not present(named):
        return
    yield from progress.learning(named)
    figure, axes = plots.panels(len(shapes), columns=3, size=(5.5, 3.5), sharey=True)
    for ax, shape in zip(axes, shapes, strict=True):
        for task, curve in curves.items():
            loss = itemgetter("validation_loss")
            plots.over_time(ax, curve.at(shape).done, loss, plots.colour(task), task)
        ax.set(title=progress.name_of(shape), ylabel="validation loss")
        plots.legend(ax)
    yield plots.named("loss", figure)


@panel("5", "left", 5.6)
def wide_models(part: SubFigure, curves: Setup) -> Notes:
    """Loss and accuracy while wide models train, with a line for each seed. All3 is tested on each
    of its operations, and the loss is on what the model writes. A hollow dot is the last score on
    our stricter test set, and the dotted line is guessing on sums."""
    loss, accuracy = plots.grid_on(part, 2, sharex=True)
    shape = _shape(curves)
    joint, alone = (curves[task].at(shape) for task in (ALL3, "sum"))
    lines = [(joint, t, ALL3 if t == "sum" else t, f"all3, on {t}") for t in plain.THREE]
    for curve, task, like, name in [*lines, (alone, "sum", "sum", "sum alone")]:
        written = partial(history.score, task=task, measure="study_loss", strict=True)
        plots.over_time(loss, curve.done, written, plots.colour(like), name, 1)
        progress.draw_learning(accuracy, curve, task, plots.colour(like), name)
    loss.set(ylim=(0, None), xlabel="", ylabel="test loss")
    loss.set_title(progress.name_of(shape), fontsize="medium")
    plots.legend_above(part, [loss], 2)
    missing = (name for name, curve in (("all3", joint), ("sum", alone)) if not curve.done)
    return lacking(f"No runs at {progress.name_of(shape)}", missing)


ARMS = each_of([*plain.THREE, ALL3])
DEFAULTS = {"widths": [WIDTH], "layers": [1, 2, 3], "evaluate_every": 100}
QUESTION = Question(
    __doc__, ARMS, show, [sequence], uses="all", defaults=DEFAULTS, panels=[wide_models]
)
