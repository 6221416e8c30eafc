"""How well a quantity x forecasts transitions n that it has not seen, by log n = a + b · log x.

A censored transition stays in as a bound, in the fit and in the error.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from experiments.lab.analysis.curves import Key
from experiments.lab.analysis.transitions import Transition
from experiments.lab.analysis.verdicts import Estimate, mean
from minigpt.backend import Array


class Line(NamedTuple):
    intercept: float
    slope: float

    def at(self, x: float) -> float:
        return self.intercept + self.slope * x


def line(
    x: Mapping[Key, float], fits: Mapping[Key, Transition], slope: float | None = None
) -> Line:
    """Of log n on x, by maximum likelihood with normal errors. Without bounds that is least
    squares; a bound counts with the chance of lying beyond it. A slope that is given stays."""
    at, y = np.array([x[key] for key in fits]), np.log([fit.place for fit in fits.values()])
    side = np.array([{"above": 1, "below": -1}.get(f.censored or "", 0) for f in fits.values()])
    centre = at.mean()
    first = stats.linregress(at, y).slope if slope is None and np.ptp(at) else slope or 0.0

    def surprise(p: Array) -> float:
        z = (p[0] + p[1] * (at - centre) - y) / math.exp(p[2])
        return -float(
            np.where(side, stats.norm.logcdf(side * z), stats.norm.logpdf(z) - p[2]).sum()
        )

    height, found = y.mean(), first
    if side.any():
        free = (None, None) if slope is None and np.ptp(at) else (first, first)
        bounds = [(None, None), free, (-3, 3)]
        height, found, _ = optimize.minimize(surprise, [height, first, 0], bounds=bounds).x
    return Line(float(height - found * centre), float(found))


def miss(predicted: float, fit: Transition) -> float:
    """In log parameters. A forecast that lies beyond a bound, as the transition does, has none."""
    gap = predicted - math.log(fit.place)
    return {"above": max(-gap, 0), "below": max(gap, 0)}.get(fit.censored or "", abs(gap))


def error_ratio(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """Of two predictors' misses on the same cells, with its t interval over those cells."""
    gaps = {at: a - b for at, (a, b) in enumerate(zip(first, second, strict=True))}
    return replace(mean(gaps, "cells"), logarithm=True, seeds=0)


def apart(predicted: Estimate, fit: Transition) -> bool:
    """Whether their intervals do not even overlap."""
    return bool(predicted.high < fit.log_low or predicted.low > fit.log_high)


def inside(predicted: Estimate, fit: Transition) -> bool:
    """To agree with a bound is not to be inside."""
    return not fit.censored and bool(predicted.low <= math.log(fit.place) <= predicted.high)


def contrast(weights: Mapping[Key, float], fits: Mapping[Key, Transition]) -> Estimate:
    """Σ weight · log n. The transitions' own reaches add in quadrature, on each side apart."""
    value, down, up = 0.0, [], []
    for key, weight in weights.items():
        place = math.log((fit := fits[key]).place)
        reaches = weight * (fit.log_low - place), weight * (fit.log_high - place)
        value += weight * place
        down.append(min(reaches))
        up.append(max(reaches))
    return Estimate("", value, value - math.hypot(*down), value + math.hypot(*up), logarithm=True)
