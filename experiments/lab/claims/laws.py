"""The claims that transitions follow another quantity: complexity, the band, or nesting."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

from scipy import stats

import kc
from experiments.lab.claims.sizes import ALL3, THREE
from experiments.lab.curves import Curve, fitted, shared_shapes
from experiments.lab.nesting import Cell, mean_complexity
from experiments.lab.power_law import Falling, fit_power_law
from experiments.lab.results import Setup
from experiments.lab.verdicts import (
    CONTRADICTED,
    FEWEST_SEEDS,
    SUPPORTED,
    UNDECIDED,
    BySeed,
    Estimate,
    Part,
    judge,
    lack,
    mean,
    narrowing,
    ratio,
)
from kc.measure import TASKS

EXPONENT, NEAR_IT = 0.34, (0.17, 0.68)
FEWEST_TASKS, FEWEST_CELLS, SIMILAR = 5, 4, 2


def _exponent(curves: Mapping[str, Curve], style: str) -> list[Part]:
    """That there is a rising power law, and that its exponent is the study's."""
    names = "the exponent's interval is finite and above 0", f"the exponent is {EXPONENT}"
    if lacking := list(filter(None, map(lack, curves.values()))):
        return [Part(name, UNDECIDED, Estimate(""), "; ".join(lacking)) for name in names]
    censored = [curve for curve in curves.values() if not curve.crosses]
    needs = "; ".join(map(narrowing, censored or curves.values()))
    try:
        fits = fitted(curves)
        law = fit_power_law([kc.complexity(task, style) for task in fits], list(fits.values()))
    except Falling:
        return [Part(name, CONTRADICTED, Estimate("", high=0)) for name in names]
    except ValueError:
        return [Part(name, UNDECIDED, Estimate(""), needs) for name in names]

    found = Estimate(needs, law.b or math.nan, law.low or -math.inf, law.high)
    exists = UNDECIDED if censored or law.high == math.inf else SUPPORTED
    agrees = SUPPORTED if NEAR_IT[0] <= law.low and law.high <= NEAR_IT[1] else UNDECIDED
    if not law.low <= EXPONENT <= law.high:
        agrees = CONTRADICTED
    return [
        Part(name, verdict, found, needs if verdict == UNDECIDED else None)
        for name, verdict in zip(names, (exists, agrees), strict=True)
    ]


def three_tasks(setup: Setup) -> list[Part]:
    return _exponent({task: setup.curve(task) for task in THREE}, "symbolic")


def _across(
    curves: Mapping[Any, Curve],
    x: Mapping[Any, BySeed],
    fewest: int,
    statistic: Callable[[Sequence[float], Sequence[float]], float],
) -> dict[int, float]:
    """For each seed, a statistic of x and log n, over the curves on which that seed crosses."""
    points: dict[int, list[tuple[float, float]]] = {}
    for name, curve in curves.items():
        for seed, fit in curve.seed_transitions.items():
            if fit.midpoint and seed in x[name]:
                points.setdefault(seed, []).append((x[name][seed], math.log(fit.midpoint)))
    columns = {seed: list(zip(*each, strict=True)) for seed, each in points.items()}
    return {
        seed: float(statistic(xs, ys))
        for seed, (xs, ys) in columns.items()
        if len(xs) >= fewest and len(set(xs)) > 1 and len(set(ys)) > 1
    }


def _for_all_seeds(curves: Mapping[Any, Curve], value: Callable[[Any], float]) -> dict[Any, BySeed]:
    return {name: dict.fromkeys(c.seeds, value(name)) for name, c in curves.items() if c.done}


def all_tasks(setup: Setup) -> list[Part]:
    curves = {task: setup.curve(task) for task in TASKS}
    lacking = [lack(c) or narrowing(c) for c in curves.values() if lack(c) or not c.crosses]

    def r_squared(style: str) -> dict[int, float]:
        x = _for_all_seeds(curves, lambda task: math.log(kc.complexity(task, style)))
        return _across(curves, x, len(TASKS), lambda x, y: stats.linregress(x, y).rvalue ** 2)

    parts = []
    for style in "symbolic", "numeric":
        found = Estimate("; ".join(lacking))
        if not lacking:
            revised, other = r_squared("revised"), r_squared(style)
            gains = {seed: revised[seed] - other[seed] for seed in revised}
            found = mean(gains, "all 15 tasks across their transitions")
        parts.append(
            judge(f"R² under revised KC minus that under {style}, above 0", found, above=0)
        )
    return parts + _exponent(curves, "revised")


def band(setup: Setup) -> list[Part]:
    curves = {task: curve for task in TASKS if (curve := setup.curve(task)).done}
    shape = max(shared_shapes(curves.values(), FEWEST_SEEDS), default=None)
    bands = {
        task: curve.at(shape).by_seed(lambda r: r["history"][-1]["digits"]["band_centred"])
        for task, curve in curves.items()
    }
    rho = _across(curves, bands, FEWEST_TASKS, lambda x, y: stats.spearmanr(x, y).statistic)
    gaps = {
        seed: own - min(bands[task][seed] for task in TASKS if task != "sum")
        for seed, own in bands.get("sum", {}).items()
        if all(seed in bands.get(task, {}) for task in TASKS)
    }
    at = f"centred band at width {shape[0]}" if shape else "centred band"
    several = f"{FEWEST_TASKS} or more tasks across their transitions, with one width in common"
    return [
        judge(
            f"Spearman's rho of the {at} and the transition, below 0", mean(rho, several), below=0
        ),
        judge(
            f"sum's {at} minus the least of the others, below 0",
            mean(gaps, "all 15 tasks at one width"),
            below=0,
        ),
    ]


def cells(setup: Setup) -> dict[Cell, Curve]:
    """All3 by operands and depth, at the one context that has most such cells."""
    found = setup.varied(["context", "operands", "depth"], ALL3)
    context = max(Counter(key[0] for key in found).items(), key=lambda x: x[::-1], default=[0])[0]
    return {Cell(*key[1:]): found[key] for key in sorted(found) if key[0] == context}


def nesting(setup: Setup) -> list[Part]:
    curves = {cell: curve.without_embeddings() for cell, curve in cells(setup).items()}
    runs = f"nesting.py on {FEWEST_CELLS} or more cells, across their transitions"
    parts = []
    for name, value in ("operands + depth", sum), ("mean combined complexity", mean_complexity):
        x = _for_all_seeds(curves, value)
        slopes = _across(curves, x, FEWEST_CELLS, lambda x, y: stats.linregress(x, y).slope)
        parts.append(judge(f"slope of log n on {name}, above 0", mean(slopes, runs), above=0))
    pairs = {
        f"{a} over {b}": ratio(curves[a], curves[b])
        for a, b in combinations(curves, 2)
        if sum(a) == sum(b)
    } or {"cells with equal sums": Estimate("nesting.py on two cells with equal operands + depth")}
    reach = math.log(SIMILAR)
    for name, found in pairs.items():
        parts.append(judge(f"{name}: ratio of transitions within ½ to 2", found, -reach, reach))
    return parts
