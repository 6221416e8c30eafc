"""Of all 15 tasks, does sum alone need most parameters, and every mixture with sum fewer?

A model that only guesses its sums still does well on a mixture, so each mixture with sum is also
fitted on sums alone. The study's figure 2. The full grid has 360 runs under laptop.
"""

from collections.abc import Sequence

from matplotlib.figure import Figure

from experiments.lab.analysis import ALL3, Setup, Verdicts, before, claim, present
from experiments.lab.figures import plots, sizes
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, Shown, each_of
from kc.measure import TASKS

MIXTURES = [task for task in TASKS if task.endswith(",sum")]


@claim("C4", "sections 3.2 and 3.3, figure 2")
def sum_is_last(curves: Setup) -> Verdicts:
    """Of all 15 tasks, sum alone needs most parameters; every mixture with sum needs fewer"""
    others = curves | {f"{task}, on sums,": curves[task].on("sum") for task in MIXTURES}
    return (before(f"{n} before sum", c, curves["sum"]) for n, c in others.items() if n != "sum")


def show(curves: Setup) -> Shown:
    own = {(task, "its own test set"): curve for task, curve in curves.items()}
    yield from sizes.compared(own | {(t, "sums alone"): curves[t].on("sum") for t in MIXTURES})
    yield plots.named("loss", sizes.accuracy_and_loss(present(curves)))


def headline(setups: Sequence[Setup]) -> Figure | None:
    """Max, med and sum alone, and sum as part of all3, side by side for each baseline."""
    groups = {}
    for curves in setups:
        lines = {f"{task} alone": curves[task] for task in plain.THREE}
        if lines := present(lines | {"sum, taught with max and med": curves[ALL3].on("sum")}):
            groups[f"Protocol {curves.name}: {curves.kind}"] = lines
    return sizes.accuracy_panels(groups, size=(5.2, 4), one_legend=True) if groups else None


QUESTION = Question(__doc__, each_of(TASKS), show, [sum_is_last], headline=headline)
