"""The size at which a task is learned, with its interval over seeds."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from listops.errors import BadInput, notice
from minigpt.backend import Array

__all__ = ["Transition", "fit_transition"]

FEWEST_SIZES = 3
RISE = (0.1, 0.9)  # of the way from the baseline to 1
FALL = 0.4  # of that way, once past its middle; half of it if it is back below the middle


@dataclass(frozen=True)
class Transition:
    """In parameters. `low` is 0 or `high` infinite where the seeds do not bound it on that side."""

    midpoint: float | None
    low: float | None
    high: float | None
    censored: str | None  # "above" or "below" the sizes tried; the other three are then None
    smallest: float  # of the sizes tried
    largest: float
    slope: float | None = None  # of the sigmoid, in natural log parameters
    falls: float | None = None  # the first size at which accuracy is low again, if there is one

    @property
    def place(self) -> float:
        """The midpoint or, where it is censored, the size that it lies beyond."""
        return self.midpoint or (self.largest if self.censored == "above" else self.smallest)

    @property
    def log_low(self) -> float:
        """With `log_high`, the interval in log parameters. A censored one starts at the edge."""
        low = self.largest if self.censored == "above" else self.low
        return math.log(low) if low else -math.inf

    @property
    def log_high(self) -> float:
        return math.log(self.smallest if self.censored == "below" else self.high or math.inf)

    def __str__(self) -> str:
        again = f", but low again at {self.falls:,.0f}" if self.falls else ""
        if self.censored:
            return f"{self.censored} {self.place:,.0f}{again}"
        high = "unbounded" if self.high == math.inf else f"{self.high:,.0f}"
        return f"{self.midpoint:,.0f} ({self.low:,.0f} to {high}){again}"


def fit_transition(parameters: ArrayLike, accuracy: ArrayLike, baseline: float) -> Transition:
    """The midpoint of a sigmoid in log parameters that rises from the baseline to 1.

    `parameters` is (sizes,) and `accuracy` (sizes, seeds), with NaN for a missing run.
    If accuracy falls again, this fits the first rise, and warns.
    """
    found = fit(parameters, accuracy, baseline)
    if found.falls:
        notice(f"accuracy falls again at {found.falls:,.0f} parameters, so this is its first rise")
    return found


def fit(
    parameters: ArrayLike, accuracy: ArrayLike, baseline: float, first_rise: bool = True
) -> Transition:
    """Internal: without the warning. Without `first_rise`, it fits every size even so."""
    sizes, share = _checked(parameters, accuracy, baseline)
    means = np.nanmean(share, axis=1)
    best = np.maximum.accumulate(means)
    fallen = sizes[(best > 0.5) & (means < best - np.where(means < 0.5, FALL / 2, FALL))]
    falls = float(fallen[0]) if len(fallen) else None
    kept = sizes < falls if falls and first_rise and falls > sizes[0] else slice(None)
    return replace(_fitted(sizes[kept], share[kept]), falls=falls)


def _fitted(sizes: Array, share: Array) -> Transition:
    x, tried = np.log(sizes), (float(sizes[0]), float(sizes[-1]))
    middle, slope = _fit(x.tobytes(), share.tobytes())
    if math.isinf(middle):
        return Transition(None, None, None, "above" if middle > 0 else "below", *tried)

    enough = [seed for seed in share.T if len(set(x[~np.isnan(seed)])) >= FEWEST_SIZES]
    own = np.array([_fit(x.tobytes(), seed.tobytes())[0] for seed in enough])
    low, high = -math.inf, math.inf
    if len(own) > 1:
        # A censored seed spreads at least as far as the edge, and leaves its own side open.
        error = np.clip(own, x[0], x[-1]).std(ddof=1) / math.sqrt(len(own))
        reach = stats.t.ppf(0.975, len(own) - 1) * error
        low = low if low in own else middle - reach
        high = high if high in own else middle + reach

    means = np.nanmean(share, axis=1)
    if ((means > RISE[0]) & (means < RISE[1])).sum() < 2:  # a jump: it lies anywhere in the gap
        low = min(low, x[x < middle - 1e-9].max(initial=x[0]))
        high = max(high, x[x > middle + 1e-9].min(initial=x[-1]))
    return Transition(math.exp(middle), math.exp(low), math.exp(high), None, *tried, slope)


def _checked(parameters: ArrayLike, accuracy: ArrayLike, baseline: float) -> tuple[Array, Array]:
    """The sizes that have a run, rising, and each run's share of the way from the baseline to 1."""
    sizes, values = np.asarray(parameters, float), np.asarray(accuracy, float)
    if sizes.ndim != 1 or values.ndim != 2 or len(values) != len(sizes):
        raise BadInput(
            f"shapes must be (sizes,) and (sizes, seeds), not {sizes.shape} and {values.shape}"
        )
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise BadInput("parameter counts must be above 0")
    if not 0 <= baseline < 1 or ((values < 0) | (values > 1)).any():
        raise BadInput("accuracies must be shares from 0 to 1, and the baseline below 1")
    rows = [row for row in np.argsort(sizes) if not np.isnan(values[row]).all()]
    if (count := len(set(sizes[rows]))) < FEWEST_SIZES:
        raise BadInput(f"too few sizes for a fit: {count}, and it takes {FEWEST_SIZES}")
    return sizes[rows], (values[rows] - baseline) / (1 - baseline)


@lru_cache(maxsize=4096)  # several questions fit the same curves; hence bytes, which can be hashed
def _fit(log_sizes: bytes, shares: bytes) -> tuple[float, float]:
    """The log midpoint and the slope. The midpoint is ±∞ if it is not within the sizes tried."""
    x = np.frombuffer(log_sizes)
    share = np.frombuffer(shares).reshape(len(x), -1)
    rows, columns = np.nonzero(~np.isnan(share))
    at, y = x[rows], share[rows, columns]
    means = np.nanmean(share[np.unique(rows)], axis=1)
    if means.max() < 0.5 or means.min() > 0.5:
        return math.copysign(math.inf, 0.5 - means.max()), math.nan

    # A steep sigmoid has flat error almost everywhere, so start from the best point of a grid.
    middles = np.linspace(at[0] - 1, at[-1] + 1, 41)[:, None, None]
    slopes = np.geomspace(0.5, 16, 6)[:, None]
    errors = ((special.expit(slopes * (at - middles)) - y) ** 2).sum(axis=2)
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    middle, slope = optimize.least_squares(
        lambda p: special.expit(p[1] * (at - p[0])) - y,
        [middles[row, 0, 0], slopes[column, 0]],
        bounds=([at[0] - 10, 0.1], [at[-1] + 10, 30]),
    ).x
    if not at[0] <= middle <= at[-1]:
        return math.copysign(math.inf, middle - at[0]), math.nan
    return float(middle), float(slope)
