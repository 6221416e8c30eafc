"""From a statistic's 95% interval over seeds to a verdict. docs/claims.md states these rules."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from experiments.lab.analysis.curves import Curve, Key
from experiments.lab.analysis.transitions import Transition
from minigpt.backend import Array

VERDICTS = SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
FEWEST_SEEDS, MOST_SEEDS = 3, 200
BySeed = Mapping[int, float]
Statistic = Callable[[Array, Array], float]


@dataclass(frozen=True)
class Estimate:
    """A statistic with its 95% interval, which may be open at either end."""

    runs: str  # those that it is made of, or those that it lacks
    value: float = math.nan
    low: float = -math.inf
    high: float = math.inf
    seeds: int = 0  # of a t interval, which more seeds narrow in a known way
    logarithm: bool = False  # of a ratio or a count, and shown as that
    unit: str = "×"  # shown after the former
    measured: bool = True  # False if it has too few runs
    caveat: str = ""  # a sentence on what else can explain it, which changes no verdict

    def doubted(self, caveat: str) -> Self:
        return replace(self, caveat=caveat) if self.measured else self

    def opened(self, below: bool, above: bool, runs: str) -> Self:
        """For a statistic that may truly be lower, or higher, than its runs had time to show."""
        if not self.measured or not (below or above):
            return self
        low, high = -math.inf if below else self.low, math.inf if above else self.high
        return replace(self, low=low, high=high, seeds=0, runs=runs)

    def __str__(self) -> str:
        value, low, high = map(self._shown, (self.value, self.low, self.high))
        if not self.measured:
            return "not measured"
        if (self.low == -math.inf) != (self.high == math.inf):
            return f"at most {high}" if self.low == -math.inf else f"at least {low}"
        if self.high == math.inf:
            return "unbounded" if math.isnan(self.value) else f"{value} (unbounded)"
        return f"{value} ({low} to {high})"

    def _shown(self, x: float) -> str:
        x = math.exp(min(x, 700)) if self.logarithm else x
        return (f"{x:,.0f}" if abs(x) >= 100 else f"{x:.2f}") + self.unit * self.logarithm


class Part(NamedTuple):
    name: str
    verdict: str
    estimate: Estimate
    needs: str | None = None  # if undecided: the runs that would decide it


def judge(name: str, found: Estimate, above: float = -math.inf, below: float = math.inf) -> Part:
    """The claim is that the statistic lies above one null, below another, or between the two."""
    nulls = [null for null in (above, below) if math.isfinite(null)]
    if all(found.low > null if null == above else found.high < null for null in nulls):
        return Part(name, SUPPORTED, found)
    if found.high < above or found.low > below:
        return Part(name, CONTRADICTED, found)
    return Part(name, UNDECIDED, found, _needs(found, nulls))


def _needs(found: Estimate, nulls: list[float]) -> str:
    if not found.seeds:
        return found.runs
    counts = np.arange(found.seeds, MOST_SEEDS + 1)
    widths = stats.t.ppf(0.975, counts - 1) / np.sqrt(counts)
    reaches = (found.high - found.value) * widths / widths[0]
    enough = counts[1:][reaches[1:] < min(abs(found.value - null) for null in nulls)]
    count = f"about {enough[0]}" if enough.size else f"over {MOST_SEEDS}"
    return f"{count} seeds of {found.runs}, if the mean and the spread stay"


def mean(values: BySeed, runs: str) -> Estimate:
    if len(values) < FEWEST_SEEDS:
        return _too_few(runs)
    x = list(values.values())
    return _around(float(np.mean(x)), stats.sem(x), len(x) - 1, len(x), runs)


def difference(first: BySeed, second: BySeed, runs: str) -> Estimate:
    """Of means, first minus second: paired where both have the same seeds, else Welch's."""
    if set(first) == set(second):
        return mean({seed: first[seed] - second[seed] for seed in first}, runs)
    a, b = list(first.values()), list(second.values())
    if (seeds := min(len(a), len(b))) < FEWEST_SEEDS:
        return _too_few(runs)
    u, v = stats.sem(a) ** 2, stats.sem(b) ** 2
    freedom = (u + v) ** 2 / (u**2 / (len(a) - 1) + v**2 / (len(b) - 1)) if u + v else 1
    return _around(float(np.mean(a) - np.mean(b)), math.sqrt(u + v), freedom, seeds, runs)


def _too_few(runs: str) -> Estimate:
    return Estimate(f"{FEWEST_SEEDS} seeds of {runs}", measured=False)


def _around(value: float, error: float, freedom: float, seeds: int, runs: str) -> Estimate:
    reach = float(stats.t.ppf(0.975, freedom) * error)
    return Estimate(runs, value, value - reach, value + reach, seeds)


def runs_needed(*curves: Curve) -> str:
    """Empty if each curve has a transition that a verdict may rest on."""
    return "; ".join(
        f"{FEWEST_SEEDS} seeds of {curve.label} at three or more widths, with a positive control"
        for curve in curves
        if isinstance(curve.transition, str) or len(curve.seed_transitions) < FEWEST_SEEDS
    )


def narrowing(curve: Curve) -> str:
    """The runs that would narrow a transition's interval."""
    fit = curve.transition
    assert isinstance(fit, Transition)
    if fit.log_high == math.inf:
        return f"{curve.label} at over {fit.largest:,.0f} parameters"
    if fit.log_low == -math.inf:
        return f"{curve.label} at under {fit.smallest:,.0f} parameters"
    return f"more seeds and widths of {curve.label} near {fit.place:,.0f} parameters"


def ratio(later: Curve, earlier: Curve) -> Estimate:
    """log n(later) - log n(earlier), from the far ends of both transitions' intervals."""
    if needed := runs_needed(later, earlier):
        return Estimate(needed, measured=False)
    a, b = earlier.transition, later.transition
    assert isinstance(a, Transition) and isinstance(b, Transition)
    value = math.log(b.midpoint / a.midpoint) if a.midpoint and b.midpoint else math.nan
    runs = f"{narrowing(later)}; {narrowing(earlier)}"
    return Estimate(runs, value, b.log_low - a.log_high, b.log_high - a.log_low, logarithm=True)


def before(name: str, earlier: Curve, later: Curve) -> Part:
    return judge(f"{name}: ratio of transitions above 1", ratio(later, earlier), above=0)


def across(
    curves: Mapping[Key, Curve], x: Mapping[Key, float | BySeed], fewest: int, statistic: Statistic
) -> dict[int, float]:
    """For each seed, a statistic of x and log n, over the curves on which that seed crosses."""
    points: dict[int, list[tuple[float, float]]] = {}
    for name, curve in curves.items():
        for seed, fit in curve.seed_transitions.items():
            own = each.get(seed) if isinstance(each := x[name], Mapping) else each
            if fit.midpoint and own is not None:
                points.setdefault(seed, []).append((own, math.log(fit.midpoint)))
    return {
        seed: float(statistic(*np.transpose(each)))
        for seed, each in points.items()
        if len(each) >= fewest and np.ptp(each, axis=0).all()
    }
