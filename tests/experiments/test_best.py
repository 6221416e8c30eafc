"""A run under a constant rate keeps its best weights, for which a shorter run is the oracle."""

import json
import shutil

import numpy as np
import pytest

import minigpt
from experiments.lab import records
from experiments.lab.probes import mechanism_measures
from experiments.lab.sweeps import runs, storing
from experiments.lab.training import data, loop
from experiments.lab.training.state import first_state
from tests.commands import output_of, script
from tests.experiments.tiny import tiny

# At this rate the loss jumps about.
JUMPY = {"ops": "sum", "learning_rate": 0.3, "cooldown": 0, "dtype": "float64"}
JUMPY |= {"steps": 60, "evaluate_every": 3}


def weights(path):
    return minigpt.load(path).stack.buffer


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The run's folder and record, and those of the run that ends at its best point."""
    long, short = (tmp_path_factory.mktemp(name) for name in ("long", "short"))
    record = runs.run(tiny(**JUMPY), long)
    _, step = min((point["validation_loss"], point["step"]) for point in record["history"])
    assert 3 < step < 57
    return long, record, short, runs.run(tiny(**JUMPY | {"steps": step}), short)


def test_the_best_weights_and_their_scores_are_those_of_the_run_that_ends_there(trained):
    long, record, short, shorter = trained
    np.testing.assert_array_equal(weights(long / "best.npz"), weights(short / "model.npz"))
    assert not np.array_equal(weights(long / "best.npz"), weights(long / "model.npz"))
    best = dict(record["at_best_point"])
    assert best.pop("step") == shorter["steps"]
    assert {"accuracy", "by_task", "digit_embeddings"} < set(best)
    assert best == {name: shorter[name] for name in best}


def test_as_a_parent_the_best_model_is_not_taken_for_the_last(trained):
    digests = {storing.load_parent(trained[0] / name)[2] for name in ("best.npz", "model.npz")}
    assert len(digests) == 2


def test_they_survive_a_kill_and_an_extension(trained, tmp_path):
    long, record, *_ = trained
    settings = tiny(**JUMPY)
    for (state,) in map(dict.values, loop.pauses([first_state(settings)], [data.load(settings)])):
        if state.step == 57:
            storing.save_checkpoint(tmp_path / "killed", state)
    runs.run(tiny(**JUMPY | {"steps": 58}), tmp_path / "58")
    for name, shorter in ("killed", None), ("extended", tmp_path / "58"):
        again = runs.run(settings, tmp_path / name, shorter=shorter)
        assert again["at_best_point"] == record["at_best_point"]
        np.testing.assert_array_equal(*(weights(f / "best.npz") for f in (long, tmp_path / name)))


def test_each_run_of_a_stack_keeps_its_own():
    starts = [first_state(tiny(**JUMPY, seed=s)) for s in (1, 0)]
    ended = {which: (state, record) for which, state, record in runs.finish(starts, None)}
    for state, record in ended.values():
        best = min(record["history"], key=lambda point: point["validation_loss"])
        assert record["at_best_point"]["step"] == best["step"]
        assert record["at_best_point"]["validation_loss"] == pytest.approx(best["validation_loss"])
        assert not np.array_equal(state.best_scored, state.weights)


@pytest.mark.parametrize("falling", [{"cooldown": 0.4}, {"decay": 0.1}])
def test_a_run_whose_rate_falls_keeps_only_its_last(tmp_path, falling):
    assert runs.run(tiny(**JUMPY | falling), tmp_path)["at_best_point"] is None
    assert not (tmp_path / "best.npz").exists()


def test_the_measures_are_of_the_best_weights(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(mechanism_measures, "is_wanted", lambda run: True)
    found = []
    for source, ignored in (trained[0], ""), (trained[2], "best.npz"):
        folder = tmp_path / source.name
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns(ignored))
        output_of("measure", "--results", folder, "--mechanisms", run=script)
        files = folder / records.MEASURES, folder / records.MECHANISM
        found.append([json.loads(path.read_bytes()) | {"identity": ""} for path in files])
    for best, last in zip(*found, strict=True):
        assert (best.pop("weights"), last.pop("weights")) == ("best.npz", "model.npz")
        assert best == last


def test_a_model_that_was_lost_in_a_spike_is_still_ablated(trained):
    run = trained[1] | {"folder": trained[0]}
    assert not mechanism_measures.is_wanted(run)
    assert mechanism_measures.is_wanted(
        run | {"at_best_point": {"by_task": {"sum": {"accuracy": 1}}}}
    )
