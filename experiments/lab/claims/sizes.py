"""The claims that hold one transition against another."""

import math

import numpy as np

from experiments.lab.curves import Curve
from experiments.lab.history import LEARNED
from experiments.lab.results import Setup
from experiments.lab.transitions import FEWEST_SIZES
from experiments.lab.verdicts import Part, before, judge, mean, ratio
from kc.measure import TASKS
from minigpt.backend import Array

ALL3, THREE = "max,med,sum", ("max", "med", "sum")
LOSSES = {
    "validation_loss": "every token",
    "validation_loss_generated": "the generated part",
    "validation_loss_answer": "the answer",
}
FAR_MORE, GIANT = 3, 10_000_000
# Each wholly random task, and the real one that it is held against.
RANDOM = {
    "max-random,med-random,sum-random": ALL3,
    "max-random,med-random,sum-uniform": ALL3,
    "sum-random": "sum",
    "sum-uniform": "sum",
}


def jump(scores: Array) -> float:
    """The largest gain between neighbouring sizes, as a share of the whole range."""
    found = scores[~np.isnan(scores)]
    return float(np.diff(found).max() / np.ptp(found)) if np.ptp(found) else 0.0


def _leads(curve: Curve, loss: str) -> dict[int, float]:
    """For each seed, accuracy's jump minus the loss's."""
    columns = zip(curve.seeds, curve.accuracy.T, curve.values(lambda r: r[loss]).T, strict=True)
    return {
        seed: jump(accuracy) - jump(-losses)
        for seed, accuracy, losses in columns
        if np.isfinite(accuracy).sum() >= FEWEST_SIZES
    }


def jumps(setup: Setup) -> list[Part]:
    curves = [curve for curve in map(setup.curve, THREE) if curve.crosses]
    tasks = " and ".join(curve.task for curve in curves) or "max, med or sum"
    parts = []
    for loss, on in LOSSES.items():
        leads = [_leads(curve, loss) for curve in curves]
        seeds = set.intersection(*map(set, leads)) if leads else set()
        by_seed = {seed: float(np.mean([each[seed] for each in leads])) for seed in seeds}
        name = f"{tasks}: accuracy's jump minus that of the loss on {on}, above 0"
        parts.append(judge(name, mean(by_seed, f"{tasks} across the transition"), above=0))
    return parts


def order(setup: Setup) -> list[Part]:
    pairs = ("max", "med"), ("med", "sum")
    return [before(f"{a} before {b}", setup.curve(a), setup.curve(b)) for a, b in pairs]


def sum_is_last(setup: Setup) -> list[Part]:
    others = {task: setup.curve(task) for task in TASKS if task != "sum"}
    others |= {f"{t}, on sums,": c.on("sum") for t, c in others.items() if t.endswith(",sum")}
    return [before(f"{name} before sum", c, setup.curve("sum")) for name, c in others.items()]


def without_steps(setup: Setup) -> list[Part]:
    parts = [
        judge(
            f"{task}: transition without steps over that with them, above {FAR_MORE}",
            ratio(setup.curve(task, no_steps=True), setup.curve(task)),
            above=math.log(FAR_MORE),
        )
        for task in (*THREE, ALL3)
    ]
    curve = setup.curve(ALL3, no_steps=True)
    giants = curve.by_seed(lambda r: r["accuracy"], lambda r: r["parameters"] > GIANT)
    found = mean(giants, f"{curve.label} at over {GIANT:,} parameters")
    name = f"all3 without steps, at over {GIANT:,} parameters: accuracy below {LEARNED}"
    return [*parts, judge(name, found, below=LEARNED)]


def random_tasks(setup: Setup) -> list[Part]:
    return [
        before(f"{real} before {task}", setup.curve(real), setup.curve(task))
        for task, real in RANDOM.items()
    ]
