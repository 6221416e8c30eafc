"""A folder's run is reused only whole, and with its own settings."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from experiments import lab
from experiments.lab import records
from experiments.lab.training import checkpoints, evaluation, loop
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import first_state
from tests.commands import assert_refused, script
from tests.experiments.tiny import TINY_FLAGS, contents, interrupted_at, outcome, tiny, train

pytestmark = pytest.mark.usefixtures("empty_figures")
TRAIN = "train", "--ops", "max,sum", *TINY_FLAGS, "--out"


def test_a_folder_with_other_settings_is_refused_and_left_alone(stored):
    before = contents(stored)
    for folder in stored.iterdir():
        assert_refused(script(*TRAIN, folder, "--width", 12), "width 8 there, 12 here")
    assert contents(stored) == before


@pytest.mark.parametrize("name", ["checkpoint.npz", "model.npz", "result.json"])
def test_a_damaged_file_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_text('{"kind": ')
    assert_refused(script(*TRAIN, tmp_path), name, "damaged")
    assert list(contents(tmp_path).values()) == [b'{"kind": ']


def spoilt(record):
    """The record with one entry gone or of another kind, at the top or further down."""
    for key, value in record.items():
        yield {name: x for name, x in record.items() if name != key}
        yield from (record | {key: other} for other in (None, "x", -1, [None], {"x": []}))
        if key in ("settings", "by_task", "max"):
            yield from (record | {key: inner} for inner in spoilt(value))


def test_a_spoilt_record_is_refused_by_its_name_or_else_does_no_harm(stored, tmp_path):
    folder, s = shutil.copytree(stored / "finished", tmp_path / "run"), tiny(ops="max,sum")
    whole, refused = records.read_record(folder), 0
    for record in *spoilt(whole), whole | {"format": 2}:
        (folder / "result.json").write_text(json.dumps(record))
        try:
            (row,) = lab.table([lab.Run(folder, checkpoints.find(folder, s))])
        except records.UNREADABLE as error:
            refused += 1
            assert str(folder) in str(error)
        else:
            assert row["identity"] == s.identity and record["format"] == 1
    assert refused > 300


def test_a_lost_model_is_named_and_its_record_still_loads(stored, tmp_path):
    folder = shutil.copytree(stored / "finished", tmp_path / "inner")
    (folder / "model.npz").unlink()
    for command in (*TRAIN, folder), ("ask", "--run", folder, "(+12)"):
        assert_refused(script(*command), "model.npz", "train again")
    assert lab.load(folder).record["steps"] == 30
    with pytest.raises(ValueError, match="inner"):
        lab.load(tmp_path)
    with pytest.raises(FileNotFoundError):
        lab.load(tmp_path / "absent")


def test_of_two_runs_that_start_in_one_folder_one_is_refused(tmp_path):
    starts = [first_state(tiny(ops="max", seed=seed), tmp_path) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as threads:
        errors = [
            each.exception()
            for each in [threads.submit(checkpoints.lock_folder, x) for x in starts]
        ]
    winner = errors.index(None)
    assert "other settings" in str(errors[1 - winner])
    train(tmp_path, seed=winner)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="other settings"):  # also once the other has ended
        checkpoints.lock_folder(starts[1 - winner])
    checkpoints.lock_folder(starts[winner])  # a slower sweep leaves the final weights
    assert contents(tmp_path) == before


def test_a_slower_sweeps_weights_do_not_stay_beside_the_record(stored, tmp_path, monkeypatch):
    slower, usual = first_state(tiny(ops="max,sum"), tmp_path), evaluation.record_of
    with monkeypatch.context() as patch:  # it starts while the faster one is being scored
        patch.setattr(loop, "evaluation", SimpleNamespace(**vars(evaluation)))
        loop.evaluation.record_of = lambda x: checkpoints.lock_folder(slower) or usual(x)
        faster = train(tmp_path, ops="max,sum")
    assert outcome(faster) == outcome(lab.load(stored / "finished"))
    shutil.copy(stored / "begun/model.npz", tmp_path)  # or its write ends just after the record's
    loop.loop([slower], Monitor(None, False))
    assert outcome(lab.load(tmp_path)) == outcome(lab.load(stored / "finished"))


@pytest.mark.parametrize("room", range(1, 9))
def test_a_full_disk_at_any_write_loses_nothing(stored, tmp_path, monkeypatch, room):
    writes = iter(range(room))

    def sync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert_refused(script(*TRAIN, tmp_path, "--checkpoint-every", 10), tmp_path, "No space")
    assert not list(tmp_path.glob(".*"))
    assert outcome(train(tmp_path, ops="max,sum")) == outcome(lab.load(stored / "finished"))


def test_a_run_that_was_loaded_early_follows_its_training(tmp_path):
    with interrupted_at(25):
        train(tmp_path, checkpoint_every=10, evaluate_every=10)
    early = lab.load(tmp_path)
    with pytest.warns(UserWarning, match="step 20"):
        before = early.model.stack.buffer
    assert list(early.plot().axes[0].lines[0].get_xdata()) == [10, 20]
    final = train(tmp_path).model.stack.buffer
    assert np.array_equal(early.model.stack.buffer, final) and not np.array_equal(before, final)
