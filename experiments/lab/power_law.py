"""The law KC = a·n^b between tasks' complexities and their transitions n."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from experiments.lab.transitions import Transition

FEWEST_TASKS = 3


class Falling(ValueError):
    """The transitions fall with KC, beyond doubt."""


@dataclass(frozen=True)
class PowerLaw:
    """While a task is censored there is only a bound: `a` and `b` are None, and one end is open."""

    a: float | None
    b: float | None
    low: float  # the 95% interval of b
    high: float
    r_squared: float | None

    def __str__(self) -> str:
        if self.b is None:
            return f"b at most {self.high:.2f}" if self.low == 0 else f"b at least {self.low:.2f}"
        interval = f"b from {self.low:.2f} to {self.high:.2f}"
        return f"{self.a:.3g}·n^{self.b:.2f} ({interval}; R² {self.r_squared:.2f})"


def fit_power_law(complexities: Sequence[float], transitions: Sequence[Transition]) -> PowerLaw:
    """KC is exact and n is noisy, so this regresses log n on log KC and inverts the slope.

    The other way round, noise in n would pull b toward 0. The slope's interval is the wider of
    two: from the tasks' scatter about the line, and from each task's own interval over seeds.
    """
    if len(transitions) < FEWEST_TASKS or len(set(complexities)) < 2:
        raise ValueError(f"too few tasks for a power law: it takes {FEWEST_TASKS}, of unequal KC")
    x, y = np.log(complexities), np.log([each.place for each in transitions])
    line = stats.linregress(x, y)
    pull = (x - x.mean()) / ((x - x.mean()) ** 2).sum()  # slope = Σ pull · y
    reaches = np.array([_reach(each) for each in transitions])
    from_seeds = math.hypot(*(pull * reaches)[pull != 0])
    from_scatter = stats.t.ppf(0.975, len(x) - 2) * line.stderr

    beyond = np.array([{"above": 1, "below": -1, None: 0}[each.censored] for each in transitions])
    if beyond.any():
        # At their bounds, censored tasks give a least slope or a greatest one, if they agree.
        # Scatter about a line through bounds means nothing, so only the seeds' intervals count.
        directions = set(np.sign(pull * beyond)) - {0}
        if directions == {1} and line.slope > from_seeds:
            return PowerLaw(None, None, 0, float(1 / (line.slope - from_seeds)), None)
        if directions == {-1} and 0 < line.slope + from_seeds < math.inf:
            return PowerLaw(None, None, float(1 / (line.slope + from_seeds)), math.inf, None)
        raise ValueError(
            f"no bound on the exponent, with {np.count_nonzero(beyond)} task(s) censored"
        )
    reach = max(from_seeds, from_scatter)
    if line.slope <= 0:
        kind = Falling if line.slope + reach < 0 else ValueError
        raise kind("no power law: the transitions do not rise with KC")
    high = 1 / (line.slope - reach) if line.slope > reach else math.inf
    a = math.exp(-line.intercept / line.slope)
    values = a, 1 / line.slope, 1 / (line.slope + reach), high, line.rvalue**2
    return PowerLaw(*map(float, values))


def _reach(transition: Transition) -> float:
    """Half the width of its interval, in log parameters."""
    if transition.low is None or transition.high is None:
        return 0.0
    return math.log(transition.high / transition.low) / 2 if transition.low else math.inf
