"""What goes into one stack on a GPU, and how often the device is called for it."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from experiments.lab import data, grids, jobs, memory
from experiments.lab.batches import Batches
from minigpt import Adam
from minigpt.kernels import comparison
from tests.experiments.tiny import tiny
from tests.gpu import calls, parity


@pytest.fixture
def counting(on_double, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", calls.counting_module())
    monkeypatch.setattr(comparison, "agree", calls.trusting)


def test_a_step_makes_at_most_130_calls_whatever_the_number_of_runs(counting):
    one, eight = (calls.of_a_step(calls.stack_of(count, width=32)) for count in (1, 8))
    assert one["adam"] == 1 and 50 < eight.total() <= one.total() <= 130


def test_eight_seeds_are_trained_and_scored_with_about_the_calls_of_two(counting):
    two, eight = (calls.of_a_sweep(calls.stack_of(n, width=4, steps=4)) for n in (2, 8))
    assert 1_000 < eight <= 1.5 * two


def test_a_gpu_stacks_runs_of_one_shape_and_a_cpu_none():
    many = [
        tiny(ops=ops, width=w, seed=s) for ops in ("max", "sum") for w in (4, 8) for s in range(70)
    ]
    assert {len(stack) for stack in jobs.stacks(many)} == {1}
    found = jobs.stacks(replace(settings, device="gpu") for settings in many)
    assert [(s[0].width, len(s)) for s in found] == [(4, 128), (4, 12), (8, 128), (8, 12)]


def test_wide_runs_are_stacked_by_seed_which_saves_padding():
    def planned(**given):
        given |= {"train_equations": 500, "validation_equations": 4, "test_equations": 4}
        tasks = "max", "med", "sum"
        return [
            replace(grids.resolve(ops=o, seed=s, **given), device="gpu")
            for o in tasks
            for s in (0, 1, 2)
        ]

    def tokens(stack):
        runs = [replace(each, device="cpu") for each in stack]
        batches = Batches(runs, [data.load(each).train for each in runs])
        return sum(
            b.tokens.size for b in batches.between(0, 40, dict.fromkeys(range(len(runs)), 0))
        )

    (together,), apart = (jobs.stacks(planned(width=width)) for width in (32, 256))
    assert [{each.seed for each in stack} for stack in apart] == [{0}, {1}, {2}]
    assert sum(map(tokens, apart)) < 0.8 * tokens(together)
    assert len(jobs.stacks(planned(width=256, batching="windows"))) == 1


def runs_of(count):
    given = parity.TINY | {"ops": "max", "device": "gpu", "checkpoint_every": 2}
    return [grids.resolve(seed=seed, **given) for seed in range(count)]


@pytest.fixture
def updates(no_rehearsal, on_double, without_kernels, monkeypatch):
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


def test_a_workers_share_of_the_free_memory_sets_the_size_of_a_stack(updates):
    each = memory.training_bytes(first := runs_of(1)[0])
    sys.modules["cupy"].cuda.Device = lambda: SimpleNamespace(mem_info=(3.5 * each, 5 * each))
    assert jobs.most_at_once(first, workers=2) == 2
    assert len(parity.as_one_job(runs_of(7))) == 7
    assert updates.sizes == [3] * 10 + [2] * 20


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
