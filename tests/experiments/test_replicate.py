"""The replication's plan, and the command that trains what it lacks."""

from collections import Counter
from dataclasses import replace

import pytest

from experiments import replicate
from experiments.lab import records
from experiments.lab.analysis import results
from experiments.lab.sweeps import sweep
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import contents

FOLDER = records.COMMITTED.with_name("replication")


def ended(runs, accuracy=0.95, seconds=1):
    """Each at that accuracy, and then lost in a spike."""
    points = [{"validation_loss": 1, "accuracy": accuracy}, {"validation_loss": 2, "accuracy": 0}]
    return {run.identity: {"history": points, "seconds": seconds} for run in runs}


def test_an_earlier_run_counts_only_if_it_took_as_many_steps():
    left = replicate.missing({})
    counted = Counter((s.ops, s.width) for s in replicate.A if s not in left["A"])
    assert counted == {
        ("max", 12): 1,
        ("med", 8): 2,
        ("med", 12): 3,
        ("med", 16): 2,
        ("med", 24): 1,
        ("max,med,sum", 12): 1,
        ("max,med,sum", 16): 3,
        ("sum", 24): 5,
        ("sum", 48): 5,
    }
    assert [len(left[part]) for part in "ABC"] == [88 - 23, 5 * 3 * 5 + 6 * 4 * 3, 5]
    assert [run.width for run in left["A"][:8]] == [96] * 3 + [64] * 5
    assert len({run.ops for run in left["A"] + left["B"]}) == 15


def test_a_task_gets_the_next_width_until_its_seeds_have_learned():
    own = ended(replicate.B)
    assert not replicate.missing(own)["B"]
    own |= ended([s for s in replicate.B if (s.ops, s.width, s.seed) == ("min", 16, 2)], 0.6)
    for width in 24, 32, 48, 64, 96:
        wider = replicate.missing(own)["B"]
        assert [(s.ops, s.width, s.seed) for s in wider] == [("min", width, n) for n in range(5)]
        assert not replicate.missing(own | ended(wider))["B"]
        assert replicate.missing(own | ended(wider[:4], 0.1))["B"] == wider[4:]
        own |= ended(wider, 0.1)
    assert not replicate.missing(own)["B"]


def test_a_further_seed_begins_only_within_the_budget_and_is_then_completed():
    third = replicate.missing(own := ended(replicate.B))["B, seed 3"]
    assert len(third) == 24 and set(third) <= set(replicate.POSSIBLE)
    spent = 45 * 3600
    assert list(replicate.missing(own | ended(replicate.C[:1], seconds=spent))) == ["A", "C", "B"]
    left = replicate.missing(own | ended(third[:1], seconds=spent))
    assert left["B, seed 3"] == third[1:] and "B, seed 4" not in left


def test_the_weights_to_keep_are_of_each_tasks_narrowest_model_that_learned():
    runs = [run for run in replicate.A if run.ops == "max" and run.seed == 1]
    own = ended(runs[:1], 0.8) | ended(runs[1:]) | ended(replicate.C[:1], 0.8)
    assert replicate.to_keep(own) == [sweep.name_of(runs[1])]


@pytest.fixture
def small(monkeypatch):
    sizes = {"steps": 4, "batch": 2, "context": 16, "train_equations": 90}
    sizes |= {"validation_equations": 4, "test_equations": 4}
    a, b, c = (replace(r[0], width=4, **sizes) for r in (replicate.A, replicate.B, replicate.C))
    plan = {"A": [a], "B": [b], "C": [c], "POSSIBLE": [a, b, c, replace(b, width=6)]}
    for name, value in (plan | {"WIDTHS": [4, 6], "OTHERS": [b.ops]}).items():
        monkeypatch.setattr(replicate, name, value)
    return plan["POSSIBLE"]


def test_one_command_trains_what_is_missing_and_then_nothing(small, tmp_path, no_workers):
    assert "to train" in output_of("replicate", "--out", tmp_path, "--dry-run", run=script)
    assert not contents(tmp_path)
    output_of("replicate", "--out", tmp_path, run=script)
    assert {p.parent.name for p in tmp_path.glob("*/best.npz")} == set(map(sweep.name_of, small))
    trained = contents(tmp_path)
    output_of("replicate", "--out", tmp_path, run=script)
    assert contents(tmp_path) == trained


def test_a_damaged_record_is_named_and_holds_up_no_other_run(small, tmp_path, no_workers):
    records.write_text(sweep.folder_of(tmp_path, small[0]) / records.RESULT, "{")
    done = script("replicate", "--out", tmp_path)
    assert done.returncode == 1 and sweep.name_of(small[0]) in done.stderr
    assert len(list(tmp_path.glob("*/best.npz"))) == 3


@pytest.mark.parametrize("command", ["replicate", "reproduce", "operations"])
def test_a_file_in_the_place_of_the_folder_is_one_error(tmp_path, command):
    (file := tmp_path / "file").touch()
    assert_refused(script(command, "--out", file, "--dry-run"), file)


def test_the_committed_runs_are_planned_whole_and_measured():
    found = sweep.survey(replicate.POSSIBLE, FOLDER)[0]
    runs = results.runs_under(FOLDER)[0]
    assert not found.failures and {run["identity"] for run in runs} == set(found.records)
    for run in runs:
        assert run["steps"] == 20_000 and run["at_best_point"]
        assert records.read_measures(run["folder"], run["identity"])["weights"] == "best.npz"
