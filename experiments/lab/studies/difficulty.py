"""What predicts a task's transition: its KC, or how much one operand says about the result?

Beyond the study. Both are fitted to 19 recorded tasks, and must then predict 13 cells with other
tables and digit weights. docs/difficulty.md has the rules. The script searches each cell's widths
for its transition, under laptop.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from statistics import fmean
from typing import Any

import kc
from experiments.lab.analysis import Setup, Verdicts, fitted, forecasts, judge
from experiments.lab.analysis.leak import leak
from experiments.lab.analysis.transitions import Transition
from experiments.lab.analysis.verdicts import CONTRADICTED, FEWEST_SEEDS, SUPPORTED
from experiments.lab.figures import plots, sizes, table
from experiments.lab.studies import random_tasks
from experiments.lab.studies.question import OWN_TABLES, Arms, Question, Shown, each_of, searched
from experiments.lab.training.settings import under
from kc.measure import TASKS

WIDTHS = [4, 6, 8, 12, 16, 24, 32, 48, 64]


def _table(entry: Callable[[int, int], int]) -> dict[str, Any]:
    rows = ("".join(str(entry(a, b)) for b in range(10)) for a in range(10))
    return {"ops": "table", "table_rows": " ".join(rows)}


def _pentagon(a: int, b: int) -> int:
    """Its symmetries: 0 to 4 turn it, and 5 to 9 flip it too."""
    return (a + (b if a < 5 else -b)) % 5 + 5 * ((a < 5) != (b < 5))


def _favouring(digit: int, weight: float) -> dict[str, Any]:
    return {"digit_weights": tuple(weight if each == digit else 1.0 for each in range(10))}


_RANDOM = {"table_seed": OWN_TABLES}
KNOWN: Arms = each_of(TASKS) | {task: {"ops": task} | _RANDOM for task in random_tasks.RANDOM}
NEW: Arms = {
    "the distance between a and b": _table(lambda a, b: abs(a - b)),
    "the mean, rounded down": _table(lambda a, b: (a + b) // 2),
    "the sum, capped at 9": _table(lambda a, b: min(a + b, 9)),
    "a - b mod 10": _table(lambda a, b: (a - b) % 10),
    "a pentagon's symmetries": _table(_pentagon),
    "prod": {"ops": "prod"},
    "sum-symmetric": {"ops": "sum-symmetric"} | _RANDOM,
    "sum, 0 twice as common": {"ops": "sum"} | _favouring(0, 2),
    "sum, half the digits 0": {"ops": "sum"} | _favouring(0, 9),
    "sum, half the digits 5": {"ops": "sum"} | _favouring(5, 9),
    "sum, Zipf's law": {"ops": "sum", "digit_weights": tuple(2520 / n for n in range(1, 11))},
    "sum-latin, half the digits 0": {"ops": "sum-latin"} | _RANDOM | _favouring(0, 9),
    "max, half the digits 9": {"ops": "max"} | _favouring(9, 9),
}
ARMS: Arms = {name: arm | {"modulus": None} for name, arm in {**KNOWN, **NEW}.items()}


@cache
def measures(name: str) -> tuple[float, float, float]:
    """The leak, revised KC and symbolic KC. With random tables, their means over three seeds."""
    arm, found = ARMS[name], []
    for seed in range(FEWEST_SEEDS if "table_seed" in arm else 1):
        task = under(**dict[str, Any](arm, table_seed=seed)).task()
        lengths = (kc.complexity(task, style) for style in ("revised", "symbolic"))
        found.append((leak(task, arm.get("digit_weights")), *lengths))
    bits, revised, symbolic = map(fmean, zip(*found, strict=True))
    return bits, revised, symbolic


LEAK, LAW = "the leak", "revised KC"
# A small information goes with the square of a correlation, and a gradient with the correlation.
PREDICTORS: dict[str, Callable[[str], float]] = {
    LEAK: lambda name: math.sqrt(measures(name)[0]),
    LAW: lambda name: math.log(measures(name)[1]),
    "symbolic KC": lambda name: math.log(measures(name)[2]),
}


def transitions(curves: Setup) -> dict[str, Transition]:
    return fitted(curves.with_enough_seeds())


def predictions(fits: Mapping[str, Transition]) -> dict[str, dict[str, float]]:
    """Of log n, by each predictor's line through the known tasks. Empty unless all have a fit."""
    if not KNOWN.keys() <= fits.keys():
        return {}
    x = {predictor: {name: of(name) for name in ARMS} for predictor, of in PREDICTORS.items()}
    lines = {each: forecasts.line(x[each], {name: fits[name] for name in KNOWN}) for each in x}
    return {each: {name: lines[each].at(at) for name, at in x[each].items()} for each in x}


def tests(curves: Setup) -> Verdicts:
    if len(fits := transitions(curves)) < len(ARMS):
        return
    misses = {
        predictor: [forecasts.miss(own[name], fits[name]) for name in NEW]
        for predictor, own in predictions(fits).items()
    }
    for rival in list(PREDICTORS)[1:]:
        found = forecasts.error_ratio(misses[rival], misses[LEAK])
        yield judge(f"on the new cells, error of {rival} over the leak's, above 1", found, above=0)


def answer(curves: Setup) -> Iterator[str]:
    for part in list(tests(curves))[:1]:
        said = {SUPPORTED: "The leak predicts better", CONTRADICTED: "KC predicts better"}
        yield (
            f"{said.get(part.verdict, 'Neither predicts clearly better')}: on {len(NEW)} new "
            f"cells under {curves.name}, KC's error is {part.estimate} that of the leak."
        )


def show(curves: Setup) -> Shown:
    if not (predicted := predictions(fits := transitions(curves))):
        if curves.flags:  # a script still says why its runs have no fit
            yield sizes.transition_table(curves)
        return
    rows = [
        [f"{name}{', fitted' * (name in KNOWN)}", measures(name)[0], round(measures(name)[1])]
        + [round(math.exp(each[name])) for each in predicted.values()]
        + [str(fits.get(name, "not run"))]
        for name in ARMS
    ]
    yield table(["", "leak, bits", "KC", *(f"by {each}" for each in predicted), "measured"], rows)
    groups = {"the fitted tasks": list(KNOWN), "the new cells": [n for n in NEW if n in fits]}
    groups = {title: names for title, names in groups.items() if names}
    errors = [
        [name]
        + [math.exp(fmean(forecasts.miss(own[n], fits[n]) for n in x)) for x in groups.values()]
        for name, own in predicted.items()
    ]
    yield table(["mean error, as a factor", *groups], errors)

    figure, axes = plots.panels(2, size=(5.2, 4.4), sharey=True)
    new = {name: fits[name] for name in NEW if name in fits}
    for ax, predictor in zip(axes, (LEAK, LAW), strict=True):
        x = {name: math.exp(each) for name, each in predicted[predictor].items()}
        ax.plot(sorted(x.values()), sorted(x.values()), color="0.4", linewidth=1)
        for name in KNOWN:
            sizes.draw_transition(ax, fits[name], x[name], "0.8", True, "o", 4)
        ax.set(xscale="log", xlabel=f"predicted by {predictor} (grey: the fitted tasks)")
        sizes.draw_against(ax, x, new, plots.colour("sum"))
        sizes.plain_ticks(ax.xaxis)
    if new:
        sizes.key(figure, new, plots.colour("sum"))
    yield figure


# What the search asked for, by seed. A test repeats it on the records.
FOUND = {
    "the distance between a and b": ([6, 8, 12, 16, 24], [12, 16, 24], [12, 16, 24]),
    "the mean, rounded down": ([4, 6, 8, 16], [4, 6, 8], [4, 6, 8]),
    "the sum, capped at 9": ([6, 8, 12, 16], [6, 8, 12], [6, 8, 12]),
    "a - b mod 10": ([16, 32, 48, 64], [64], [64]),
    "a pentagon's symmetries": ([16, 32, 48, 64], [64], [64]),
    "prod": ([12, 16, 24, 32], [8, 12, 16, 24], [12, 16, 24]),
    "sum-symmetric": ([16, 24, 32], [16, 24, 32], [12, 16, 24, 32]),
    "sum, 0 twice as common": ([16, 32, 48, 64], [64], [64]),
    "sum, half the digits 0": ([6, 8, 12, 16], [8, 12, 16, 24], [8, 12, 16, 24, 32]),
    "sum, half the digits 5": ([12, 16, 24, 32], [12, 16, 24], [12, 16, 24]),
    "sum, Zipf's law": ([6, 8, 12, 16], [8, 12, 16], [8, 12, 16, 24, 32]),
    "sum-latin, half the digits 0": ([16, 32, 48, 64], [64], [64]),
    "max, half the digits 9": ([6, 8, 12, 16], [6, 8, 12], [4, 6, 8, 12]),
}
SEARCHED = searched(ARMS, FOUND)
QUESTION = Question(
    __doc__,
    ARMS,
    show,
    beyond=tests,
    recorded={"difficulty": SEARCHED},
    baselines={"laptop": {"protocol": "laptop"}},
    defaults={"widths": WIDTHS, "layers": [2]},
    searches=True,
    answer=answer,
)
