"""The study's own setting: its validation set, its test set, and the record of its stop rule."""

import numpy as np
import pytest

import listops
import minigpt
from experiments.lab.sweeps import runs, storing
from experiments.lab.training import data, loop, review, score
from experiments.lab.training.state import first_state
from tests.experiments.tiny import tiny

PAPER = {"protocol": "paper", "context": 32, "batch": 2, "width": 4, "dtype": "float64"}
# At this rate the loss jumps about, so the rule soon fires, and not at its best check.
JUMPY = PAPER | {"ops": "max", "learning_rate": 0.1, "steps": 1500, "evaluate_every": 10_000}


@pytest.fixture
def early_rule(monkeypatch):
    monkeypatch.setattr(review, "FIRST_CHECK", 100)
    monkeypatch.setattr(review, "PATIENCE", 2)


def test_validation_is_the_end_of_the_training_draws_and_the_test_set_is_part_of_it():
    sizes = {"train_equations": 900, "validation_equations": 100, "test_equations": 30}
    loaded = data.load(tiny(ops="all3", seed=3, **PAPER | sizes))
    for name in "max,med,sum", "med":
        task = listops.Task(name)
        drawn = listops.generate(task, 1000, seed=3, split="train")
        drawn = tuple(listops.equation(each, task) for each in drawn)
        assert loaded.study_test[name] == drawn[900:930]
        assert set(loaded.test[name]).isdisjoint(drawn)
        if name in loaded.train:
            assert (loaded.train[name], loaded.validation) == (drawn[:900], drawn[900:])


def test_the_window_loss_is_the_mean_over_consecutive_windows_of_the_text():
    settings = tiny(**PAPER | {"deviation": 0.5})
    model, equations = first_state(settings).model(), data.load(settings).validation
    text = listops.encode("".join(equations))
    windows = [text[at : at + 33] for at in range(0, len(text) - 1, 32)]
    total = sum(
        float(model.loss_and_gradients([w[:-1]], [w[1:]])[0]) * (len(w) - 1) for w in windows
    )
    found = score.losses(model, score.as_windows(equations))["validation_loss"]
    assert found == pytest.approx(total / (len(text) - 1))


def test_the_record_explains_its_stop_and_scores_its_best_check(tmp_path, early_rule):
    settings = tiny(keep_every=100, **JUMPY)
    record = runs.run(settings, tmp_path)
    checks = record["checks"]
    assert [check["step"] for check in checks] == list(range(100, record["steps"] + 1, 100))
    losses = [(check["train_loss"], check["validation_loss"]) for check in checks]
    assert (review.stop_reason(losses[:-1]), review.stop_reason(losses)) == (
        None,
        record["stopped"],
    )
    assert checks[-1]["validation_loss"] == record["validation_loss_windows"]

    best = min(checks, key=lambda check: check["validation_loss"])
    assert record["at_best"]["step"] == best["step"] < record["steps"]
    assert record["at_best"]["validation_loss_windows"] == best["validation_loss"]
    for scores, step in (record, record["steps"]), (record["at_best"], best["step"]):
        model = minigpt.load(tmp_path / "steps" / f"{step:06}.npz")
        tried = score.attempts(model, data.load(settings).validation)
        assert scores["study_accuracy"] == np.mean([each.correct for each in tried])


def test_a_run_that_goes_past_the_stop_holds_the_scores_of_one_that_stops(tmp_path, early_rule):
    stopped = runs.run(tiny(**JUMPY), tmp_path / "stopped")
    settings = tiny(past_stop=True, **JUMPY | {"steps": stopped["steps"] + 200})
    for (state,) in map(dict.values, loop.pauses([first_state(settings)], [data.load(settings)])):
        if state.at_stop:  # and is killed there
            storing.save_checkpoint(tmp_path / "past", state)
            break
    past = runs.run(settings, tmp_path / "past")
    assert (past["steps"], past["stopped"]) == (stopped["steps"] + 200, "steps")
    assert {"steps", "stopped", "study_accuracy", "by_task", "at_best"} < set(past["at_stop"])
    assert past["at_stop"] == {name: stopped[name] for name in past["at_stop"]}
    assert past["checks"][:-2] == stopped["checks"]
    assert past["at_best"] is not None


def test_a_transfer_keeps_the_checks_from_before_its_ramp(tmp_path, early_rule):
    ramp = {"ops": "sum", "curriculum": "0:max,med 200:sum", "switch_on_stop": True, "steps": 3000}
    record = runs.run(tiny(**JUMPY | ramp), tmp_path)
    switch, end = record["switched"], record["steps"]
    steps = [*range(100, switch + 1, 100), *range(switch + 300, end + 1, 100)]
    assert [check["step"] for check in record["checks"]] == steps
    assert record["at_best"]["step"] > switch
    assert [point["step"] for point in record["history"]] == [switch, end]
