"""What goes into one stack on a GPU, and what its runs share."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from experiments import lab, steps
from experiments.lab.data import drawing
from experiments.lab.runs import planning
from experiments.lab.sweeps import grids, jobs
from experiments.lab.training import memory, scoring
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import first_state
from minigpt import Adam, layers
from tests.commands import output_of, script
from tests.experiments.tiny import tiny
from tests.gpu import parity


def test_a_stack_of_any_size_takes_the_same_eight_launches_a_step(imitation):
    for count in 1, 3:
        planned, marks = [planning.resolve(**parity.COMPILED, seed=n) for n in range(count)], []
        with patch.object(Monitor, "step", lambda _, x=marks: x.append(len(imitation.launches))):
            parity.as_one_job(planned)
        assert set(np.diff(marks)) == {8}


def test_a_workers_stacks_draw_each_set_once_and_score_each_weights_once(no_rehearsal):
    given = parity.TINY | dict(protocol="paper", batch=2, context=16, steps=2, seeds=2, layers=1)
    with (
        patch.object(drawing, "_draw", wraps=drawing._draw) as draw,
        patch.object(scoring, "attempts", wraps=scoring.attempts) as attempts,
        patch.object(jobs, "most_at_once", return_value=4),
    ):
        for width in 4, 6:
            planned = grids.grid(**given | dict(ops=["max", "max,sum"], width=width))
            parity.as_one_job(planned)
    drawn = sorted((task, s.seed) for (s, task), _ in draw.call_args_list)
    assert drawn == [(task, seed) for task in ("max", "max,sum", "sum") for seed in (0, 1)]
    # Four runs of each task. Each test set is ours and the study's, in the history and at the end.
    # So is a sample of each run's training set.
    assert attempts.call_count == 4 * (1 + 3) * 2 * 2 + 8 * 2


def test_the_time_left_is_that_of_the_whole_stack(tmp_path, capsys):
    state = first_state(tiny(steps=30), tmp_path)
    state.losses, state.seconds, state.history = np.ones(10), 4, ({"step": 10, "accuracy": 0},)
    Monitor(lines=True).pause(state, stacked=5)
    assert "about 00:40 to the last step" in capsys.readouterr().err


def test_a_gpu_stacks_runs_of_one_shape_and_a_cpu_none():
    many = [
        tiny(ops=ops, width=w, seed=s) for ops in ("max", "sum") for w in (4, 8) for s in range(70)
    ]
    assert {len(stack) for stack in jobs.stacks(many)} == {1}
    found = jobs.stacks(replace(settings, device="gpu") for settings in many)
    assert [(s[0].width, len(s)) for s in found] == [(4, 128), (4, 12), (8, 128), (8, 12)]


def runs_of(count):
    given = parity.TINY | {"ops": "max", "device": "gpu", "checkpoint_every": 2}
    return [planning.resolve(seed=seed, **given) for seed in range(count)]


@pytest.fixture
def updates(no_rehearsal, imitation, monkeypatch):
    """The size of the stack in each step. Past three steps, more than `room` runs do not fit."""
    seen, usual = SimpleNamespace(sizes=[], room=99), Adam.update

    def update(adam, gradient):
        if len(gradient) > seen.room and adam.steps >= 3:
            raise MemoryError("out of memory")
        if not isinstance(gradient, np.ndarray):  # the fingerprint's steps are on the host
            seen.sizes.append(len(gradient))
        usual(adam, gradient)

    monkeypatch.setattr(Adam, "update", update)
    return seen


def test_a_workers_share_of_the_free_memory_sets_the_size_of_a_stack(
    updates, imitation, monkeypatch
):
    each = memory.training_bytes(first := runs_of(1)[0])
    card = SimpleNamespace(mem_info=(3.5 * each, 5 * each))
    monkeypatch.setattr(imitation.cuda, "Device", lambda: card)
    assert jobs.most_at_once(first, workers=2) == 2
    assert len(parity.as_one_job(runs_of(7))) == 7
    assert updates.sizes == [3] * 10 + [2] * 20


@pytest.mark.parametrize(
    "name, for_one_model",
    [
        ("row_means", lambda x: x.mean(axis=1, keepdims=True)),  # in a stack, over the tokens
        ("linear_forward", lambda x, weight, bias=0: x @ weight.swapaxes(0, 1) + bias),
    ],
)
def test_an_edit_that_is_right_only_for_one_model_is_not_stacked(
    imitation, monkeypatch, name, for_one_model
):
    (settings,) = runs_of(1)
    assert jobs.most_at_once(settings) > 1
    monkeypatch.setattr(layers, name, for_one_model)
    assert jobs.most_at_once(settings) == 1


def test_a_stack_that_runs_out_of_memory_is_halved_and_goes_on_from_its_checkpoints(updates):
    expected = parity.as_one_job(runs_of(4))
    updates.sizes, updates.room = [], 2
    with pytest.warns(UserWarning, match="4 runs ran out of memory; going on with 2"):
        ended = parity.as_one_job(runs_of(4))
    assert updates.sizes == [4] * 3 + [2] * 2 * 8
    for (_, weights), (_, whole) in zip(ended, expected, strict=True):
        np.testing.assert_allclose(weights, whole, atol=1e-9)


def test_one_run_that_does_not_fit_is_an_error(updates):
    updates.room = 0
    with pytest.warns(UserWarning, match="out of memory"), pytest.raises(MemoryError):
        parity.as_one_job(runs_of(2))


def test_a_card_that_serves_one_process_gets_one_worker_and_is_left_to_it(
    imitation, monkeypatch, tmp_path
):
    card = SimpleNamespace(attributes={"ComputeMode": 3})  # here, all else of it is an error
    monkeypatch.setattr(imitation.cuda, "Device", lambda: card)
    monkeypatch.delattr(imitation, "asarray")
    planned = grids.grid(**parity.TINY | dict(ops="max", width=[4, 6], seeds=1, compiled=False))
    on_gpu = [replace(settings, device="gpu") for settings in planned]
    assert lab.Sweep(tmp_path).worker_count(on_gpu) == 1
    monkeypatch.setattr(steps, "RECORDED", planned)
    flags = "--only", "steps", "--device", "gpu", "--no-compiled", "--out", tmp_path
    output_of("reproduce", *flags, run=script)
    assert [run.record["device"] for run in lab.find(tmp_path)] == ["gpu", "gpu"]
