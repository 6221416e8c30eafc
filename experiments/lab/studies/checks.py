"""Does the order of the transitions, max < med < sum, survive other assumptions?

Each check changes one: the depth, the learning rate, or which of two middle digits is the median.
"""

from dataclasses import replace
from itertools import pairwise, product
from typing import Any

from experiments.lab.analysis import Setup, Verdicts, before
from experiments.lab.figures import sizes
from experiments.lab.studies import learning_rate, plain
from experiments.lab.studies.question import Arms, Question

CHECKS: Arms = {
    "depth 3": {"depth": 3, **plain.LONG},
    "a third of the learning rate": learning_rate.SLOWER,
    "the lower median": {"median": "lower"},
}
ARMS: dict[Any, dict[str, Any]] = {
    (check, task): {"ops": task} | CHECKS[check] for check in CHECKS for task in plain.THREE
}
ARMS |= {("the lower median", task): {"ops": task} for task in ("max", "sum")}  # which have none


def order(curves: Setup) -> Verdicts:
    for check, (a, b) in product(CHECKS, pairwise(plain.THREE)):
        yield before(f"with {check}, {a} before {b}", curves[check, a], curves[check, b])


RUNS = [
    replace(run, **arm)
    for (_, task), arm in ARMS.items()
    for run in plain.grid([task], [8, 16, 32] if task == "sum" else [4, 6, 8, 12])
]
RECORDED = learning_rate.RECORDED | {"checks": RUNS}
QUESTION = Question(__doc__, ARMS, sizes.compared, beyond=order, recorded=RECORDED)
