"""The formulas and whole runs on a GPU. Plain functions, for pytest and for the GPU check."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import minigpt
from experiments import lab
from experiments.lab.runs import planning
from experiments.lab.sweeps import jobs
from experiments.lab.training.monitor import Monitor
from minigpt.backend import to_host

CONFIG = minigpt.Config(vocab=20, context=16, width=12, layers=2, heads=3)
TINY = {"ops": "all3", "width": 8, "steps": 10, "warmup": 2, "weight_decay": 0.1}
TINY |= {
    "dtype": "float64",
    "compiled": False,
    "train_equations": 200,
    "validation_equations": 12,
    "test_equations": 12,
}
COMPILED = TINY | {"dtype": "float32", "compiled": True, "device": "gpu", "batch": 6, "layers": 1}
COMPILED |= {"ops": "max", "validation_equations": 4, "test_equations": 4}


def both(dtype="float64", config=CONFIG):
    deviation = 1.4 * config.width**-0.5
    return [minigpt.GPT(config, 1, at, dtype, deviation=deviation) for at in ("cpu", "gpu")]


def logits_gradients_and_adam_match_the_cpu(config=CONFIG):
    tokens, targets = np.random.default_rng(0).integers([[[0]], [[-1]]], 20, size=(2, 2, 70))
    longer = replace(config, context=70)
    for dtype, tolerance in ("float64", 1e-9), ("float32", 1e-3):
        found = []
        for model in both(dtype, longer):
            loss, gradients = model.loss_and_gradients(tokens, targets)
            arrays = [loss, model.logits(tokens), *model.activations(tokens).values()]
            minigpt.Adam(model, 1e-4, 0.1, clip=0.5, frozen=["head.bias"]).step(gradients)
            found.append([*arrays, *gradients.values(), model.stack.buffer])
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


def a_model_moves_between_devices_through_a_file():
    cpu, gpu = both()
    with tempfile.TemporaryDirectory() as folder:
        minigpt.save(gpu, Path(folder) / "model.npz")
        loaded = minigpt.load(Path(folder) / "model.npz", device="gpu")
    np.testing.assert_array_equal(to_host(loaded.stack.buffer), cpu.stack.buffer)


def as_one_job(planned):
    """Each run's record and last weights, once a sweep's worker has trained them all."""
    with tempfile.TemporaryDirectory() as out:
        errors, _ = jobs.work(jobs.Job(Path(out), {s.name: s for s in planned}, Monitor()))
        assert not errors
        runs = (lab.load(Path(out, s.name)) for s in planned)
        return [(run.record, minigpt.load(run.folder / "model.npz").stack.buffer) for run in runs]


def stacked_runs_match_each_run_alone_on_the_cpu(device="gpu"):
    differences = [
        {"ops": "sum"},
        {"seed": 1, "completion_loss": True},
        {"curriculum": "2:max 8:sum"},
    ]
    for shared in {}, {"batching": "windows", "context": 20, "cooldown": 0, "evaluate_every": 4}:
        each = [planning.resolve(**TINY | shared | difference) for difference in differences]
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
            s = planning.resolve(**TINY | {"ops": "examples", "examples": file})
            with patch.object(jobs, "most_at_once", return_value=1):
                (cpu,), (gpu,) = (as_one_job([replace(s, device=at)]) for at in ("cpu", "gpu"))
            np.testing.assert_allclose(gpu[1], cpu[1], rtol=0, atol=1e-9)
            assert gpu[0]["by_task"] == cpu[0]["by_task"]


def bits(record, weights):
    return {name: x for name, x in record.items() if "seconds" not in name}, weights.tobytes()


def trained(out, **given):
    run = lab.train(out=out, format=None, progress=False, **given)
    return run.record, minigpt.load(run.folder / "model.npz").stack.buffer


def a_compiled_run_gives_the_same_bits_in_any_stack():
    """Seeds take their rows from different groups by length, so the stack pads each of them."""
    each = [planning.resolve(**COMPILED, seed=seed, clip=0.1) for seed in range(3)]
    with patch.object(jobs, "most_at_once", return_value=len(each)):
        together, alone = as_one_job(each), [as_one_job([s])[0] for s in each]
    assert [bits(*x) for x in together] == [bits(*x) for x in alone]
    assert {record["products"] for record, _ in together} == {"float16"}


def a_compiled_run_gives_the_same_bits_through_a_kill_or_an_extension():
    given = COMPILED | {"checkpoint_every": 3}
    with tempfile.TemporaryDirectory() as folder:
        whole = bits(*trained(Path(folder, "whole"), **given))
        killed = Path(folder, "killed")
        eighth_step = patch.object(Monitor, "step", side_effect=[*range(7), KeyboardInterrupt])
        with eighth_step, suppress(KeyboardInterrupt):
            trained(killed, **given)
        assert not lab.load(killed).finished and bits(*trained(killed, **given)) == whole
        trained(short := Path(folder, "short"), **given | {"steps": 6})
        assert bits(*trained(Path(folder, "longer"), extend=short, steps=10)) == whole


def a_compiled_run_follows_the_cpus():
    with tempfile.TemporaryDirectory() as folder:
        gpu, cpu = (trained(Path(folder, x), **COMPILED | {"device": x})[0] for x in ("gpu", "cpu"))
    assert gpu["identity"] == cpu["identity"] and gpu["compiled"]
    assert (gpu["products"], cpu["products"]) == ("float16", "float32")
    for name in "validation_loss", "validation_loss_answer":
        np.testing.assert_allclose(gpu[name], cpu[name], rtol=2e-3)


def a_compiled_run_that_diverges_is_called_so():
    for rate in 30, 1e4, 1e30:
        with tempfile.TemporaryDirectory() as folder, suppress(FloatingPointError):
            trained(folder, **COMPILED | {"weight_decay": 0}, learning_rate=rate)
            raise AssertionError(f"a run with the rate {rate} has a record")


CHECKS = [
    a_users_examples_match_the_cpu,
    logits_gradients_and_adam_match_the_cpu,
    decoding_matches_the_cpu,
    the_variants_match_the_cpu,
    a_model_moves_between_devices_through_a_file,
    stacked_runs_match_each_run_alone_on_the_cpu,
    a_compiled_run_gives_the_same_bits_in_any_stack,
    a_compiled_run_gives_the_same_bits_through_a_kill_or_an_extension,
    a_compiled_run_follows_the_cpus,
    a_compiled_run_that_diverges_is_called_so,
]
