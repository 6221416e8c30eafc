"""The CUDA step's own text: its numbers, its barriers, its cards, and its authority."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from minigpt import GPT, Config, adam, decode, edits, layers, variants
from minigpt.kernels import comparison, cuda_layout, cuda_step, fast
from minigpt.kernels.cuda_step import CudaStep
from minigpt.stack import Stack
from tests.gpu import step_checks
from tests.gpu.step_checks import SMALL, outputs, problem

one_imitation = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12
)


@pytest.mark.parametrize("name", step_checks.CHECKS)
def test_check(gpu, name):
    step_checks.CHECKS[name]()


@one_imitation
@given(
    st.integers(1, 40),
    st.integers(1, 50),
    st.integers(1, 14),
    *[st.integers(1, 3)] * 2,
    st.booleans(),
)
def test_no_shape_raises_a_false_alarm(imitation, vocab, context, head_width, depth, heads, tied):
    assert comparison.agree(
        Config(vocab, context, head_width * heads, depth, heads, tied=tied), CudaStep
    )


def test_each_barrier_is_needed_and_with_all_of_them_the_order_of_warps_changes_no_bit(imitation):
    config = Config(40, 64, 48, 2, heads=2)  # two parts of the vocabulary, and all on boards
    buffer, tokens, targets = problem(config, 2)
    targets[:, 0] = -1  # so that warps differ in their largest dlogit
    split = step_checks.split(buffer, config)
    split["head.bias"][:, 3], targets[targets >= 0] = 15, 3
    source = cuda_step.program_for(config).source
    switches = (
        ctypes.c_int.in_dll(imitation.library(source), x) for x in ("removed_barrier", "reversed")
    )
    removed, backwards = switches

    def bits(line, reverse):
        removed.value, backwards.value = line, reverse
        found = [x.tobytes() for x in outputs(config, buffer, tokens, targets)]
        starts = np.array([40, 30])
        return found, step_checks.decoded(
            config, problem(config, 1)[0], tokens[0], starts, starts + 2, -1
        )

    lines = [n for n, line in enumerate(source.split("\n"), 1) if "__syncthreads()" in line]
    try:
        right = bits(0, False)
        assert bits(0, True) == right and len(lines) > 10
        assert [n for n in lines if bits(n, False) == right and bits(n, True) == right] == []
    finally:
        removed.value = backwards.value = 0


@pytest.mark.parametrize(
    "card, context, widest",
    [
        ("T4", 128, 64),
        ("T4", 256, 16),
        ("A10", 128, 112),
        ("A10", 256, 48),
        ("A10", 512, 0),
        ("T4", 512, 0),
    ]
    + [("H100", 128, 256), ("H100", 256, 128), ("H100", 512, 64)],
)
def test_each_card_takes_the_widths_that_the_docs_say(
    imitation, monkeypatch, card, context, widest
):
    monkeypatch.setattr(imitation.cuda, "Device", imitation.CARDS[card])
    taken = [
        C for C in range(1, 300) if not cuda_layout.obstacle(Config(20, context, C, 2), "float32")
    ]
    assert taken == list(range(1, widest + 1))


@pytest.mark.parametrize("context, width", [(128, 64), (40, 128)])
def test_the_smaller_sizes_of_a_t4_give_the_formulas_numbers(
    imitation, monkeypatch, context, width
):
    config = replace(SMALL, context=context, width=width, layers=1)
    usual = cuda_layout.sizes_for(config)
    monkeypatch.setattr(imitation.cuda, "Device", imitation.CARDS["T4"])
    assert cuda_layout.sizes_for(config) not in (usual, {})
    assert step_checks.a_shape_gives_the_formulas_numbers(config, 3) is None


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
@pytest.mark.parametrize("card", ["T4", "A10", "H100"])
@pytest.mark.parametrize("config", [SMALL, Config(40, 128, 48, 2, heads=2)], ids=["gelu", "relu"])
def test_nvcc_compiles_it(imitation, monkeypatch, tmp_path, card, config):
    monkeypatch.setattr(imitation.cuda, "Device", imitation.CARDS[card])
    (source := tmp_path / "step.cu").write_text(cuda_step.program_for(config).source, "utf-8")
    flags = ["-std=c++17", f"-arch=sm_{imitation.cuda.Device().compute_capability}", "-cubin"]
    subprocess.run(["nvcc", *flags, "-Werror", "all-warnings", source], cwd=tmp_path, check=True)


def chosen(config=SMALL, **options):
    model = GPT(config, device="gpu", compiled=True, **options)
    model.loss_and_gradients([[1, 2]], [[2, 3]])
    return type(model.stack.chosen(1))


@pytest.mark.parametrize(
    "card, changes, dtype, cause",
    [
        ("V100", {}, "float32", "tensor cores"),
        ("H100", {}, "float64", "float32"),
        ("H100", dict(width=257), "float32", "widths up to 256"),
        ("H100", dict(width=256, heads=128), "float32", "128 heads"),
        ("H100", dict(context=513), "float32", "context of 513"),
        ("T4", dict(width=96, context=128), "float32", "no room"),
    ],
)
def test_anything_else_runs_on_the_formulas_and_one_line_says_so(
    imitation, monkeypatch, capsys, card, changes, dtype, cause
):
    monkeypatch.setattr(imitation.cuda, "Device", imitation.CARDS[card])
    assert chosen(replace(SMALL, **changes), dtype=dtype) is Stack
    (line,) = capsys.readouterr().err.splitlines()
    assert "formulas are used" in line and cause in line


def test_a_step_that_does_not_compile_gives_way_in_one_line(imitation, monkeypatch, capsys):
    def fail(**_):
        raise RuntimeError("a long\nlog\n" * 999)

    monkeypatch.setattr(imitation, "RawModule", fail)
    assert chosen() is Stack
    assert re.fullmatch(r"the formulas are used.{,400}\n", capsys.readouterr().err)


def test_a_model_on_a_gpu_is_exact_unless_it_is_compiled(imitation, capsys):
    imitation.launches.clear()
    GPT(SMALL, device="gpu").loss_and_gradients([[1, 2]], [[2, 3]])
    assert not imitation.launches
    assert chosen() is CudaStep and capsys.readouterr().err == ""


def never_stopping(usual):
    return lambda *given: usual(*given[:5], decode.NO_STOP, *given[6:])


@pytest.mark.parametrize(
    "place, name, change",
    [
        (layers, "EPSILON", lambda usual: usual * 1.001),
        (variants, "CUBIC", lambda usual: usual * 1.00001),
        (decode, "next_tokens", lambda f: lambda *x: (f(*x)[0] // 2, f(*x)[1])),
        (decode, "greedy", never_stopping),
    ],
)
def test_an_edit_to_the_source_takes_effect_and_one_line_says_so(
    imitation, monkeypatch, capsys, place, name, change
):
    monkeypatch.setattr(edits, "IMPORTED", {})  # so only the numbers can show it
    monkeypatch.setattr(place, name, change(getattr(place, name)))
    assert chosen() is Stack
    (line,) = capsys.readouterr().err.splitlines()
    assert "formulas differ" in line


def test_an_edit_to_adam_takes_effect_and_leaves_the_step_in_use(imitation, monkeypatch):
    monkeypatch.setattr(edits, "IMPORTED", {})
    usual, model = adam.clipped, GPT(SMALL, device="gpu", compiled=True)
    assert type(fast.for_adam(model.stack)) is CudaStep
    monkeypatch.setattr(adam, "clipped", lambda gradient, limit: usual(gradient, 2 * limit))
    assert type(fast.for_adam(model.stack)) is Stack and chosen() is CudaStep


def test_adams_constants_reach_its_kernel(imitation, monkeypatch):
    monkeypatch.setattr(adam, "BETA2", 0.9)
    assert chosen() is CudaStep
    step_checks.adam_moves_each_run_as_the_formulas_do()
