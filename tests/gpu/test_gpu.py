import json
import sys
from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pytest

import minigpt
from experiments import lab
from experiments.lab import grids, loop
from experiments.lab.display import Display
from experiments.lab.state import first_state
from minigpt import adam, backend, kernels, layers
from minigpt.kernels import graphs
from tests.gpu import check, double, namesakes, parity


def every_kernel():
    for case in namesakes.named(namesakes.THOROUGH).values():
        case()


@pytest.mark.parametrize("case", parity.CHECKS)
def test_on_the_double(on_double, without_kernels, case):
    case()


@pytest.mark.parametrize("case", [*parity.CHECKS, *parity.ON_A_GPU_ONLY, every_kernel])
def test_on_a_real_gpu(case):
    if obstacle := backend._no_gpu():
        pytest.skip(obstacle)
    case()


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_only_relu_takes_the_kernels_that_hold_a_relu(
    on_double, without_kernels, monkeypatch, activation
):
    with_relu, asked = {"ffn_forward", "ffn_backward"}, set()
    for name in with_relu:
        monkeypatch.setattr(kernels, name, lambda *_, name=name: asked.add(name) or NotImplemented)
    model = minigpt.GPT(replace(parity.CONFIG, activation=activation), device="gpu")
    model.loss_and_gradients([[1, 2]], [[2, 3]])
    assert asked == (with_relu if activation == "relu" else set())


@pytest.mark.parametrize("name", ["norm_forward", "descend"])
def test_a_kernel_that_misses_an_edit_gives_way_to_the_formulas(
    on_double, without_kernels, monkeypatch, capsys, name
):
    module = layers if name == "norm_forward" else adam
    formula, usual = getattr(module, name).__wrapped__, module.EPSILON

    def as_written(*arguments):
        with patch.object(module, "EPSILON", usual):
            return formula(*arguments)

    monkeypatch.setattr(kernels, name, as_written)
    parity.logits_gradients_and_adam_match_the_cpu()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(module, "EPSILON", usual * 1.01)
    parity.logits_gradients_and_adam_match_the_cpu(kernels=False)
    assert "formulas are used" in capsys.readouterr().err


@pytest.mark.parametrize("factor, replays", [(2, 3), (3, 1)])
def test_a_graph_is_kept_only_if_it_gives_what_its_calls_gave(monkeypatch, factor, replays):
    replay = Mock(side_effect=lambda x: (factor * x,))
    monkeypatch.setattr(graphs, "_recorded", lambda step, given: replay)
    found = [graphs.replayed(lambda x: (x + x,), replay, np.full(1, n))[0] for n in (1, 2, 3)]
    assert (found, replay.call_count) == ([2, 4, 6], replays)


def test_the_check_saves_after_each_part_and_goes_on_past_a_failure(tmp_path):
    def saved():
        return json.loads((tmp_path / "record.json").read_text())["parts"]

    parts = {"first": lambda: 1 / 0, "second": lambda: {"saw": list(saved())}}
    assert check.run(parts, {}, tmp_path / "record.json") == ["first"]
    assert "ZeroDivision" in saved()["first"]["outcome"] and saved()["second"]["saw"] == ["first"]


def test_stacked_runs_match_on_the_cpu_too():
    parity.stacked_runs_match_each_run_alone_on_the_cpu("cpu")


def test_no_training_step_waits_for_the_device(on_double, without_kernels, tmp_path):
    settings = [grids.resolve(device="gpu", seed=seed, **parity.TINY) for seed in (0, 1)]
    display, waits = Display(), []
    display.step = lambda: waits.append(len(double.waits))
    loop.loop([first_state(s, tmp_path / s.name) for s in settings], display)
    fork = settings[0].fork  # where training pauses, and the state goes to the host
    assert waits == waits[:1] * fork + waits[-1:] * (10 - fork) and 2 < fork < 8
    assert len(double.waits) > waits[-1] > waits[0]  # that pause does, and so do the last scores


def test_a_whole_run_saves_its_device(on_double, without_kernels, tmp_path, capsys):
    run = lab.train(device="auto", out=tmp_path, format=None, **parity.TINY)
    assert run.record["device"] == "gpu"
    assert "device: gpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    "slip",
    [
        np.asarray,
        lambda x: x + np.ones(3),
        lambda x: np.concatenate([x, np.ones(3)]),
        lambda x: x.__setitem__(..., np.ones(3)),
        lambda x: x.sum(where=True),
        lambda x: np.vecdot(x, x),
        lambda x: np.einsum("i,i", x, x),
    ],
)
def test_the_double_rejects_what_cupy_rejects(slip):
    with pytest.raises(TypeError):
        slip(double.module().asarray([1.0, 2.0, 3.0]))


def test_without_a_gpu_auto_takes_the_cpu_and_gpu_is_an_error(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert minigpt.GPT(parity.CONFIG, device="auto").device == "cpu"
    assert "device: cpu" in capsys.readouterr().err
    with pytest.raises(ValueError, match="CuPy is not installed"):
        minigpt.GPT(parity.CONFIG, device="gpu")
