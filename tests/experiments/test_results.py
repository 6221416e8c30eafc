"""Sorting a folder's runs into curves."""

import json
import shutil

import pytest

from experiments.lab import records, results, runs
from experiments.lab.results import DISTINCT, REPEATS
from experiments.lab.state import first_state
from tests.experiments import planted
from tests.experiments.planted import curve, run
from tests.experiments.tiny import tiny


def test_a_curve_never_takes_runs_of_another_budget_or_kind():
    mixed = curve("max", 3e3) + curve("max", 9e3, 2, steps=500) + curve("max", 9e3, no_steps=True)
    setups = planted.results(mixed + curve("max", 2e4, protocol="repeats")).setups()
    assert setups[DISTINCT].curve("max").transition.midpoint == pytest.approx(3e3, rel=0.01)
    assert setups[REPEATS].curve("max").transition.midpoint == pytest.approx(2e4, rel=0.01)
    assert set(setups[DISTINCT].varied(["steps"], "max")) == {(12_000,), (500,)}
    assert not setups[DISTINCT].curve("med").done


def test_the_setup_is_the_one_that_most_runs_share():
    found = planted.results(curve("max", 3e3, 2) + curve("med", 3e3, steps=500))
    assert "500 steps" in found.setups()[DISTINCT].budget


def test_children_of_different_parents_stay_apart():
    parents = [run(task, 24, 0, 1.0) for task in ("max,med", "max-shared,med-shared")]
    children = [run("sum", 24, 0, 0.5, init_from="x", init_digest=s.identity) for s, _ in parents]
    setup = planted.results(parents + children).setups()[DISTINCT]
    assert set(setup.varied(["parent"], "sum")) == {("max,med",), ("max-shared,med-shared",)}
    assert not setup.curve("sum").done


def test_a_label_gives_the_flags_of_its_runs():
    (family,) = results.group([run("sum", 8, 0, 1, protocol="paper", stop_rule=False, depth=3)])
    assert family.curve.label == "sum --protocol paper --depth 3 --no-stop-rule"


def test_every_run_is_used_or_listed(tmp_path):
    runs.run(tiny(), tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "deeper" / "copy")
    runs.run(tiny(data_seed=7), tmp_path / "0 other data")
    records.save_checkpoint(tmp_path / "killed", first_state(tiny(seed=1)))
    found = results.read(tmp_path)
    assert list(found.folders.values()) == [tmp_path / "a"]
    assert {folder.name for folder in found.left_out} == {"copy", "0 other data", "killed"}


def test_a_folder_without_sound_records_is_refused(tmp_path):
    with pytest.raises(ValueError, match="absent is not a folder"):
        results.read(tmp_path / "absent")
    with pytest.raises(ValueError, match="holds no finished run"):
        results.read(tmp_path)
    record = runs.run(tiny(), tmp_path / "a")
    del record["by_task"]
    (tmp_path / "a" / "result.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match="result.json is damaged: it lacks 'by_task'"):
        results.read(tmp_path)
