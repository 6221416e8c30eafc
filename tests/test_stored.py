"""What a release has stored must open in every later one. Never rewrite the files in stored/."""

import shutil

import numpy as np
import pytest

import minigpt
from experiments.lab import data, records, runs, score
from tests.commands import ROOT
from tests.experiments.tiny import tiny

STORED = ROOT / "tests" / "stored" / "format-1"
SETTINGS = tiny(width=4, dtype="float64")


def test_a_finished_run_is_found_by_its_identity_and_its_model_gives_its_loss():
    record = records.find(STORED / "finished", SETTINGS)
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
