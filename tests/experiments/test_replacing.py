"""A function that is replaced in the module that defines it takes effect, as in a notebook."""

import inspect

import numpy as np
import pytest

import minigpt
from experiments import lab
from minigpt import adam, layers, transformer, variants
from tests.experiments.tiny import QUIET, TINY, train

pytestmark = pytest.mark.filterwarnings("ignore:the formulas are used")
FUNCTIONS = [
    (module, name)
    for module in (layers, transformer, adam, variants)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and name != "aliases"  # which returns no numbers
]
NOT_IN_LOGITS = {"column_sums", "cross_entropy_forward", "loss_and_gradients", "clipped", "update"}


def nudged(result):
    """Each array is moved a little, and unevenly, since a norm or Adam would undo a factor."""
    if isinstance(result, dict):
        return {name: nudged(x) for name, x in result.items()}
    if type(result) is tuple:
        return tuple(map(nudged, result))
    if not isinstance(result, np.ndarray | np.floating):
        return result
    wave = np.cos(np.arange(result.size, dtype="float32")).reshape(result.shape)
    return result * (1 + 0.05 * wave) + 0.001 * wave**2


def switches_for(module):
    return dict(activation="gelu", tied=True) if module is variants else {}


def observed(folder, switches):
    model = minigpt.GPT(minigpt.Config(20, 8, 8, 1, **switches), deviation=0.3, compiled=True)
    try:
        checked = minigpt.check_gradients(model)
    except AssertionError as fault:
        checked = str(fault)
    weights = train(folder, steps=6, **switches).model.stack.buffer
    return model.logits([[1, 2, 3]]), checked, weights


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    return {
        module is variants: observed(tmp_path_factory.mktemp("run"), switches_for(module))
        for module in (layers, variants)
    }


@pytest.mark.parametrize("module, name", FUNCTIONS, ids=[name for _, name in FUNCTIONS])
def test_the_logits_the_check_and_a_run_all_follow(module, name, unedited, tmp_path, monkeypatch):
    usual = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **more: nudged(usual(*given, **more)))
    logits, checked, weights = observed(tmp_path, switches_for(module))
    usual_logits, usual_check, usual_weights = unedited[module is variants]
    in_logits = not name.endswith("backward") and name not in NOT_IN_LOGITS
    assert (abs(logits - usual_logits).max() > 1e-4) == in_logits
    assert (checked != usual_check) == (module is not adam)
    assert abs(weights - usual_weights).max() > 1e-5  # the C step's rounding moves them by 1e-7


def test_a_sweeps_workers_take_the_replacements_along(tmp_path, monkeypatch):
    usual, plain = layers.relu_forward, train(tmp_path / "plain").model
    monkeypatch.setattr(layers, "relu_forward", lambda x: usual(x) + 0.1 * x)
    monkeypatch.setattr(adam, "BETA1", 0.5)
    alone = train(tmp_path / "alone")
    (swept,) = lab.sweep(ops="max", seeds=1, out=tmp_path / "sweep", **TINY | QUIET)
    np.testing.assert_array_equal(swept.model.stack.buffer, alone.model.stack.buffer)
    assert abs(swept.model.stack.buffer - plain.stack.buffer).max() > 1e-3
