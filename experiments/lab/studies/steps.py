"""How many more parameters does a model need without a chain of thought?

Its equations then show no reasoning steps. The study's figure 7. The full grid has 192 runs under
laptop, half of them shared with mixtures.py.
"""

from collections.abc import Sequence
from typing import Any

from experiments.lab.analysis import ALL3, Setup, Verdicts, before, claim, history, judge, mean
from experiments.lab.figures import sizes
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question

TASKS, GIANT = (*plain.THREE, ALL3), 10_000_000
KINDS: dict[str, dict[str, Any]] = {"with steps": {}, "without": {"no_steps": True}}
ARMS = {(task, kind): {"ops": task} | own for task in TASKS for kind, own in KINDS.items()}


def savings(curves: Setup, tasks: Sequence[str] = ("max", "med")) -> Verdicts:
    for task in tasks:
        yield before(f"{task} with steps before without", *(curves[task, kind] for kind in KINDS))


@claim(
    "C12",
    "section 2.2, figure 7",
    "Without written reasoning steps, even models of 10 million parameters fail.",
)
def harder(curves: Setup) -> Verdicts:
    """Without reasoning steps, sums are harder, and models of over 10 million still fail"""
    yield from savings(curves, ["sum", ALL3])
    giants = curves[ALL3, "without"].where(lambda run: run["parameters"] > GIANT)
    found = mean(giants.final(ALL3), f"{giants.label} at over {GIANT:,} parameters")
    name = f"all3 without steps, at over {GIANT:,} parameters: accuracy below {history.LEARNED}"
    yield judge(name, found, below=history.LEARNED)


RUNS = plain.grid(["max", "med"], [4, 6, 8, 12], no_steps=True)
RUNS += plain.grid(["sum", ALL3], [8, 16, 32], no_steps=True)
QUESTION = Question(__doc__, ARMS, sizes.compared, [harder], savings, {"steps": RUNS})
