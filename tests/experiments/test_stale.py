"""A folder's run is reused only by the code that made it, and only whole."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import minigpt
from experiments.lab import records
from experiments.lab.sweeps import runs, storing
from experiments.lab.training import batches, behaviour
from experiments.lab.training.settings import under
from listops import equations, operations
from minigpt import adam, config, layers
from tests.commands import ROOT, assert_refused, python, script
from tests.experiments.tiny import TINY_FLAGS, contents, tiny

TRAIN = "train", "--ops", "max,sum", *TINY_FLAGS, "--out"
SWEEP = "sweep", "--tasks", "max", "--quick", "--seeds", 1, "--out"


@pytest.fixture
def edit(monkeypatch):
    """Like an edit to the source and a new process, which remembers nothing."""

    def forget():
        caches = behaviour._model, behaviour._operation, operations._rules, equations._flat_values
        for cache in *caches, behaviour._batches:
            cache.cache_clear()

    def change(place, name, value):
        (monkeypatch.setitem if isinstance(place, dict) else monkeypatch.setattr)(
            place, name, value
        )
        forget()

    yield change
    monkeypatch.undo()
    forget()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    done = script(*TRAIN, folder := tmp_path_factory.mktemp("run"))
    assert done.returncode == 0 and "reused" not in done.stderr
    return folder


def other_sum(seed, median):
    return lambda digits: (sum(digits) + (len(digits) > 4)) % 10


@pytest.mark.parametrize(
    "place, name, value, part, matters_to_ask",
    [
        (layers, "relu_forward", np.tanh, "forward pass", True),
        (layers, "relu_forward", lambda x: x.clip(0, 20), "forward pass", True),
        (batches, "LENGTH_GROUPS", 2, "batches", False),
        (layers, "EPSILON", 1e-6, "forward pass", True),
        (layers, "relu_backward", lambda dy, y: dy, "backward pass", False),
        (adam, "BETA2", 0.99, "optimiser", False),
        (adam, "EPSILON", 1e-9, "optimiser", False),
        (operations.OPERATIONS, "sum", operations.Operation("%", other_sum), "operations", True),
    ],
)
def test_a_changed_formula_is_noticed(trained, edit, place, name, value, part, matters_to_ask):
    before = contents(trained)
    edit(place, name, value)
    assert_refused(script(*TRAIN, trained), trained, part)
    assert contents(trained) == before
    asked = script("ask", "--run", trained, "(+12)")
    assert asked.returncode == 0 and (part in asked.stderr) == matters_to_ask


def test_a_refactor_and_an_edit_to_another_task_pass(trained, edit):
    edit(layers, "sum_tokens", lambda x: x[..., ::-1].sum(axis=-1))
    edit(layers, "relu_forward", lambda x: (x + abs(x)) / 2)
    block = config._block
    edit(config, "_block", lambda sizes: {"ln2.bias": ()} | block(sizes))  # first, not seventh
    edit(operations.OPERATIONS, "min", operations.Operation("-", other_sum))
    done = script(*TRAIN, trained)
    assert done.returncode == 0 and "reused" in done.stderr


def test_an_edit_to_the_source_itself_is_noticed(trained, tmp_path):
    skipped = shutil.ignore_patterns("results", "__pycache__")
    for package in "minigpt", "listops", "experiments":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=skipped)
    path = tmp_path / "minigpt/heads.py"
    path.write_text(path.read_text("utf-8").replace("D**-0.5", "D**-1.0"), "utf-8")
    assert_refused(python("experiments/train.py", *TRAIN[1:], trained, cwd=tmp_path), "forward")


def test_a_sweep_and_a_checkpoint_notice_it_too(tmp_path, edit, no_workers, empty_figures):
    assert "reused" not in script(*SWEEP, tmp_path / "sweep").stderr
    assert (
        "3 of 3 runs are finished, and so are reused" in script(*SWEEP, tmp_path / "sweep").stderr
    )
    storing.save_checkpoint(tmp_path / "begun", runs.start(tiny(), tmp_path / "begun"))
    edit(layers, "relu_forward", np.tanh)
    done = script(*SWEEP, tmp_path / "sweep")
    assert done.returncode and "max-w4" in done.stderr and "forward pass" in done.stderr
    with pytest.raises(ValueError, match="forward pass"):
        runs.run(tiny(), tmp_path / "begun")


def test_the_numbers_that_stored_runs_hold_are_still_computed():
    stored = json.loads((ROOT / "tests/stored/behaviour.json").read_bytes())
    today = behaviour.of(under())
    assert set(stored) <= set(today) and behaviour.changed(stored, today) == []


@pytest.mark.parametrize("cut", [None, 100])
def test_a_lost_model_is_named_with_the_remedy(trained, tmp_path, cut):
    model = shutil.copytree(trained, tmp_path / "run") / records.MODEL
    model.write_bytes(model.read_bytes()[:cut]) if cut else model.unlink()
    for command in (*TRAIN, model.parent), ("ask", "--run", model.parent, "(+12)"):
        assert_refused(script(*command), model, "train again")


def test_of_two_runs_that_start_in_one_folder_one_is_refused(tmp_path):
    starts, both = [runs.start(tiny(seed=seed), tmp_path) for seed in (0, 1)], Barrier(2)

    def claim(state):
        both.wait()
        storing.claim(tmp_path, state)

    with ThreadPoolExecutor(2) as threads:
        errors = [each.exception() for each in [threads.submit(claim, s) for s in starts]]
    winner = starts[errors.index(None)].settings
    assert "other settings (seed" in str(errors[1 - errors.index(None)])
    assert runs.run(winner, tmp_path)["identity"] == winner.identity
    with pytest.raises(ValueError, match="other settings"):  # also once the other has ended
        storing.claim(tmp_path, starts[1 - winner.seed])
    assert {path.name for path in tmp_path.iterdir()} == {
        records.FORK,
        records.MODEL,
        records.RESULT,
    }


@pytest.mark.parametrize("notes", ["a note", [1, 2], 0, {"settings": "mine"}])
def test_any_notes_load(tmp_path, notes):
    minigpt.save(minigpt.GPT(under(width=4).config), path := tmp_path / "model.npz", notes)
    assert minigpt.storage.load_with_notes(path)[1] == notes
    assert script("ask", "--run", path, "(+12)").returncode == 0
