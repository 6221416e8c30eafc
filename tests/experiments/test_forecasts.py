"""The test of the power law at other moduli, in worlds whose answer is known."""

import math

import numpy as np
import pytest
from scipy import stats

from experiments.lab import records
from experiments.lab.analysis import forecasts, results
from experiments.lab.analysis.transitions import Transition
from experiments.lab.studies import difficulty, moduli, plain
from experiments.lab.studies.question import crossed
from experiments.lab.sweeps import sweep
from experiments.lab.sweeps.search import search
from tests.commands import ROOT
from tests.experiments import planted


def measured(n, reach=1.1):
    return Transition(n, n / reach, n * reach, None, 1, 1e9)


def above(n):
    return Transition(None, None, None, "above", 1, n)


def test_a_line_through_bounds_recovers_the_slope_that_least_squares_misses():
    x = np.linspace(0, 2, 200)
    y = 7 + 2 * x + np.random.default_rng(0).normal(0, 0.3, 200)
    whole = dict(enumerate(map(measured, np.exp(y))))
    cut = whole | {at: above(math.exp(9.5)) for at in np.flatnonzero(y > 9.5)}
    oracle = stats.linregress(x, y)
    assert forecasts.line(x, whole) == pytest.approx((oracle.intercept, oracle.slope))
    assert forecasts.line(x, cut) == pytest.approx((7, 2), abs=0.1)
    assert stats.linregress(x, np.minimum(y, 9.5)).slope < 1.5
    assert forecasts.line(x, cut, slope=2) == pytest.approx((7, 2), abs=0.06)


def test_a_forecast_beyond_a_bound_has_no_error():
    assert forecasts.miss(math.log(200), above(100)) == 0
    assert forecasts.miss(math.log(50), above(100)) == pytest.approx(math.log(2))
    assert forecasts.miss(math.log(200), measured(100)) == pytest.approx(math.log(2))


def test_the_contrast_of_primes_ignores_a_trend_and_a_bound_opens_its_side():
    fits = {M: measured(M**2 * (3 if M in (7, 13) else 1)) for M in moduli.MODULI}
    found = forecasts.contrast(moduli.prime_weights(), fits)
    assert found.value == pytest.approx(math.log(3)) and 0 < found.low < found.high < math.inf
    bounded = forecasts.contrast(moduli.prime_weights(), fits | {16: above(256)})
    assert bounded.low == -math.inf and bounded.high < math.inf


def world(transition):
    runs = []
    for at, (cell, arm) in enumerate(moduli.ARMS.items()):
        n = transition(cell) * (1.05, 0.95, 1)[at % 3]
        runs += planted.curve(cell.task, n, protocol="repeats", modulus=arm["modulus"])
    for run in runs:
        if run["settings"]["ops"] == moduli.TABLE:
            run["settings"]["table_seed"] = run["settings"]["seed"]
    curves = planted.setups("moduli", runs)["repeats"]
    return {part.name: part.verdict for part in moduli.tests(curves)}, next(moduli.answer(curves))


def by_law(cell):
    return moduli.complexity(cell) ** 2 / 10


def test_where_kc_decides_the_law_extends_and_beats_its_rivals():
    verdicts, said = world(by_law)
    assert said.startswith("The law extends, ")
    assert {v for name, v in verdicts.items() if name.startswith("with ")} == {"supported"}


def test_where_the_modulus_decides_it_does_not():
    verdicts, said = world(
        lambda cell: by_law(cell._replace(modulus=10)) * (cell.modulus / 10) ** 3
    )
    assert said.startswith("The law does not extend")
    verdicts, said = world(lambda cell: by_law(cell) * (4 if cell.modulus in (7, 13) else 1))
    assert said.startswith("The law does not extend")
    assert verdicts["med: prime moduli over composite ones, above 1"] == "supported"


def test_the_predictions_in_the_docs_are_those_of_the_records_at_modulus_10():
    """To within what another build of zlib does to KC."""
    (curves,) = moduli.QUESTION.setups(results.read(records.COMMITTED))
    law = moduli.law(moduli.transitions(curves))
    lines = (ROOT / "docs/moduli.md").read_text("utf-8").replace(",", "").splitlines()
    rows = {cells[0]: cells for line in lines if (cells := line.strip("| ").split(" | "))}
    for cell in moduli.NEW:
        stated = int(rows[str(cell)][2].split()[0])
        assert stated == pytest.approx(math.exp(law[cell].value), rel=0.06)


@pytest.mark.parametrize("study, protocol", [(moduli, "repeats"), (difficulty, "laptop")])
def test_the_recorded_runs_are_just_those_that_the_search_asks_for(study, protocol):
    arms = {cell: study.ARMS[cell] for cell in study.NEW}
    grid = crossed(arms, plain.grid(["max"], study.WIDTHS, protocol=protocol))
    asked, outcome = search(grid, lambda runs: sweep.survey(runs, records.COMMITTED)[0])
    assert {run.identity for run in study.SEARCHED} == {run.identity for run in asked}
    assert all(map(outcome.has, asked))
