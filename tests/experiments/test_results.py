"""Sorting a folder's runs into curves."""

import json
import shutil

import pytest

from experiments.lab.analysis import ALL3, results
from experiments.lab.figures.sizes import transition_table
from experiments.lab.sweeps import runs, storing
from experiments.lab.training.state import first_state
from tests.experiments.planted import curve, run, setups
from tests.experiments.tiny import tiny


def test_a_baseline_never_takes_runs_of_another_budget_however_many_there_are():
    others = curve("max", 9e3, 5, steps=500) + curve("max", 9e3, no_steps=True)
    found = setups("operations", curve("max", 3e3) + others + curve("max", 2e4, protocol="repeats"))
    assert found["laptop"]["max"].transition.midpoint == pytest.approx(3e3, rel=0.01)
    assert found["repeats"]["max"].transition.midpoint == pytest.approx(2e4, rel=0.01)
    assert not found["laptop"]["med"].runs and not found["paper"]["max"].runs


def test_a_failure_counts_only_up_to_the_widest_all3_that_the_same_recipe_learns():
    def bound(*controls):
        return str(
            setups("operations", curve("sum", 1e9) + list(controls))["laptop"]["sum"].transition
        )

    assert bound().startswith("too few sizes")
    assert bound(run(ALL3, 32, 0, 0.95), run(ALL3, 128, 0, 0.3)) == "above 28,628"
    assert bound(run(ALL3, 32, 0, 0.95), run(ALL3, 64, 0, 0.95)) == "above 106,388"
    for other in {"learning_rate": 1e-3}, {"layers": 1}:
        assert bound(run(ALL3, 32, 0, 0.95), run(ALL3, 64, 0, 0.95, **other)) == "above 28,628"


def test_under_the_stop_rule_a_fit_takes_the_studys_scores_from_where_it_fired():
    def stopped(record, later, strict):
        scores = record["by_task"]["max"]
        both = {"study_accuracy": scores["accuracy"], "study_baseline": 0.1}
        there = {"stopped": "plateau", "by_task": {"max": strict["by_task"]["max"] | both}}
        return later | {"stopped": "steps", "study_accuracy": 1, "at_stop": there}

    worlds = (curve("max", n, protocol="paper", past_stop=True, steps=900) for n in (1e4, 3e3, 4e4))
    found = setups("operations", list(map(stopped, *worlds)))["paper"]["max"]
    assert found.transition.midpoint == pytest.approx(1e4, rel=0.01)
    assert "stricter" in (text := transition_table({"max": found})) and "40,0" in text


def test_a_run_that_our_limit_cut_short_is_no_failure():
    failing = curve("sum", 1e9, protocol="paper")
    failing[-1]["stopped"] = "steps"
    found = setups("operations", [*failing, run(ALL3, 128, 0, 1.0, protocol="paper")])
    assert max(found["paper"]["sum"].shapes) == (96, 2)


def test_children_of_different_parents_stay_apart():
    parents = [run(task, 24, 0, 1.0) for task in ("max,med", "max-shared,med-shared")]
    children = [
        run("sum", 24, 0, accuracy, init_from="x", init_digest=parent["identity"])
        for parent, accuracy in zip(parents, (0.5, 0.7), strict=True)
    ]
    found = setups("transplant", parents + children)["laptop"]
    arms = "nothing", "everything", "everything, wrong order"
    assert [found[f"sum, from {arm}"].final("sum") for arm in arms] == [{}, {0: 0.5}, {0: 0.7}]


def test_a_label_gives_the_flags_of_its_runs():
    settings = {"protocol": "paper", "ops": "sum", "depth": 3, "stop_rule": False, "clip": 0.0}
    assert results.command(settings) == "sum --protocol paper --depth 3 --no-stop-rule --clip 0.0"


def test_every_run_is_used_or_listed(tmp_path):
    runs.run(tiny(), tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "deeper" / "copy")
    runs.run(tiny(data_seed=7), tmp_path / "0 other data")
    storing.save_checkpoint(tmp_path / "killed", first_state(tiny(seed=1)))
    found = results.read(tmp_path)
    assert [run["folder"] for curve in found.curves.values() for run in curve.runs] == [
        tmp_path / "a"
    ]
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
