"""Laws that link a quantity of each task, such as its complexity, to its transition n."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy

from experiments.lab.intervals import BySeed, Estimate, weighted_sum
from experiments.lab.transitions import Transition
from minigpt.backend import Array

Fits = Mapping[Any, Transition]


class PowerLaw:
    """KC = a·n^b through the tasks that are not censored. KC is exact and n is noisy, so this
    regresses log n on log KC and inverts the slope. The other way, noise would pull b toward 0."""

    def __init__(self, complexities: Mapping[Any, float], fits: Fits) -> None:
        self.tasks = [task for task in complexities if fits[task].midpoint]
        self.x = np.log([complexities[task] for task in self.tasks])
        self.logs = [fits[task].log for task in self.tasks]
        self.y = np.array([each.value for each in self.logs])
        self.exponent, self.coefficient = Estimate(), math.nan
        if self:
            self.pull = (self.x - self.x.mean()) / (self.x.var() * len(self.x))  # slope = Σ pull·y
            slope = self._interval(self.pull, 0)
            if slope.value > 0 or slope.high < 0:  # else it may as well rise as fall
                highest = 1 / slope.low if slope.low * slope.value > 0 else math.inf
                self.exponent = Estimate(1 / slope.value, 1 / slope.high, highest)
                self.coefficient = math.exp(min(self.x.mean() - self.y.mean() / slope.value, 700))

    def __bool__(self) -> bool:
        return len(set(self.x)) > 1

    def predict(self, complexity: float) -> Estimate:
        """The log transition, with the interval for a task that the fit has not seen."""
        if not self:
            return Estimate()
        weights = 1 / len(self.x) + (math.log(complexity) - self.x.mean()) * self.pull
        return self._interval(weights, 1)

    def _interval(self, weights: Array, own_scatter: int) -> Estimate:
        """Σ weights · y. Each side has the wider of two 95% intervals: from the tasks' scatter
        about the line, and from each task's own interval over seeds."""
        x, reach = weighted_sum(zip(weights.tolist(), self.logs, strict=True)), 0.0
        if freedom := len(self.x) - 2:
            residuals = self.y - self.y.mean() - self.pull @ self.y * (self.x - self.x.mean())
            variance = residuals @ residuals / freedom * (own_scatter + weights @ weights)
            reach = scipy.special.stdtrit(freedom, 0.975) * math.sqrt(variance)
        return Estimate(x.value, min(x.low, x.value - reach), max(x.high, x.value + reach))

    def __str__(self) -> str:
        if not (b := self.exponent):
            return f"no law in {len(self.x)} tasks"
        ends = f"{b.low:z.2f} to {b.high:.2f}".replace("inf", "unbounded")
        fit = f"R² {np.corrcoef(self.x, self.y)[0, 1] ** 2:.2f}, {len(self.x)} tasks"
        return f"{self.coefficient:.3g}·n^{b.value:.2f} ({ends}), {fit}"


def off_the_law(predicted: Mapping[Any, Estimate], fits: Fits) -> Estimate:
    """How many tasks are off: at least those whose interval lies apart from the predicted one,
    and at most all whose transition is not inside it."""
    pairs = [(law, fits[task]) for task, law in predicted.items()]
    apart = sum(fit.log.high < law.low or fit.log.low > law.high for law, fit in pairs)
    outside = sum(not (fit.midpoint and law.low <= fit.log.value <= law.high) for law, fit in pairs)
    return Estimate((apart + outside) / 2, apart, outside)


def forecast(x: Mapping[Any, float], fits: Fits, slope: float | None = None) -> dict[Any, float]:
    """Log n for every task of x, from a line through those in `fits`, by maximum likelihood.
    Without bounds that is least squares; a bound counts with the chance of lying beyond it."""
    centre = np.mean([x[task] for task in fits])
    at, y = np.array([x[task] - centre for task in fits]), np.log([f.place for f in fits.values()])
    side = np.array([{"above": 1, "below": -1}.get(f.censored or "", 0) for f in fits.values()])
    free = slope is None and np.ptp(at)
    line = [y.mean(), np.polyfit(at, y, 1)[0] if free else slope or 0.0, 0]  # and log σ

    def surprise(p: Array) -> float:
        z = (p[0] + p[1] * at - y) / math.exp(p[2])
        return -float(np.where(side, scipy.special.log_ndtr(side * z), -(z**2) / 2 - p[2]).sum())

    if side.any():
        bounds = [(None, None), (None, None) if free else (line[1], line[1]), (-3, 3)]
        line = scipy.optimize.minimize(surprise, line, bounds=bounds).x
    return {task: float(line[0] + line[1] * (value - centre)) for task, value in x.items()}


def misses(predicted: Mapping[Any, float], fits: Fits) -> dict[Any, float]:
    """Each forecast's error in log n. One beyond a bound, as the transition is, has none."""
    found = {}
    for task, fit in fits.items():
        gap = predicted[task] - math.log(fit.place)
        found[task] = max(gap * (fit.censored != "above"), -gap * (fit.censored != "below"))
    return found


def across_tasks(
    x: Mapping[Any, float | BySeed], fits: Fits, fewest: int, statistic: Callable[..., Any]
) -> dict[int, float]:
    """For each seed, a statistic of x and log n, over the tasks on which that seed crosses."""
    points: dict[int, list[tuple[float, float]]] = {}
    for task, values in x.items():
        for seed, log_n in fits[task].seeds.items():
            own = values.get(seed) if isinstance(values, Mapping) else values
            if own is not None and math.isfinite(log_n):
                points.setdefault(seed, []).append((own, log_n))
    usable = {s: p for s, p in points.items() if len(p) >= fewest and np.ptp(p, axis=0).all()}
    return {seed: float(statistic(*np.transpose(each))) for seed, each in usable.items()}
