"""Which step a run takes, and what its record then says."""

import numpy as np
import pytest

from experiments import lab
from experiments.lab import records
from experiments.lab.sweeps import runs, storing
from experiments.lab.training import data
from experiments.lab.training.loop import pauses
from minigpt import layers
from tests.commands import script
from tests.experiments.tiny import TINY, TINY_FLAGS, tiny
from tests.minigpt.test_compiled import pytestmark  # noqa: F401


def trained(out, **changes):
    return lab.train(**TINY | changes, ops="max", progress=False, out=out)


@pytest.mark.parametrize(
    "changes", [{}, {"activation": "gelu"}, {"dtype": "float64"}, {"width": 16, "batch": 1}]
)
def test_the_record_says_whether_the_step_was_compiled(tmp_path, changes):
    assert trained(tmp_path, **changes).record["compiled"] is (not changes)


def test_without_a_compiler_it_is_the_same_run_with_other_rounding(tmp_path, monkeypatch):
    command = "train", "--ops", "all3", *TINY_FLAGS, "--out"
    assert "note" not in script(*command, tmp_path / "c").stderr
    monkeypatch.setenv("CC", "no-such-compiler")
    assert script(*command, tmp_path / "numpy").stderr.count("C compiler") == 1
    c, numpy = (lab.load(tmp_path / name) for name in ("c", "numpy"))
    assert c.record["identity"] == numpy.record["identity"] and not numpy.record["compiled"]
    assert 0 < abs(c.model.stack.buffer - numpy.model.stack.buffer).max() < 1e-3
    assert c.record["validation_loss"] == pytest.approx(numpy.record["validation_loss"], rel=1e-5)


def test_a_checkpoint_from_numpy_resumes_compiled(tmp_path, monkeypatch):
    settings = tiny(ops="max", checkpoint_every=10)
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="C compiler"):
        patch.setenv("CC", "false")
        runs.run(settings, tmp_path / "whole")
        (state,) = next(pauses([runs.first_state(settings)], [data.load(settings)])).values()
    storing.save_checkpoint(tmp_path / "begun", state)
    assert runs.run(settings, tmp_path / "begun")["compiled"] and state.step == 10
    begun, whole = (lab.load(tmp_path / name).model.stack.buffer for name in ("begun", "whole"))
    np.testing.assert_allclose(begun, whole, atol=1e-3)


def test_a_function_replaced_in_a_notebook_trains_the_next_run(tmp_path, monkeypatch):
    before = trained(tmp_path / "before")
    monkeypatch.setattr(layers, "relu_backward", lambda dy, y: 0 * dy)
    with pytest.warns(UserWarning, match="formulas are used") as said:
        after = trained(tmp_path / "after")
    assert len(said) == 1 and before.record["compiled"] and not after.record["compiled"]
    assert before.model.parameters["blocks.0.ffn.up.bias"].any()
    assert not after.model.parameters["blocks.0.ffn.up.bias"].any()
    with pytest.raises(ValueError, match="backward pass"):
        trained(tmp_path / "before")


def test_a_run_whose_weights_are_not_finite_diverges(tmp_path):
    state = runs.first_state(tiny())
    state.weights[-30] = np.nan
    ((_, ended, record),) = runs.finish([state], [tmp_path])
    assert ended.stopped == "diverged" and np.isnan(ended.losses).all() and record is None
    assert not (tmp_path / records.RESULT).exists()


def test_a_sweep_without_a_compiler_says_so_once(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "false")
    grid = "--tasks", "max", "--widths", "4,8", "--seeds", "3", "--steps", "20"
    assert script("sweep", *grid, "--out", tmp_path).stderr.count("C compiler") == 1
