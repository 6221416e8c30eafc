"""Statistics with 95% intervals over seeds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean, variance
from typing import Any, Self

import scipy

FEWEST_SEEDS = 3
BySeed = Mapping[Any, float]


@dataclass(frozen=True)
class Estimate:
    """A statistic with its interval, which may be open at either end. It is false if unmeasured."""

    value: float = math.nan
    low: float = -math.inf
    high: float = math.inf
    unit: str = ""

    def __bool__(self) -> bool:
        return not math.isnan(self.value)

    def exp(self, unit: str = "×") -> "Estimate":
        """Turns the estimate of a logarithm into that of a ratio or a count."""
        low, high = (x if math.isinf(x) else math.exp(min(x, 700)) for x in (self.low, self.high))
        return Estimate(math.exp(self.value), low, high, unit)

    def opened(self, below: bool = False, above: bool = False) -> Self:
        """The statistic may truly be lower, or higher, than its runs had time to show."""
        low, high = -math.inf if below else self.low, math.inf if above else self.high
        return replace(self, low=low, high=high)

    def __str__(self) -> str:
        ends = self.value, self.low, self.high
        value, low, high = (f"{x:{',.0f' if abs(x) >= 100 else 'z.2f'}}{self.unit}" for x in ends)
        if self.high == math.inf:
            return f"at least {low}" if self.low > -math.inf else "open" if self else "too few runs"
        return f"at most {high}" if self.low == -math.inf else f"{value} ({low} to {high})"


def mean(values: BySeed) -> Estimate:
    """The mean over seeds, with its t interval."""
    if len(x := list(values.values())) < FEWEST_SEEDS:
        return Estimate()
    return _around(fmean(x), variance(x) / len(x), len(x) - 1)


def difference(first: BySeed, second: BySeed) -> Estimate:
    """The first mean minus the second: paired where both have the same seeds, else Welch's."""
    if set(first) == set(second):
        return mean({seed: first[seed] - second[seed] for seed in first})
    a, b = list(first.values()), list(second.values())
    if min(len(a), len(b)) < FEWEST_SEEDS:
        return Estimate()
    u, v = variance(a) / len(a), variance(b) / len(b)
    freedom = (u + v) ** 2 / (u**2 / (len(a) - 1) + v**2 / (len(b) - 1)) if u + v else 1
    return _around(fmean(a) - fmean(b), u + v, freedom)


def _around(value: float, squared_error: float, freedom: float) -> Estimate:
    reach = float(scipy.special.stdtrit(freedom, 0.975)) * math.sqrt(squared_error)
    return Estimate(value, value - reach, value + reach)


def weighted_sum(terms: Iterable[tuple[float, Estimate]]) -> Estimate:
    """Σ weight · x of independent estimates. Their reaches add in quadrature, on each side apart,
    which allows for lopsided and open intervals (Zou and Donner's MOVER)."""
    value, down, up = 0.0, [], []
    for weight, x in (term for term in terms if term[0]):
        reaches = sorted([weight * (x.low - x.value), weight * (x.high - x.value)])
        value += weight * x.value
        down.append(reaches[0])
        up.append(reaches[1])
    if math.isnan(value):
        return Estimate()
    return Estimate(value, value - math.hypot(*down), value + math.hypot(*up))
