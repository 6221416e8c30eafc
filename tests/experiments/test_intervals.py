"""Intervals over seeds, the power law and forecasts, against SciPy and simulated runs."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from experiments import lab


def measured(n, factor=1.0):
    return lab.Transition(n, n / factor, n * factor, None, 1, 1e9)


def above(n):
    return lab.Transition(None, None, None, "above", 1, n)


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high))


def test_intervals_are_those_of_scipys_t_tests():
    a, b = np.random.default_rng(0).normal(size=(2, 5))
    first, second = dict(enumerate(a)), dict(enumerate(b))
    assert stats.ttest_1samp(a, 0).confidence_interval() == ends(lab.mean(first))
    assert stats.ttest_rel(a, b).confidence_interval() == ends(lab.difference(first, second))
    welch = stats.ttest_ind(a, b[:3], equal_var=False).confidence_interval()
    assert welch == ends(lab.difference(first, dict(enumerate(b[:3]))))


def test_groups_without_spread_still_have_a_difference():
    ones, halves = dict.fromkeys(range(3), 1.0), dict.fromkeys(range(4), 0.5)
    assert lab.difference(ones, halves) == lab.Estimate(0.5, 0.5, 0.5)
    spread = dict(enumerate([0.0, 1.0, 3.0, 8.0]))  # Welch's interval is then that of its mean
    found = lab.difference(spread, dict.fromkeys(range(3), 0.0))
    assert (found.low, found.high) == ends(lab.mean(spread))


def test_two_seeds_give_no_interval():
    two, three = {0: 1.0, 1: 2.0}, {0: 1.0, 1: 2.0, 2: 4.0}
    assert lab.mean(three) and not (lab.mean(two) or lab.difference(three, two))


def test_means_differences_and_weighted_sums_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        a, b = dict(enumerate(random.normal(1, 1, 5))), dict(enumerate(random.normal(3, 2, 8)))
        combined = lab.weighted_sum([(2, lab.mean(a)), (-1, lab.mean(b))])
        truths = (lab.mean(a), 1), (lab.difference(a, b), -2), (combined, -1)
        covered.append([found.low <= truth <= found.high for found, truth in truths])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.03)


def test_a_weighted_sum_adds_reaches_in_quadrature_on_each_side():
    found = lab.weighted_sum([(1, lab.Estimate(10, 7, math.inf)), (-2, lab.Estimate(1, 0, 3))])
    assert (found.value, found.low, found.high) == (8, 3, math.inf)


def law(complexities, fits):
    return lab.PowerLaw(dict(enumerate(complexities)), dict(enumerate(fits)))


def test_a_clean_power_law_is_recovered_and_a_censored_task_does_not_move_it():
    sizes = np.array([300, 2_000, 9_000])
    found = law([*18 * sizes**0.34, 900], [*(measured(n, 1.2) for n in sizes), above(1_000)])
    assert (found.coefficient, found.exponent.value) == pytest.approx((18, 0.34))
    assert found.exponent.low < 0.33 and found.exponent.high > 0.35  # from the seeds alone
    assert not law([128, 140, 443], [above(900), measured(2_500), above(900)])


def test_a_transition_that_is_open_above_opens_only_the_exponents_low_side():
    sizes = np.array([300, 2_000, 9_000])
    fits = [measured(n, 1.2) for n in sizes]
    closed = law(18 * sizes**0.34, fits).exponent
    found = law(18 * sizes**0.34, [*fits[:2], replace(fits[2], high=math.inf)]).exponent
    assert (found.low, found.high) == (0, closed.high)


@pytest.mark.parametrize("tasks", [3, 15])
def test_the_laws_intervals_cover_its_exponent_and_an_unseen_tasks_transition(tasks):
    random, truths, covered = np.random.default_rng(0), np.geomspace(1e3, 1e5, tasks + 1), []
    *complexities, unseen = 18 * truths**0.34
    for _ in range(400):
        *seen, hidden = truths * random.lognormal(0, 0.3, tasks + 1)
        found = law(complexities, map(measured, seen))
        b, n = found.exponent, found.predict(unseen)
        covered.append([b.low <= 0.34 <= b.high, n.low <= math.log(hidden) <= n.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_forecast_through_bounds_recovers_the_line_that_least_squares_misses():
    x = np.linspace(0, 2, 200)
    y = 7 + 2 * x + np.random.default_rng(0).normal(0, 0.3, 200)
    whole = dict(enumerate(map(measured, np.exp(y))))
    cut = whole | {at: above(math.exp(9.5)) for at in np.flatnonzero(y > 9.5)}

    def line(fits, slope=None):
        return [*lab.forecast(dict(enumerate(x)), fits, slope).values()]

    assert line(whole) == pytest.approx(np.polyval(np.polyfit(x, y, 1), x))
    assert stats.linregress(x, np.minimum(y, 9.5)).slope < 1.5
    assert line(cut) == pytest.approx(7 + 2 * x, abs=0.15)
    assert line(cut, slope=2) == pytest.approx(7 + 2 * x, abs=0.06)


def test_a_forecast_beyond_a_bound_has_no_error():
    fits = {"beyond": above(100), "short": above(400), "measured": measured(100)}
    found = lab.misses(dict.fromkeys(fits, math.log(200)), fits)
    assert [*found.values()] == pytest.approx([0, math.log(2), math.log(2)])
