"""What must hold on a GPU. Plain functions: pytest runs them, and so does the GPU check."""

import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import minigpt
from experiments import lab
from experiments.lab import grids, jobs
from experiments.lab.display import Display
from minigpt import adam, layers
from minigpt.backend import KERNELS, to_device, to_host
from minigpt.kernels import graphs
from minigpt.stack import Stack

CONFIG = minigpt.Config(vocab=20, context=16, width=12, layers=2, heads=3)
TINY = {"ops": "all3", "width": 8, "steps": 10, "warmup": 2, "weight_decay": 0.1}
TINY |= {
    "dtype": "float64",
    "train_equations": 200,
    "validation_equations": 12,
    "test_equations": 12,
}


def both(dtype="float64", config=CONFIG):
    deviation = 1.4 * config.width**-0.5
    return [minigpt.GPT(config, 1, at, dtype, deviation=deviation) for at in ("cpu", "gpu")]


def logits_gradients_and_adam_match_the_cpu(config=CONFIG, kernels=True):
    tokens, targets = np.random.default_rng(0).integers([[[0]], [[-1]]], 20, size=(2, 2, 70))
    past_one_span = replace(config, context=70)
    for dtype, tolerance in ("float64", 1e-9), ("float32", 1e-3):
        found = []
        for model in both(dtype, past_one_span):
            loss, gradients = model.loss_and_gradients(tokens, targets)
            arrays = [loss, model.logits(tokens), *model.activations(tokens).values()]
            minigpt.Adam(model, 1e-4, 0.1, clip=0.5, frozen=["head.bias"]).step(gradients)
            found.append([*arrays, *gradients.values(), model.stack.buffer])
        assert bool(KERNELS.get()) == kernels  # or faulty ones would pass, by being left out
        for cpu, gpu in zip(*found, strict=True):
            assert to_host(gpu).dtype == to_host(cpu).dtype
            np.testing.assert_allclose(to_host(gpu), cpu, rtol=tolerance, atol=tolerance)


def decoding_matches_the_cpu(config=CONFIG):
    prompts = [[1, 2, 3], [4], list(range(18)), [7, 7]]
    models = both(config=config)
    cpu, gpu = (minigpt.generate(model, prompts, [20, 3, 5, 9], stop=5) for model in models)
    assert gpu == cpu


def the_variants_match_the_cpu():
    each = {"activation": "gelu"}, {"tied": True}, {"recurrent": True}
    for variant in *each, each[0] | each[1] | each[2]:
        logits_gradients_and_adam_match_the_cpu(config := replace(CONFIG, **variant))
        decoding_matches_the_cpu(config)


def wide_heads_match_the_cpu():
    """Their attention has no kernel, so CuPy runs its formulas between the other kernels."""
    for width in 192, 256:
        logits_gradients_and_adam_match_the_cpu(replace(CONFIG, width=width, layers=1, heads=1))


def an_edited_formula_takes_effect():
    for module in layers, adam:
        with patch.object(module, "EPSILON", 1e-3):
            logits_gradients_and_adam_match_the_cpu(kernels=False)


def a_replayed_step_gives_the_bits_of_its_calls():
    """Graphs of several shapes take turns in one arena, on weights and tokens that change."""
    random, (_, model) = np.random.default_rng(0), both("float32")
    graphs._steps.clear()
    found, expected = [], []
    for length in 3 * [16, 5, 9]:
        batch = to_device(random.integers(20, size=(2, 1, 4, length)), "gpu")
        found += model.stack.loss_and_gradient(*batch)
        expected += Stack.loss_and_gradient(model.stack, *batch)
        model.stack.buffer -= 0.1 * found[-1]
    assert [step.__name__ for step in graphs._steps.values()] == 3 * ["replay"]
    for pair in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*map(to_host, pair))


def a_model_moves_between_devices_through_a_file():
    cpu, gpu = both()
    with tempfile.TemporaryDirectory() as folder:
        minigpt.save(gpu, Path(folder) / "model.npz")
        loaded = minigpt.load(Path(folder) / "model.npz", device="gpu")
    np.testing.assert_array_equal(to_host(loaded.stack.buffer), cpu.stack.buffer)


def as_one_job(planned):
    """Each run's record and last weights, once a sweep's worker has trained them all."""
    with tempfile.TemporaryDirectory() as out:
        errors, _ = jobs.work(jobs.Job(Path(out), {s.name: (s, None) for s in planned}, Display()))
        assert not errors
        runs = (lab.load(Path(out, s.name)) for s in planned)
        return [(run.record, minigpt.load(run.folder / "model.npz").stack.buffer) for run in runs]


def stacked_runs_match_each_run_alone_on_the_cpu(device="gpu"):
    differences = [{"ops": "sum"}, {"seed": 1}, {"curriculum": "2:max 8:sum"}]
    for shared in {}, {"batching": "windows", "context": 20, "cooldown": 0, "evaluate_every": 4}:
        each = [grids.resolve(**TINY | shared | difference) for difference in differences]
        with patch.object(jobs, "most_at_once", return_value=len(each)):
            stack = as_one_job([replace(s, device=device) for s in each])
        for (record, weights), (expected, alone) in zip(stack, as_one_job(each), strict=True):
            np.testing.assert_allclose(weights, alone, rtol=0, atol=1e-9)
            for key in "by_task", "tokens", "identity":
                assert record[key] == expected[key]
            ends = ([x, x["at_best_point"] or x] for x in (record, expected))
            np.testing.assert_allclose(*([x["validation_loss"] for x in end] for end in ends))


def a_users_examples_match_the_cpu():
    with tempfile.TemporaryDirectory() as folder:
        for kinds in 2, 300:
            file = Path(folder, f"{kinds}.txt")
            file.write_bytes("".join(f"{n}={chr(300 + n % kinds)}\n" for n in range(300)).encode())
            s = grids.resolve(**TINY | {"ops": "examples", "examples": file})
            with patch.object(jobs, "most_at_once", return_value=1):
                (cpu,), (gpu,) = (as_one_job([replace(s, device=at)]) for at in ("cpu", "gpu"))
            np.testing.assert_allclose(gpu[1], cpu[1], rtol=0, atol=1e-9)
            assert gpu[0]["by_task"] == cpu[0]["by_task"]


CHECKS = [
    a_users_examples_match_the_cpu,
    logits_gradients_and_adam_match_the_cpu,
    decoding_matches_the_cpu,
    the_variants_match_the_cpu,
    wide_heads_match_the_cpu,
    a_model_moves_between_devices_through_a_file,
    stacked_runs_match_each_run_alone_on_the_cpu,
]
ON_A_GPU_ONLY = [an_edited_formula_takes_effect, a_replayed_step_gives_the_bits_of_its_calls]
