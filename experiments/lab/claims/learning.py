"""The claims about the course of training: what is learned when, and what is forgotten."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from experiments.lab.claims.sizes import ALL3
from experiments.lab.curves import Curve, Shape, shared_shapes
from experiments.lab.history import LEARNED, first_step
from experiments.lab.results import Setup
from experiments.lab.summary import Record
from experiments.lab.verdicts import FEWEST_SEEDS, BySeed, Estimate, Part, difference, judge, mean

LAYERS, WIDTH = 2, 128  # the study's
SOON, STARTS, MUCH_LATER = 4_500, 0.25, 2
RAMP, FIXED = 1_000, "3000:max,med 4000:sum"
TRANSFER_WIDTHS, FAILS, STAYS = (24, 48), 0.5, 0.8


class Steps(NamedTuple):
    """A run that ends before it gets there counts at its last step, which is too early."""

    by_seed: BySeed
    cut_short: bool


def _steps(curve: Curve, task: str, level: float, scale: Callable[[int], float] = float) -> Steps:
    by_seed = curve.by_seed(lambda run: scale(first_step(run, task, level) or run["steps"]))
    return Steps(by_seed, any(first_step(run, task, level) is None for run in curve.done))


def _gap(later: Steps, earlier: Steps, runs: str) -> Estimate:
    found = difference(later.by_seed, earlier.by_seed, runs)
    return found.opened(earlier.cut_short, later.cut_short, f"more steps of {runs}")


def dynamics_shape(setup: Setup) -> Shape:
    """The study's, or else the widest below it at which all3 and sum both have enough seeds."""
    shapes = shared_shapes([setup.curve(ALL3), setup.curve("sum")], FEWEST_SEEDS)
    fitting = [(width, layers) for width, layers in shapes if width <= WIDTH and layers == LAYERS]
    return max(fitting, default=(WIDTH, LAYERS))


def dynamics(setup: Setup) -> list[Part]:
    shape = dynamics_shape(setup)
    joint, alone = setup.curve(ALL3).at(shape), setup.curve("sum").at(shape)
    at, runs = f"all3 at width {shape[0]}", f"{joint.label} at width {shape[0]}"
    max_, med, sum_ = (_steps(joint, task, LEARNED) for task in ("max", "med", "sum"))
    soon = mean(sum_.by_seed, runs).opened(False, sum_.cut_short, f"more steps of {runs}")
    late, early = (_steps(curve, "sum", STARTS, math.log) for curve in (alone, joint))
    later = replace(_gap(late, early, f"{runs}, and of sum alone"), logarithm=True)
    return [
        judge(f"{at}: steps from max to med, above 0", _gap(med, max_, runs), above=0),
        judge(f"{at}: steps from med to sum, above 0", _gap(sum_, med, runs), above=0),
        judge(f"{at}: step at which sum is learned, below {SOON:,}", soon, below=SOON),
        judge(
            f"first step at {STARTS:.0%} on sums, sum alone over {at}, above {MUCH_LATER}",
            later,
            above=math.log(MUCH_LATER),
        ),
    ]


def ramped(setup: Setup) -> Curve:
    """From max,med to sum under the fixed schedule. Of several switch steps, the commonest."""

    def fixed(curve: Curve) -> bool:
        steps, tasks = zip(*curve.planned[0].plan.points, strict=True)
        return tasks == ("max,med", "sum") and steps[1] - steps[0] == RAMP

    found = filter(fixed, setup.varied(["curriculum"], "sum").values())
    return max(found, key=lambda c: len(c.done), default=setup.curve("sum", curriculum=FIXED))


def transfer(setup: Setup) -> list[Part]:
    def accuracy(curve: Curve, width: int) -> Estimate:
        by_seed = curve.at((width, LAYERS)).by_seed(lambda run: run["accuracy"])
        return mean(by_seed, f"{curve.label} at width {width}")

    parts = []
    for width in TRANSFER_WIDTHS:
        after, alone = accuracy(ramped(setup), width), accuracy(setup.curve("sum"), width)
        parts += [
            judge(f"width {width}: accuracy after the ramp, above {LEARNED}", after, above=LEARNED),
            judge(f"width {width}: accuracy of sum alone, below {FAILS}", alone, below=FAILS),
        ]
    return parts


def forgetting(setup: Setup) -> list[Part]:
    curve = ramped(setup)

    def among_learned(measure: Callable[[Record], float]) -> Estimate:
        by_seed = curve.by_seed(measure, lambda run: run["accuracy"] >= LEARNED)
        return mean(by_seed, f"{curve.label} that learn sum")

    def kept(task: str) -> Part:
        def share(run: Record) -> float:
            scores = run["by_task"][task]
            return float((scores["accuracy"] - scores["baseline"]) / (1 - scores["baseline"]))

        name = f"accuracy on {task}, as a share of the way from guessing to 1, below 0.5"
        return judge(name, among_learned(share), below=0.5)

    order = among_learned(lambda run: run["history"][-1]["digits"]["order"])
    return [kept("max"), kept("med"), judge(f"order at the end, above {STAYS}", order, above=STAYS)]
