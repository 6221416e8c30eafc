"""Our transitions beside the study's, on records with the answer planted."""

import re

import pytest

from experiments.lab.analysis import ALL3
from experiments.lab.studies import readings
from tests.experiments import planted

PAPER = {"protocol": "paper"}
CONTROL = planted.curve(ALL3, 5_000, layers=4, **PAPER)


def curves_of(runs):
    return planted.setups("readings", runs + CONTROL)["paper"]


def midpoints(runs):
    found = readings.readings(curves_of(runs)["sum"])
    return {name: curve.transition.midpoint for name, curve in found.items()}


def test_the_implied_transitions_lie_on_the_laws_that_the_study_prints():
    for task, length in readings.STUDY_KC.items():
        assert 18 * readings.implied(task)["revised"] ** 0.34 == pytest.approx(length)
    assert 13.5 * readings.implied("sum")["symbolic"] ** 0.34 == pytest.approx(680)
    assert "symbolic" not in readings.implied(ALL3)


def test_each_reading_finds_the_transition_planted_for_it():
    def scored(midpoint):
        runs = planted.curve("sum", midpoint, **PAPER)
        return [run["by_task"]["sum"]["accuracy"] for run in runs]

    def scores(study, strict):
        return {"by_task": {"sum": {"study_accuracy": study, "accuracy": strict, "baseline": 0.1}}}

    columns = planted.curve("sum", 1, **PAPER), *map(scored, (20_000, 40_000, 10_000, 5_000))
    runs = []
    for run, stop, strict, best, end in zip(*columns, strict=True):
        at_stop = run | scores(stop, strict) | {"at_best": scores(best, 0)}
        runs.append(run | scores(end, 0) | {"study_accuracy": end, "at_stop": at_stop})
    found = midpoints(runs)
    assert found.pop("without embeddings") < 18_000
    planted_at = {"as we read it": 20_000, "on unseen equations": 40_000}
    planted_at |= {"at the best check": 10_000, "past the stop rule": 5_000}
    assert found == pytest.approx(planted_at, rel=0.02)


def test_numbers_of_layers_are_fitted_apart_and_idle_readings_left_out():
    runs = planted.curve("sum", 40_000, **PAPER) + planted.curve("sum", 10_000, layers=4, **PAPER)
    found = midpoints(runs)
    assert 15_000 < found.pop("as we read it") < 27_000
    del found["without embeddings"]
    planted_at = {"2-layer models alone": 40_000, "4-layer models alone": 10_000}
    assert found == pytest.approx(planted_at, rel=0.02)


@pytest.mark.parametrize(
    ("midpoint", "shares"),
    [(50_742, r"0\.50× +1\.17×"), (10**8, r"above 4\.\d\d× +above 9\.\d\d×")],
)
def test_the_table_sizes_the_difference_and_keeps_a_bound_a_bound(midpoint, shares):
    text, _ = readings.show(curves_of(planted.curve("sum", midpoint, **PAPER)))
    assert re.search(rf"^sum, as we read it .* {shares}$", text, re.MULTILINE)
