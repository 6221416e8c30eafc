"""Of all 15 tasks, does sum alone need most parameters, and every mixture with sum fewer?

A model that only guesses its sums still does well on a mixture, so each mixture with sum is also
fitted on sums alone. The study's figures 1 and 2. The full grid has 360 runs under laptop.
"""

from collections.abc import Sequence

from matplotlib.figure import Figure, SubFigure

from experiments.lab.analysis import ALL3, Curve, Setup, Verdicts, before, claim, present
from experiments.lab.figures import emergence, plots, sizes
from experiments.lab.figures.redrawn import Notes, panel, without_transition
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, Shown, each_of
from kc.measure import TASKS

MIXTURES = [task for task in TASKS if task.endswith(",sum")]


@claim(
    "C4",
    "sections 3.2 and 3.3, figure 2",
    "Sum needs more parameters alone than when it is taught with other operations.",
)
def sum_is_last(curves: Setup) -> Verdicts:
    """Of all 15 tasks, sum alone needs most parameters; every mixture with sum needs fewer"""
    others = curves | {f"{task}, on sums,": curves[task].on("sum") for task in MIXTURES}
    return (before(f"{n} before sum", c, curves["sum"]) for n, c in others.items() if n != "sum")


def show(curves: Setup) -> Shown:
    own = {(task, "its own test set"): curve for task, curve in curves.items()}
    yield from sizes.compared(own | {(t, "sums alone"): curves[t].on("sum") for t in MIXTURES})
    yield plots.named("loss", sizes.accuracy_and_loss(present(curves)))


def _main_tasks(curves: Setup) -> dict[str, Curve]:
    """Max, med and sum alone, and sum as part of all3."""
    alone = {f"{task} alone": curves[task] for task in plain.THREE}
    return alone | {"sum, taught with max and med": curves[ALL3].on("sum")}


def headline(setups: Sequence[Setup]) -> Figure | None:
    """The main tasks, side by side for each baseline."""
    groups = {
        f"Protocol {s.name}: {s.kind}": found for s in setups if (found := present(_main_tasks(s)))
    }
    return sizes.accuracy_panels(groups, size=(5.2, 4), one_legend=True) if groups else None


def _main_key(part: SubFigure, lines: dict[str, Curve]) -> Notes:
    tasks = [emergence.mark(n, color=plots.colour(c.task), linestyle="-") for n, c in lines.items()]
    emergence.key(part, tasks + emergence.marks(lines))
    return without_transition(lines)


@panel("1", "left")
def main_tasks(part: SubFigure, curves: Setup) -> Notes:
    """Accuracy against model size, with all layer counts pooled. A filled mark is the mean over
    seeds on the study's kind of test set, with a bar from the worst seed to the best. A hollow mark
    is the mean on our stricter test set, whose equations never occur in training. A star is the
    transition, the midpoint of the fitted sigmoid, with its 95% interval."""
    emergence.accuracy(plots.grid_on(part)[0], _main_tasks(curves))
    return _main_key(part, _main_tasks(curves))


@panel("1-layers", height=6)
def main_tasks_by_layers(part: SubFigure, curves: Setup) -> Notes:
    """The left panel of figure 1, with each layer count drawn and fitted apart. A fit takes three
    sizes."""
    yield from emergence.by_layers(part, _main_tasks(curves))
    yield from _main_key(part, _main_tasks(curves))


@panel("2", "left", 4.4)
def every_task(part: SubFigure, curves: Setup) -> Notes:
    """Accuracy against model size for all 15 tasks, with layer counts pooled. Lines are solid for
    one operation, dashed for two, dotted for three and dash-dotted for four. Small marks are means
    over seeds, shaped by layer count as in figure 1. Stars are transitions, and the ticks at the
    left edge show guessing."""
    emergence.accuracy(plots.grid_on(part)[0], curves, crowded=True)
    emergence.task_key(part)
    return without_transition(curves)


@panel("2-layers", height=6.2)
def every_task_by_layers(part: SubFigure, curves: Setup) -> Notes:
    """The left panel of figure 2, with each layer count drawn and fitted apart."""
    yield from emergence.by_layers(part, curves, crowded=True)
    emergence.task_key(part)
    yield from without_transition(curves)


PANELS = [main_tasks, main_tasks_by_layers, every_task, every_task_by_layers]
QUESTION = Question(__doc__, each_of(TASKS), show, [sum_is_last], headline=headline, panels=PANELS)
