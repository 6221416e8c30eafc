"""The size at which a task is learned, with its interval over seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from experiments.lab.intervals import FEWEST_SEEDS, Estimate, weighted_sum
from listops.errors import BadInput, notice
from minigpt.backend import Array

__all__ = ["Transition", "fit_transition"]

FEWEST_SIZES = 3
TOO_FEW = f"too few sizes for a fit, which takes {FEWEST_SIZES}"
RISE = (0.1, 0.9)  # of the way from the baseline to 1
FALL = 0.4  # of that way, once past its middle; half of it if it is back below the middle


@dataclass(frozen=True)
class Transition:
    """A number of parameters. `low` is 0 or `high` infinite where the seeds do not bound it."""

    midpoint: float | None
    low: float | None
    high: float | None
    censored: str | None  # "above" or "below" the sizes tried; the other three are then None
    smallest: float  # of the sizes tried
    largest: float
    slope: float | None = None  # of the sigmoid, in natural log parameters
    falls: float | None = None  # the first size at which accuracy is low again, if there is one
    # Each seed's own log midpoint, which is ±∞ if it lies beyond the sizes tried.
    seeds: Mapping[int, float] = field(default_factory=dict, repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.midpoint or self.censored)

    @property
    def place(self) -> float:
        """The midpoint or, where it is censored, the size that it lies beyond."""
        return self.midpoint or (self.largest if self.censored == "above" else self.smallest)

    @property
    def log(self) -> Estimate:
        """The transition in log parameters. A censored one's interval starts at the last size."""
        low = self.largest if self.censored == "above" else self.low
        high = self.smallest if self.censored == "below" else self.high or math.inf
        return Estimate(math.log(self.place), math.log(low) if low else -math.inf, math.log(high))

    def __truediv__(self, other: "Transition") -> Estimate:
        """The ratio of two transitions, from an interval for its logarithm."""
        if min(len(self.seeds), len(other.seeds)) < FEWEST_SEEDS:
            return Estimate()
        return weighted_sum([(1, self.log), (-1, other.log)]).exp()

    def __str__(self) -> str:
        again = f", but low again at {self.falls:,.0f}" if self.falls else ""
        if not self.midpoint:
            return f"{self.censored} {self.place:,.0f}{again}" if self else "too few sizes"
        high = "unbounded" if self.high == math.inf else f"{self.high:,.0f}"
        return f"{self.midpoint:,.0f} ({self.low:,.0f} to {high}){again}"


UNKNOWN = Transition(None, None, None, None, math.nan, math.nan)


def fit_transition(parameters: ArrayLike, accuracy: ArrayLike, baseline: float) -> Transition:
    """The midpoint of a sigmoid in log parameters that rises from the baseline to 1.

    `parameters` is (sizes,) and `accuracy` (sizes, seeds), with NaN or a mask for a missing run.
    Rows of equal size are pooled. If accuracy falls again, this fits the first rise, and warns.
    """
    sizes: Array = np.ma.asarray(parameters, float).filled(np.nan)
    values: Array = np.ma.asarray(accuracy, float).filled(np.nan)
    if sizes.ndim != 1 or values.ndim != 2 or len(values) != len(sizes):
        shapes = f"{sizes.shape} and {values.shape}"
        raise BadInput(f"shapes must be (sizes,) and (sizes, seeds), not {shapes}")
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise BadInput("parameter counts must be above 0")
    if not 0 <= baseline < 1 or ((values < 0) | (values > 1)).any():
        raise BadInput("accuracies must be shares from 0 to 1, and the baseline below 1")
    distinct = np.unique(sizes[~np.isnan(values).all(axis=1)])
    if len(distinct) < FEWEST_SIZES:
        raise BadInput(TOO_FEW)
    # Repeated rows do not say which share a seed. Pairing them by rank gives the widest interval.
    rows = [np.sort(values[sizes == size], axis=0).ravel() for size in distinct]
    most = max(map(len, rows))
    table = np.array([np.pad(row, (0, most - len(row)), constant_values=np.nan) for row in rows])
    found = fitted(distinct, table, baseline, range(most))
    if found.falls:
        notice(f"accuracy falls again at {found.falls:,.0f} parameters, so this is its first rise")
    return found


def fitted(
    sizes: Array, accuracy: Array, baseline: float, seeds: Sequence[int], first_rise: bool = True
) -> Transition:
    """The fit, for rising sizes. Without `first_rise`, it takes every size even after a fall."""
    share = (accuracy - baseline) / (1 - baseline)
    means = np.nanmean(share, axis=1)
    best = np.maximum.accumulate(means)
    fallen = sizes[(best > 0.5) & (means < best - np.where(means < 0.5, FALL / 2, FALL))]
    falls = float(fallen[0]) if len(fallen) else None
    kept = sizes < falls if falls and first_rise and falls > sizes[0] else slice(None)
    x, share, means = np.log(sizes[kept]), share[kept], means[kept]

    middle, slope = _sigmoid(x.tobytes(), share.tobytes())
    own = {
        seed: _sigmoid(x.tobytes(), column.tobytes())[0]
        for seed, column in zip(seeds, share.T, strict=True)
        if len(set(x[~np.isnan(column)])) >= FEWEST_SIZES
    }
    side, tried = "above" if middle > 0 else "below", sizes[kept].astype(float).tolist()
    found = Transition(None, None, None, side, tried[0], tried[-1], None, falls, own)
    if math.isinf(middle):  # a search gives its other seeds no more than the last size
        return replace(found, seeds=dict.fromkeys(seeds, middle) | own)
    low, high = -math.inf, math.inf
    if len(own) > 1:
        # A censored seed spreads at least as far as the edge, and leaves its own side open.
        error = np.clip([*own.values()], x[0], x[-1]).std(ddof=1) / math.sqrt(len(own))
        reach = scipy.special.stdtrit(len(own) - 1, 0.975) * error
        low = low if low in own.values() else middle - reach
        high = high if high in own.values() else middle + reach
    if ((means > RISE[0]) & (means < RISE[1])).sum() < 2:  # a jump: it lies anywhere in the gap
        low = min(low, x[x < middle - 1e-9].max(initial=x[0]))
        high = max(high, x[x > middle + 1e-9].min(initial=x[-1]))
    midpoint, low, high = map(math.exp, (middle, low, high))
    return replace(found, midpoint=midpoint, low=low, high=high, censored=None, slope=slope)


@lru_cache(maxsize=4096)  # several scripts fit the same curves; hence bytes, which can be hashed
def _sigmoid(log_sizes: bytes, shares: bytes) -> tuple[float, float]:
    """The log midpoint and the slope. The midpoint is ±∞ if it is not within the sizes tried."""
    x, expit = np.frombuffer(log_sizes), scipy.special.expit
    share = np.frombuffer(shares).reshape(len(x), -1)
    rows, columns = np.nonzero(~np.isnan(share))
    at, y = x[rows], share[rows, columns]
    means = np.nanmean(share[np.unique(rows)], axis=1)
    if means.max() < 0.5 or means.min() > 0.5:
        return math.copysign(math.inf, 0.5 - means.max()), math.nan

    # A steep sigmoid has flat error almost everywhere, so start from the best point of a grid.
    middles = np.linspace(at[0] - 1, at[-1] + 1, 41)[:, None, None]
    slopes = np.geomspace(0.5, 16, 6)[:, None]
    errors = ((expit(slopes * (at - middles)) - y) ** 2).sum(axis=2)
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    middle, slope = scipy.optimize.least_squares(
        lambda p: expit(p[1] * (at - p[0])) - y,
        [middles[row, 0, 0], slopes[column, 0]],
        bounds=([at[0] - 10, 0.1], [at[-1] + 10, 30]),
    ).x
    if not at[0] <= middle <= at[-1]:
        return math.copysign(math.inf, middle - at[0]), math.nan
    return float(middle), float(slope)
