"""Does accuracy jump with size while loss falls smoothly, and do max, med and sum come in order?

The study's figures 1 and 13. The full grid has 96 runs under laptop.
"""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from statistics import fmean

import numpy as np

from experiments.lab.analysis import Setup, Verdicts, before, claim, judge, mean, present
from experiments.lab.analysis.transitions import FEWEST_SIZES
from experiments.lab.figures import sizes
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, Shown, each_of
from minigpt.backend import Array

LOSSES = {"validation_loss": "every token", "validation_loss_generated": "the generated part"}
ANSWER = {"validation_loss_answer": "the answer"}


def jump(scores: Array) -> float:
    """The largest gain between neighbouring sizes, as a share of the whole range."""
    found = scores[~np.isnan(scores)]
    return float(np.diff(found).max() / np.ptp(found)) if np.ptp(found) else 0.0


def _leads(curves: Setup, losses: Mapping[str, str]) -> Verdicts:
    crossing = [curves[task] for task in plain.THREE if curves[task].crosses]
    tasks = ", ".join(curve.task for curve in crossing) or "max, med or sum"
    for loss, on in losses.items():
        leads: dict[int, list[float]] = {}
        for curve in crossing:
            values = curve.at_stop(loss)
            for at, seed in enumerate(curve.seeds):
                if np.isfinite(values[:, at]).sum() >= FEWEST_SIZES:
                    lead = jump(curve.accuracy[:, at]) - jump(-values[:, at])
                    leads.setdefault(seed, []).append(lead)
        by_seed = {seed: fmean(each) for seed, each in leads.items() if len(each) == len(crossing)}
        name = f"{tasks}: accuracy's jump minus that of the loss on {on}, above 0"
        yield judge(name, mean(by_seed, f"{tasks} across the transition"), above=0)


@claim(
    "C1",
    "section 3, figures 1 and 13",
    "As models grow, accuracy jumps while the loss falls smoothly.",
)
def jumps(curves: Setup) -> Verdicts:
    """Accuracy jumps with size while loss falls smoothly"""
    return _leads(curves, LOSSES)


@claim(
    "C2",
    "section 3, figure 1",
    "Max is learned by smaller models than median, and median than sum.",
)
def order(curves: Setup) -> Verdicts:
    """Transitions are ordered max < med < sum"""
    return (before(f"{a} before {b}", curves[a], curves[b]) for a, b in pairwise(plain.THREE))


def show(curves: Setup) -> Shown:
    yield sizes.transition_table(present(curves))
    yield sizes.accuracy_and_loss(present(curves), LOSSES | ANSWER)


ARMS = each_of(["max", "min", "med", "sum"])
QUESTION = Question(__doc__, ARMS, show, [jumps, order], partial(_leads, losses=ANSWER))
