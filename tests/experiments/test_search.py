"""The search for transitions, on planted curves and through the commands."""

import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import lab
from experiments.lab import records
from experiments.lab.analysis import groups
from experiments.lab.analysis.transitions import fit
from experiments.lab.sweeps import grid, sweep
from experiments.lab.sweeps.search import Ladder, next_sizes, search
from tests.commands import output_of, script
from tests.experiments import planted
from tests.experiments.test_fits import BASELINE, SIZES, gradual, jump, learners_and_not
from tests.experiments.tiny import TINY


def searched(accuracy):
    """(sizes, seeds), with NaN for every run that the search does without."""
    seen, rungs = np.full_like(accuracy, np.nan), list(range(len(accuracy)))
    while True:
        shares = (seen.T - BASELINE) / (1 - BASELINE)
        known = [{at: x for at, x in enumerate(seed) if not np.isnan(x)} for seed in shares]
        wanted = next_sizes([Ladder(rungs, each) for each in known])
        if not any(wanted):
            return seen
        for seed, sizes in enumerate(wanted):
            assert np.isnan(seen[sizes, seed]).all()
            seen[sizes, seed] = accuracy[sizes, seed]


@pytest.mark.parametrize(
    "world, seeds", [(gradual, 3), (jump, 3), (learners_and_not, 3), (gradual, 5)]
)
def test_intervals_keep_their_coverage_with_about_half_the_runs(world, seeds):
    random, covered, widths, used = np.random.default_rng(0), [], [], []
    for truth in np.geomspace(5_000, 25_000, 120):
        seen = searched(random.binomial(1000, world(random, truth, seeds)) / 1000)
        found = fit(SIZES, seen, BASELINE)
        covered.append(math.exp(found.log_low) <= truth <= math.exp(found.log_high))
        widths.append(math.exp(found.log_high - found.log_low))
        used.append(np.isfinite(seen).mean())
    assert np.mean(covered) >= 0.9  # as for the whole grid
    assert np.median(widths) < (12 if world is learners_and_not else 4)
    assert np.mean(used) < 0.5


@given(st.lists(st.integers(0, 8), min_size=1, max_size=5))
def test_each_seed_is_followed_to_its_own_jump_or_to_the_end_of_the_grid(firsts):
    seen = searched(np.where(np.arange(8)[:, None] >= firsts, 1.0, BASELINE))
    for first, seed in zip(firsts, seen.T, strict=True):
        assert np.isfinite(seed[max(first - 1, 0) : first + 1]).all()
        if any(0 < each < 8 for each in firsts):  # so that it counts in the interval
            assert np.isfinite(seed).sum() >= 3
    assert np.isfinite(seen).any(axis=1).sum() >= 3


def planted_sweep(midpoints, fails=()):
    def obtain(wanted):
        outcome = sweep.Outcome()
        for s in wanted:
            if (s.width, s.seed) in fails:
                outcome.failures[s.identity] = FloatingPointError()
                continue
            accuracy = 0.1 + 0.9 / (1 + (midpoints[s.ops, s.layers] / s.parameter_count()) ** 3)
            outcome.records[s.identity] = planted.run(
                s.ops, s.width, s.seed, accuracy, layers=s.layers
            )
        return outcome

    return obtain


def test_each_task_and_depth_gets_its_own_search():
    truths = {("max", 1): 900, ("max", 2): 2_000, ("sum", 1): 1e9, ("sum", 2): 40_000}
    planned = grid.runs({"layers": [1, 2]}, {"ops": ["max", "sum"]})
    asked, outcome = search(planned, planted_sweep(truths))
    assert {s.identity for s in asked} == outcome.records.keys()
    found = {name: c.transition for name, c in groups.curves(outcome.records.values()).items()}
    assert found.pop("sum, layers=1").censored == "above"
    assert sorted(each.midpoint for each in found.values()) == pytest.approx([900, 2_000, 40_000])
    never = [(s.width, s.seed) for s in asked if (s.ops, s.layers) == ("sum", 1)]
    assert never == [(16, 0), (32, 0), (48, 0), (64, 0), (64, 1), (64, 2)]


@pytest.mark.parametrize("fails", [[(16, 0)], [(12, 1), (16, 1)], [(w, 0) for w in grid.WIDTHS]])
def test_a_failed_run_is_reported_and_passed_over(fails):
    planned = grid.runs({}, {"ops": ["max"]})
    asked, outcome = search(planned, planted_sweep({("max", 2): 6_000}, fails))
    assert outcome.failures and len(asked) == len(outcome.records) + len(outcome.failures)
    (curve,) = groups.curves(outcome.records.values()).values()
    assert curve.transition.midpoint == pytest.approx(6_000)


def test_the_command_and_python_train_the_same_part_of_the_grid(tmp_path):
    widths = [2, 4, 6, 8, 10, 12]
    command = ["sweep", "--tasks", "sum", "--quick", "--search", "--out", tmp_path]
    command += ["--widths", ",".join(map(str, widths))]
    assert "12 runs to train" in output_of(*command, "--dry-run", run=script)
    table = output_of(*command, run=script)
    assert "above" in table and "MISSING" not in table
    with (tmp_path / "sweep.csv").open(encoding="utf-8-sig") as file:
        trained = [(int(row["width"]), int(row["seed"])) for row in csv.DictReader(file)]
    assert trained == [(6, 0), (10, 0), (12, 0), (12, 1)]
    assert len(list(tmp_path.glob(f"*/{records.RESULT}"))) == 4

    next(tmp_path.glob(f"*-w12-l1-s1-*/{records.RESULT}")).unlink()
    redrawn = script(*command, "--redraw")
    assert redrawn.returncode == 1 and "1 RUNS ARE MISSING" in redrawn.stdout

    given = TINY | {"ops": "sum", "width": widths, "seeds": 2, "workers": 1, "progress": False}
    runs = lab.sweep(**given, search=True, out=tmp_path / "python")
    assert [(row["width"], row["seed"]) for row in lab.table(runs)] == trained
