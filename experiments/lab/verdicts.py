"""From a statistic's 95% interval over seeds to a verdict. docs/claims.md states these rules."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from experiments.lab.curves import Curve
from experiments.lab.transitions import Transition

SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
FEWEST_SEEDS, MOST_SEEDS = 3, 200
BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Estimate:
    """Without enough runs it has no value, and its interval is the whole line."""

    runs: str  # those that it is made of, or those that it lacks
    value: float = math.nan
    low: float = -math.inf
    high: float = math.inf
    seeds: int = 0  # of a t interval, which more seeds narrow in a known way
    logarithm: bool = False  # of a ratio, and shown as that ratio

    @property
    def measured(self) -> bool:
        return not math.isnan(self.value) or (self.low, self.high) != (-math.inf, math.inf)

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
        return f"{value} (unbounded)" if self.high == math.inf else f"{value} ({low} to {high})"

    def _shown(self, x: float) -> str:
        x = math.exp(min(x, 700)) if self.logarithm else x
        return (f"{x:,.0f}" if abs(x) >= 100 else f"{x:.2f}") + "×" * self.logarithm


@dataclass(frozen=True)
class Part:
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


def combined(verdicts: Iterable[str]) -> str:
    found = set(verdicts)
    return (
        CONTRADICTED if CONTRADICTED in found else SUPPORTED if found == {SUPPORTED} else UNDECIDED
    )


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
    return Estimate(f"{FEWEST_SEEDS} seeds of {runs}")


def _around(value: float, error: float, freedom: float, seeds: int, runs: str) -> Estimate:
    reach = float(stats.t.ppf(0.975, freedom) * error)
    return Estimate(runs, value, value - reach, value + reach, seeds)


def lack(curve: Curve) -> str | None:
    """What the curve still needs, if it has no transition that a verdict may rest on."""
    if isinstance(curve.transition, Transition) and len(curve.seed_transitions) >= FEWEST_SEEDS:
        return None
    return f"{FEWEST_SEEDS} seeds of {curve.label} at three or more widths"


def narrowing(curve: Curve) -> str:
    """The runs that would narrow a transition's interval."""
    fit = curve.transition
    assert isinstance(fit, Transition)
    if fit.censored == "above" or fit.high == math.inf:
        return f"{curve.label} at over {fit.largest:,.0f} parameters"
    if fit.censored == "below" or fit.low == 0:
        return f"{curve.label} at under {fit.smallest:,.0f} parameters"
    return f"more seeds and widths of {curve.label} near {fit.place:,.0f} parameters"


def ratio(later: Curve, earlier: Curve) -> Estimate:
    """log n(later) - log n(earlier), from the far ends of both transitions' intervals."""
    if lacking := list(filter(None, map(lack, (later, earlier)))):
        return Estimate("; ".join(lacking))
    (b_low, b, b_high), (a_low, a, a_high) = _log_interval(later), _log_interval(earlier)
    runs = f"{narrowing(later)}; {narrowing(earlier)}"
    return Estimate(runs, b - a, b_low - a_high, b_high - a_low, logarithm=True)


def _log_interval(curve: Curve) -> tuple[float, float, float]:
    fit = curve.transition
    assert isinstance(fit, Transition)
    edge = math.log(fit.place)
    if fit.low is None or fit.high is None:
        return (
            (edge, math.nan, math.inf) if fit.censored == "above" else (-math.inf, math.nan, edge)
        )
    return math.log(fit.low) if fit.low else -math.inf, edge, math.log(fit.high)


def before(name: str, earlier: Curve, later: Curve) -> Part:
    return judge(f"{name}: ratio of transitions above 1", ratio(later, earlier), above=0)
