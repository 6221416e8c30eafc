"""Fitting a transition: the size at which a task is learned, with its interval over seeds."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from experiments.lab.stats.intervals import Transition, t_margin
from listops.errors import BadInput, notice
from minigpt.backend import Array

__all__ = ["Transition", "fit_transition"]

FEWEST_SIZES = 3
TOO_FEW = f"too few sizes for a fit, which takes {FEWEST_SIZES}"
UNKNOWN = Transition(None, None, None, None, math.nan, math.nan)

# A run's progress is how far its accuracy has come from guessing, 0, to always right, 1.
RISE = 0.1, 0.9  # a size is on the rise if its mean progress lies between these
FALL = 0.4  # a loss of so much progress is a fall; half as much, if it ends below the middle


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
    seeds = max(map(len, rows))
    table = np.array([np.pad(row, (0, seeds - len(row)), constant_values=np.nan) for row in rows])
    fit = fit_sorted(distinct, table, baseline, range(seeds))
    if fit.falls:
        notice(f"accuracy falls again at {fit.falls:,.0f} parameters, so this is its first rise")
    return fit


def fit_sorted(
    sizes: Array, accuracy: Array, baseline: float, seeds: Sequence[int], first_rise: bool = True
) -> Transition:
    """The fit, for sizes in rising order. `first_rise` leaves out the sizes from a fall on."""
    progress = (accuracy - baseline) / (1 - baseline)
    falls = _first_fall(sizes, np.nanmean(progress, axis=1))
    if first_rise and falls and falls > sizes[0]:
        sizes, progress = sizes[sizes < falls], progress[sizes < falls]
    x = np.log(sizes)

    middle, slope = _sigmoid(x.tobytes(), progress.tobytes())
    by_seed = {}
    for seed, column in zip(seeds, progress.T, strict=True):
        if len(set(x[~np.isnan(column)])) >= FEWEST_SIZES:
            by_seed[seed], _ = _sigmoid(x.tobytes(), column.tobytes())
    fit = replace(UNKNOWN, smallest=float(sizes[0]), largest=float(sizes[-1]), falls=falls)
    if math.isinf(middle):
        # A search trains its other seeds only at the last size, so they take the curve's side.
        by_seed = dict.fromkeys(seeds, middle) | by_seed
        return replace(fit, censored="above" if middle > 0 else "below", seeds=by_seed)

    low, high = _interval(middle, list(by_seed.values()), x, np.nanmean(progress, axis=1))
    midpoint, low, high = math.exp(middle), math.exp(low), math.exp(high)
    return replace(fit, midpoint=midpoint, low=low, high=high, slope=slope, seeds=by_seed)


def _first_fall(sizes: Array, means: Array) -> float | None:
    """The first size whose mean progress lies well below that of a smaller one past the middle."""
    best_so_far = np.maximum.accumulate(means)
    allowed_loss = np.where(means < 0.5, FALL / 2, FALL)
    fallen = sizes[(best_so_far > 0.5) & (means < best_so_far - allowed_loss)]
    return float(fallen[0]) if len(fallen) else None


def _interval(
    middle: float, seed_middles: Collection[float], x: Array, means: Array
) -> tuple[float, float]:
    """The ends of the interval around the log midpoint. x has the log sizes."""
    low, high = -math.inf, math.inf
    count = len(seed_middles)
    if count > 1:
        # A censored seed spreads at least as far as the edge, and leaves its own side open.
        deviation = np.clip(list(seed_middles), x[0], x[-1]).std(ddof=1)
        margin = t_margin(deviation / math.sqrt(count), count - 1)
        if -math.inf not in seed_middles:
            low = middle - margin
        if math.inf not in seed_middles:
            high = middle + margin
    on_the_rise = (means > RISE[0]) & (means < RISE[1])
    if on_the_rise.sum() < 2:  # a jump, which may lie anywhere between the sizes beside it
        low = min(low, x[x < middle - 1e-9].max(initial=x[0]))
        high = max(high, x[x > middle + 1e-9].min(initial=x[-1]))
    return low, high


@lru_cache(maxsize=4096)  # several scripts fit the same curves; hence bytes, which can be hashed
def _sigmoid(log_sizes: bytes, progress_by_size: bytes) -> tuple[float, float]:
    """The log midpoint and the slope. The midpoint is ±∞ if it is not within the sizes tried."""
    sizes = np.frombuffer(log_sizes)
    progress = np.frombuffer(progress_by_size).reshape(len(sizes), -1)
    rows, columns = np.nonzero(~np.isnan(progress))
    x, y = sizes[rows], progress[rows, columns]  # a point for each run
    means = np.nanmean(progress[np.unique(rows)], axis=1)
    if means.max() < 0.5:
        return math.inf, math.nan
    if means.min() > 0.5:
        return -math.inf, math.nan

    def errors(middle: Array, slope: Array) -> Array:
        result: Array = scipy.special.expit(slope * (x - middle)) - y
        return result

    # A steep sigmoid has flat error almost everywhere, so start from the best point of a grid.
    middles = np.linspace(x[0] - 1, x[-1] + 1, 41)
    slopes = np.geomspace(0.5, 16, 6)
    squared = (errors(middles[:, None, None], slopes[:, None]) ** 2).sum(axis=2)
    row, column = np.unravel_index(squared.argmin(), squared.shape)
    start = [middles[row], slopes[column]]
    bounds = [x[0] - 10, 0.1], [x[-1] + 10, 30]
    middle, slope = scipy.optimize.least_squares(lambda p: errors(*p), start, bounds=bounds).x
    if not x[0] <= middle <= x[-1]:
        return math.copysign(math.inf, middle - x[0]), math.nan
    return float(middle), float(slope)
