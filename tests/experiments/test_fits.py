"""The fits against planted truths."""

import math

import numpy as np
import pytest
from scipy.special import expit

from experiments.lab.analysis.curves import Curve
from experiments.lab.analysis.power_law import PowerLaw
from experiments.lab.analysis.transitions import Transition, fit_transition
from experiments.lab.training.summary import heading
from tests.experiments.tiny import tiny

SIZES = np.array([24 * w * w + 126 * w + 20 for w in (4, 8, 12, 16, 24, 32, 48, 64)])
BASELINE = 0.2


def planted(midpoints, slope):
    """(sizes, seeds), with a midpoint for each seed."""
    return BASELINE + (1 - BASELINE) * expit(slope * np.log(SIZES[:, None] / np.array(midpoints)))


def gradual(random, truth, seeds):
    return planted(truth * np.exp(random.normal(0, 0.25, seeds)), 2.5)


def jump(random, truth, seeds):
    return planted(truth * np.exp(random.normal(0, 0.03, seeds)), 40)


def learners_and_not(random, truth, seeds):
    """Each run learns everything or nothing; at the true midpoint, half of them do."""
    learns = random.random((len(SIZES), seeds)) < expit(3 * np.log(SIZES / truth))[:, None]
    return np.where(learns, 1, BASELINE)


@pytest.mark.parametrize(
    "world, seeds", [(gradual, 3), (jump, 3), (learners_and_not, 3), (gradual, 5)]
)
def test_intervals_cover_the_truth_and_still_say_something(world, seeds):
    random, covered, widths = np.random.default_rng(0), [], []
    for truth in np.geomspace(5_000, 25_000, 120):
        fit = fit_transition(
            SIZES, random.binomial(1000, world(random, truth, seeds)) / 1000, BASELINE
        )
        covered.append(fit.low <= truth <= fit.high)
        widths.append(fit.high / fit.low if fit.low else math.inf)
    assert np.mean(covered) >= 0.9  # 95%, less 2.5 standard errors of this count
    assert np.median(widths) < (12 if world is learners_and_not else 4)


def test_a_clean_curve_gives_its_midpoint_in_any_order_and_with_gaps():
    accuracy = planted([9000] * 3, 2)
    accuracy[2, 1] = accuracy[5] = np.nan
    fit = fit_transition(SIZES[::-1].tolist(), accuracy[::-1].tolist(), BASELINE)
    assert (fit.midpoint, fit.slope) == pytest.approx((9000, 2), rel=1e-4)


def test_a_jump_gets_the_whole_gap():
    fit = fit_transition(SIZES, planted([11_000] * 3, 100), BASELINE)
    assert (fit.low, fit.high) == pytest.approx((SIZES[3], SIZES[4]))


@pytest.mark.parametrize("midpoint, side", [(130_000, "above"), (1e9, "above"), (700, "below")])
def test_a_midpoint_outside_the_sizes_is_censored_not_extrapolated(midpoint, side):
    fit = fit_transition(SIZES, planted([midpoint] * 3, 2), BASELINE)
    assert (fit.midpoint, fit.low, fit.high, fit.censored) == (None, None, None, side)
    assert str(fit) == ("above 106,388" if side == "above" else "below 908")


def test_a_seed_that_never_learns_and_a_single_seed_leave_the_interval_open():
    fit = fit_transition(SIZES, planted([9000, 9000, 1e9], 3), BASELINE)
    assert 0 < fit.low < fit.midpoint < fit.high == math.inf
    alone = fit_transition(SIZES, planted([9000], 3), BASELINE)
    assert (alone.low, alone.high) == (0, math.inf)


@pytest.mark.parametrize(
    "sizes, accuracy, cause",
    [
        ([10, 20], [[0.2], [1]], "too few sizes"),
        ([10, 20, 30], [[0.2], [np.nan], [1]], "too few sizes"),
        ([10, 20, 30], [0.2, 0.5, 1], "shapes"),
        ([10, 20, 30], [[20], [50], [100]], "shares"),
        ([0, 20, 30], [[0.2], [0.5], [1]], "above 0"),
    ],
)
def test_unusable_input_gets_a_message(sizes, accuracy, cause):
    with pytest.raises(ValueError, match=cause):
        fit_transition(sizes, accuracy, BASELINE)


@pytest.mark.parametrize("change", [{"steps": 31}, {"context": 65}, {"repeats": True}])
def test_a_fit_never_mixes_budgets_contexts_or_data(change):
    with pytest.raises(ValueError, match="cannot mix"):
        Curve("max", [heading(tiny()), heading(tiny(width=12, **change))])


def known(n, factor=1.2):
    return Transition(n, n / factor, n * factor, None, 1, 1e9)


def law(complexities, transitions):
    return PowerLaw(dict(enumerate(complexities)), dict(enumerate(transitions)))


def test_a_clean_power_law_is_recovered():
    found = law([18 * n**0.34 for n in (300, 2000, 9000)], map(known, (300, 2000, 9000)))
    assert str(found).startswith("18·n^0.340") and "R² 1.00" in str(found)
    assert found.exponent.low < 0.34 < found.exponent.high


@pytest.mark.parametrize("tasks", [3, 15])
def test_the_intervals_cover_the_exponent_and_a_censored_tasks_transition(tasks):
    random, truths = np.random.default_rng(0), np.geomspace(1_000, 100_000, tasks + 1)
    above, covered = Transition(None, None, None, "above", 900, 1_000), []
    for _ in range(400):
        *seen, hidden = truths * random.lognormal(0, 0.3, tasks + 1)
        found = law(18 * truths**0.34, [*(known(n, 1.0) for n in seen), above])
        b, n = found.exponent, found.predict(tasks)
        covered.append([b.low <= 0.34 <= b.high, n.low <= math.log(hidden) <= n.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_censored_task_does_not_move_the_fit_and_one_task_gives_none():
    above, two = Transition(None, None, None, "above", 900, 100_000), [known(1500), known(2500)]
    found = law([128, 140, 443], [*two, above])
    assert (found.exponent, found.censored) == (law([128, 140], two).exponent, {2: above})
    assert found.exponent.value == pytest.approx(math.log(140 / 128) / math.log(2500 / 1500))
    assert str(law([128, 140, 443], [above, known(2500), above])).startswith("no power law")


@pytest.mark.parametrize("after", [[0.1, 0.1], [0.5, 0.1], [0.1, 0.99]])
def test_a_curve_that_falls_again_gives_its_first_rise_and_a_warning(after):
    sizes, rise = [100, 200, 400, 800, 1600, 3200], [0.1, 0.4, 0.95, 0.99]
    with pytest.warns(UserWarning, match="falls again at 1,600"):
        fit = fit_transition(sizes, np.c_[rise + after], 0.1)
    assert fit.midpoint == fit_transition(sizes[:4], np.c_[rise], 0.1).midpoint
    assert 200 < fit.midpoint < 400 and "low again at 1,600" in str(fit)
