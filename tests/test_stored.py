"""What a release has stored must open in every later one. Never rewrite the files in stored/."""

import shutil

import numpy as np
import pytest

import minigpt
from experiments.lab import records
from experiments.lab.analysis import results
from experiments.lab.sweeps import runs, storing, sweep
from experiments.lab.training import data, score, settings, state
from tests.commands import ROOT, script
from tests.experiments.tiny import tiny

STORED = ROOT / "tests" / "stored" / "format-1"
SETTINGS = tiny(width=4, dtype="float64")


def test_a_finished_run_is_found_by_its_identity_and_its_model_gives_its_loss():
    record = storing.find(STORED / "finished", SETTINGS)
    model = minigpt.load(STORED / "finished" / "model.npz")
    found = score.losses(model, data.load(SETTINGS).validation)
    assert found["validation_loss"] == pytest.approx(record["validation_loss"], rel=1e-9)


@pytest.mark.parametrize("resumed", [True, False])
def test_training_still_reaches_the_stored_weights(tmp_path, resumed):
    """If this fails on purpose, raise TRAINING_VERSION."""
    if resumed:
        shutil.copy(STORED / "unfinished" / "checkpoint.npz", tmp_path)
    assert runs.start(SETTINGS, tmp_path).step == 20 * resumed
    runs.run(SETTINGS, tmp_path)
    now, then = (
        minigpt.load(f / "model.npz").stack.buffer for f in (tmp_path, STORED / "finished")
    )
    np.testing.assert_allclose(now, then, atol=1e-7)


EARLIER_PAPER = "--protocol paper --context 8 --batch 2 --dtype float64 --train-equations 300 "
EARLIER_PAPER += "--validation-equations 20 --test-equations 20 --evaluate-every 10000 --layers 1"


def test_a_run_of_the_earlier_paper_carries_on_under_its_own_stop_rule(tmp_path):
    shutil.copy(STORED / "paper-unfinished" / "checkpoint.npz", tmp_path)
    done = script("train", "--ops", "max", "--width", 4, *EARLIER_PAPER.split(), "--out", tmp_path)
    assert done.returncode == 0 and "carries on under that rule" in done.stderr
    now, then = (records.read_record(folder) for folder in (tmp_path, STORED / "paper-finished"))
    assert (now["identity"], now["steps"], now["stopped"]) == (
        then["identity"],
        5400,
        "overfitting",
    )
    assert now["validation_loss"] == pytest.approx(then["validation_loss"], rel=1e-6)
    assert [check["step"] for check in now["checks"]] == list(range(2000, 5401, 100))


def test_a_sweep_of_the_earlier_paper_finds_its_runs_and_a_new_folder_gets_the_new_rule(tmp_path):
    def planned(out):
        grid = ["--tasks", "max", "--widths", 4, "--seeds", 1, *EARLIER_PAPER.split()]
        return script("sweep", *grid, "--dry-run", "--out", out)

    name = f"max-w4-l1-s0-{records.read_record(STORED / 'paper-finished')['identity']}"
    shutil.copytree(STORED / "paper-finished", tmp_path / "old" / name)
    old, new = planned(tmp_path / "old"), planned(tmp_path / "new")
    assert "0 runs to train, 1 finished" in old.stdout and "earlier `paper`" in old.stderr
    assert "1 runs to train" in new.stdout and not new.stderr


def test_raising_the_training_version_changes_and_hides_no_stored_run(tmp_path, monkeypatch):
    for module in settings, state:
        monkeypatch.setattr(module, "TRAINING_VERSION", 2)
    shutil.copytree(STORED / "finished", tmp_path / "old")
    new = runs.run(tiny(width=4, dtype="float64"), tmp_path / "new")
    assert new["training_version"] == 2
    assert storing.load_model(tmp_path / "old")[1].identity == SETTINGS.identity
    found = results.read(tmp_path)
    assert (len(found.curves), found.left_out) == (2, {})
    assert (
        storing.find(tmp_path / "old", SETTINGS)["identity"] == SETTINGS.identity != new["identity"]
    )
    with pytest.raises(ValueError, match="cannot train as version 1"):
        runs.run(SETTINGS, tmp_path / "again")


def test_every_committed_run_keeps_its_identity():
    folders = [path.parent for path in records.COMMITTED.glob("*/result.json")]
    for folder in folders:
        assert (
            sweep.name_of(settings.Settings(**records.read_record(folder)["settings"]))
            == folder.name
        )
    assert len(folders) >= 751
