"""Does a model compute an operation of three digits, or only remember it?

A share of the 220 triples of digits is kept, in every order, out of every step of every training
equation. A model that only remembers fails on just those. The full grid has 12 runs at width 32
under repeats, where sum alone can be learned.
"""

from typing import Any

from experiments.lab.analysis import ALL3, Curve, Setup, Verdicts, difference, judge, present
from experiments.lab.figures import plots, spread, table
from experiments.lab.studies import plain
from experiments.lab.studies.question import Arms, Question, Shown, each_of
from experiments.lab.studies.script import Study
from listops.errors import BadInput

ARMS = each_of([*plain.THREE, ALL3])
BASELINE: dict[str, Any] = {"protocol": "repeats", "held_triples": 0.2}
KINDS = ("flat other", "flat held", "nested other", "nested held")


def _tested(curves: Setup) -> dict[str, Curve]:
    tasks = present(curves)
    return {
        f"{op}, trained on {task}": tasks[task].on(op) for task in tasks for op in task.split(",")
    }


def _exact(curve: Curve, kind: str) -> dict[int, float]:
    found = {run["settings"]["seed"]: run["held_triples"][curve.tested_on] for run in curve.done}
    return {seed: scores[kind]["exact"] for seed, scores in found.items() if kind in scores}


def losses(curves: Setup) -> Verdicts:
    for name, curve in _tested(curves).items():
        found = difference(_exact(curve, "flat other"), _exact(curve, "flat held"), curve.label)
        yield judge(f"{name}: exact on flat triples, seen minus unseen, above 0", found, above=0)


def show(curves: Setup) -> Shown:
    tested = _tested(curves)
    figure, axes = plots.panels(len(tested), columns=4, size=(4.4, 3.3), sharey=True)
    rows = []
    for ax, (title, curve) in zip(axes, tested.items(), strict=True):
        exact = {kind: _exact(curve, kind).values() for kind in KINDS}
        for pair in KINDS[:2], KINDS[2:]:
            plots.over_seeds(ax, {kind: exact[kind] for kind in pair}, plots.colour(curve.task))
        ax.axhline(curve.baseline, color="0.4", linestyle=":")
        ax.set(title=title, ylim=(0, 1.03), xlabel="triples", ylabel="exact (dotted: guessing)")
        rows.append([title, *map(spread, exact.values()), curve.missing])
    yield table(["exact", *KINDS, "missing"], rows)
    yield figure


def script_arms(this: Study) -> Arms:
    if not this.base["held_triples"] >= 0.005:
        raise BadInput("--held-triples must be at least 0.005, which is one triple")
    return ARMS


QUESTION = Question(
    __doc__,
    ARMS,
    show,
    beyond=losses,
    recorded={"triples": plain.grid(["sum", ALL3], [24], 5, **BASELINE)},
    uses="one shape",
    baselines={"repeats": BASELINE},
    defaults={"widths": [32], "layers": [2], **BASELINE},
    script_arms=script_arms,
)
