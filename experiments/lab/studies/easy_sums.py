"""Which changes to its training data let a small model learn sum?

Beyond the study. Each arm is scored on the usual uniform test set of sums, and tests what a pilot
of one to three seeds suggested. The full grid has 42 runs under laptop.
"""

from typing import Any, NamedTuple

from experiments.lab.analysis import Setup, Verdicts, judge, mean, present
from experiments.lab.figures import progress
from experiments.lab.studies import plain
from experiments.lab.studies.question import OWN_TABLES, Question, Shown, crossed

HALF = 0.5  # of the equations written without fault


def _replaced_by(digit: int) -> dict[str, Any]:
    """With probability 0.3, so that it is 37% of the digits."""
    return {"digit_weights": tuple(37.0 if each == digit else 7.0 for each in range(10))}


ARMS: dict[str, dict[str, Any]] = {
    "sum alone": {"ops": "sum"},
    "more zeros": {"ops": "sum"} | _replaced_by(0),
    "more sevens": {"ops": "sum"} | _replaced_by(7),
    "with prod": {"ops": "sum,prod"},
    "with nadd": {"ops": "sum,nadd"},
    "with first and last": {"ops": "sum,first,last"},
    "a Latin square alone": {"ops": "sum-latin", "table_seed": OWN_TABLES},
}


class Pilot(NamedTuple):
    arm: str
    width: int
    learns: bool


PILOTS = [
    Pilot("sum alone", 24, False),
    Pilot("more zeros", 24, True),
    Pilot("more zeros", 16, True),
    Pilot("more sevens", 24, False),
    Pilot("with prod", 24, True),
    Pilot("with nadd", 24, False),
    Pilot("with first and last", 24, False),
    Pilot("a Latin square alone", 48, False),
]


def as_piloted(curves: Setup) -> Verdicts:
    for arm, width, learns in PILOTS:
        curve, sums = curves[arm].at((width, 2)), ARMS[arm]["ops"].split(",")[0]
        found = mean(curve.final(sums, "exact"), f"{curve.label} at width {width}")
        name = f"{arm}, width {width}: exact on {sums}, {'above' if learns else 'below'} {HALF}"
        yield judge(name, found, above=HALF) if learns else judge(name, found, below=HALF)


def show(curves: Setup) -> Shown:
    if curves.flags:
        shown = {(arm, shape): c.at(shape) for arm, c in curves.items() for shape in c.shapes}
    else:
        shown = {(arm, (width, 2)): curves[arm].at((width, 2)) for arm, width, _ in PILOTS}
    named = {f"{arm}, {progress.name_of(shape)}": curve for (arm, shape), curve in shown.items()}
    return progress.learning(present(named))


RUNS = [run for p in PILOTS for run in crossed({p: ARMS[p.arm]}, plain.grid(["sum"], [p.width], 5))]
QUESTION = Question(
    __doc__,
    {name: arm | {"modulus": None} for name, arm in ARMS.items()},
    show,
    beyond=as_piloted,
    recorded={"easy-sums": RUNS},
    uses="all",
    baselines={"laptop": {"protocol": "laptop"}},
    defaults={"widths": [16, 24], "layers": [2]},
)
