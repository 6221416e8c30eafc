"""The law KC = a·n^b between tasks' complexities and their transitions n."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import stats

from experiments.lab.analysis.transitions import Transition
from experiments.lab.analysis.verdicts import Estimate
from minigpt.backend import Array


class PowerLaw:
    """Fitted to the tasks that are not censored. KC is exact and n is noisy, so this regresses
    log n on log KC and inverts the slope. The other way round, noise in n would pull b toward 0."""

    def __init__(self, complexities: Mapping[str, float], fits: Mapping[str, Transition]) -> None:
        self.complexities = {task: x for task, x in complexities.items() if task in fits}
        self.censored = {task: fits[task] for task in self.complexities if fits[task].censored}
        known = [task for task in self.complexities if task not in self.censored]
        self.x = np.log([complexities[task] for task in known])
        self.y = np.log([fits[task].place for task in known])
        self.reaches = np.array([(fits[task].log_high - fits[task].log_low) / 2 for task in known])
        self.line = stats.linregress(self.x, self.y) if len(set(self.x)) > 1 else None
        self.exponent = Estimate("")
        if self.line:
            self.pull = (self.x - self.x.mean()) / (self.x.var() * len(known))  # slope = Σ pull · y
            slope, low, high = self._interval(self.pull, 0)
            if slope > 0 or high < 0:  # else it may as well rise as fall
                highest = 1 / low if low * slope > 0 else math.inf
                self.exponent = Estimate("", 1 / slope, 1 / high, highest)

    def predict(self, task: str) -> Estimate:
        return self.predict_at(self.complexities[task])

    def predict_at(self, complexity: float) -> Estimate:
        """The log transition, with the interval for a task that the fit has not seen."""
        if not self.line:
            return Estimate("")
        weights = 1 / len(self.x) + (math.log(complexity) - self.x.mean()) * self.pull
        return Estimate("", *self._interval(weights, 1), logarithm=True, unit="")

    def _interval(self, weights: Array, own_scatter: int) -> tuple[float, float, float]:
        """Σ weights · y, and the ends of the wider of two 95% intervals: from the tasks' scatter
        about the line, and from each task's own interval over seeds."""
        reach = math.hypot(*(weights[weights != 0] * self.reaches[weights != 0]))
        if freedom := len(self.x) - 2:
            residuals = self.y - self.y.mean() - self.pull @ self.y * (self.x - self.x.mean())
            variance = residuals @ residuals / freedom * (own_scatter + weights @ weights)
            reach = max(reach, stats.t.ppf(0.975, freedom) * math.sqrt(variance))
        value = float(weights @ self.y)
        return value, value - reach, value + reach

    @property
    def coefficient(self) -> float:
        """The law's a. Like the exponent's value, it is NaN where there is no law."""
        return math.exp(-self.line.intercept * self.exponent.value) if self.line else math.nan

    def __str__(self) -> str:
        if not self.line or math.isnan(b := self.exponent.value):
            return f"no power law in {len(self.x)} task(s)"
        fit = f"b {self.exponent}, R² {self.line.rvalue**2:.2f}, {len(self.x)} tasks"
        return f"{self.coefficient:.3g}·n^{b:.3f}: {fit}"
