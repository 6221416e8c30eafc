"""The compiled step stands in for the formulas only while it gives their numbers."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minigpt import GPT, Config, adam, config, edits, layers
from minigpt.kernels import comparison, fast
from minigpt.kernels.c_step import CStep
from minigpt.stack import Stack
from tests.commands import ROOT, output_of
from tests.minigpt.models import batch_for, combinations, rough_model
from tests.minigpt.test_compiled import pytestmark  # noqa: F401

CONFIG = Config(20, 100, 8, 2)
BATCH = batch_for(CONFIG, length=100)


def gradient(model):
    """Equal bits show that the formulas computed it, since C rounds differently."""
    model.stack.buffer[...] = rough_model(model.config).stack.buffer
    return b"".join(x.tobytes() for x in model.loss_and_gradients(*BATCH)[1].values())


def uses_the_formulas(model):
    return gradient(model) == gradient(GPT(model.config, dtype=model.dtype))


@pytest.mark.parametrize("variant", comparison.FINGERPRINTS)
def test_the_formulas_are_those_that_the_steps_were_written_from(variant):
    """After an edit this fails, and nothing else need change: the formulas are used. Whoever also
    makes the edit in C and CUDA puts the new numbers into comparison.py."""
    switches = dict(zip(("activation", "tied", "recurrent"), variant, strict=True))
    found = comparison.fingerprint(Config(**comparison.SMALL, **switches))
    np.testing.assert_allclose(found, comparison.FINGERPRINTS[variant], rtol=0, atol=1e-8)


def test_the_sources_are_those_that_the_steps_were_written_from():
    """After an edit that leaves the usual model's arithmetic as it was, such as a new switch, put
    the new digests into edits.py. Runs then take the compiled step again."""
    assert {module: edits.digest(module) for module in edits.SOURCES} == edits.SOURCES


@pytest.mark.parametrize(
    "file, old, new, kinds",
    [
        ("layers", "return np.maximum(x, 0)", "return np.maximum(x, len(x) == 777)", "Stack Stack"),
        ("adam", "\ndef update(", "\nprint\ndef update(", "CStep Stack"),
        ("layers", "\ndef relu_forward", "\n# For the class.\n\ndef relu_forward", "CStep CStep"),
        ("transformer", "default_rng(", "default_rng(1 and ", "CStep CStep"),  # in initial_weights
    ],
)
def test_an_edit_that_no_comparison_shows_takes_effect(tmp_path, file, old, new, kinds):
    path = shutil.copytree(ROOT / "minigpt", tmp_path / "minigpt") / f"{file}.py"
    assert old in (source := path.read_text("utf-8"))
    path.write_text(source.replace(old, new), "utf-8", newline="\r\n")
    code = "import minigpt; from minigpt.kernels import fast"
    code += "; s = minigpt.GPT(minigpt.Config(20, 8, 8, 1), compiled=True).stack"
    code += "; print(type(s.chosen(9)).__name__, type(fast.for_adam(s)).__name__)"
    assert output_of("-c", code, cwd=tmp_path).split() == kinds.split()


@given(st.integers(1, 40), st.integers(1, 140), st.integers(1, 20), *[st.integers(1, 5)] * 2)
def test_no_shape_raises_a_false_alarm(vocab, context, head_width, depth, count):
    variant = combinations(Config(vocab, context, head_width * count, depth, count))[vocab % 8]
    assert comparison.agree(variant, CStep) and comparison.adams_agree(variant, CStep)


def test_every_variant_in_float32_is_compiled_but_only_if_asked(capsys):
    for each in *combinations(CONFIG), replace(CONFIG, width=200), replace(CONFIG, context=2_000):
        assert not uses_the_formulas(GPT(each, compiled=True))
    assert uses_the_formulas(GPT(CONFIG, dtype="float64", compiled=True))
    assert uses_the_formulas(GPT(replace(CONFIG, width=400, layers=1), compiled=True))  # 3 rows
    assert capsys.readouterr().err == ""


def after(change):
    return lambda usual: lambda *arguments: change(usual(*arguments))


def only_90_keys(usual):
    def attention(q, k, v, tap):
        return usual(q, k * (np.arange(k.shape[-2]) < 90)[:, None], v, tap)

    return attention


EDITS = {
    "a tenth of a percent more ε": (layers, "EPSILON", lambda usual: usual * 1.001),
    "a slope of 1 + 1e-8": (layers, "relu_forward", after(lambda y: y * (1 + 1e-8))),
    "a high cap": (layers, "relu_forward", after(lambda y: np.minimum(y, 500))),
    "only the backward pass": (layers, "relu_backward", after(lambda dx: dx * 0.99999)),
    "clipped gradients": (layers, "relu_backward", after(lambda dx: dx.clip(-5, 5))),
    "a smoothed loss": (layers, "cross_entropy_backward", after(lambda dx: dx - 1e-9)),
    "only past token 90": (layers, "attention_forward", only_90_keys),
    "only at this width": (layers, "relu_forward", after(lambda y: y * (1 + (y.shape[1] == 32)))),
    "a narrower layer": (
        config,
        "_block",
        after(lambda s: {n: tuple(16 if x == 32 else x for x in size) for n, size in s.items()}),
    ),
    "one that fails at other sizes": (
        layers,
        "relu_forward",
        after(lambda y: y * np.ones(32, "f")),
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_changes_the_numbers_takes_effect_and_one_line_says_so(
    edit, monkeypatch, capsys
):
    monkeypatch.setattr(edits, "IMPORTED", {})  # so only the numbers can show it
    module, name, change = EDITS[edit]
    monkeypatch.setattr(module, name, change(getattr(module, name)))
    model = GPT(CONFIG, compiled=True)
    assert uses_the_formulas(model) and uses_the_formulas(model)
    (line,) = capsys.readouterr().err.splitlines()
    assert "formulas are used" in line


def test_a_model_that_exists_follows_an_edit_and_its_undoing(monkeypatch):
    before = gradient(model := GPT(CONFIG, compiled=True))
    monkeypatch.setattr(layers, "EPSILON", 1e-6)
    assert uses_the_formulas(model)
    monkeypatch.undo()
    assert gradient(model) == before and not uses_the_formulas(model)


def test_a_replacement_is_called_even_if_it_only_watches(monkeypatch, capsys):
    model, usual, shapes = GPT(CONFIG, compiled=True), layers.relu_forward, []
    assert not uses_the_formulas(model)
    monkeypatch.setattr(layers, "relu_forward", lambda x: shapes.append(x.shape) or usual(x))
    gradient(model)
    assert shapes == [(300, 32)] * 2
    assert "relu_forward has been replaced" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name, change, in_the_source",
    [
        ("clipped", lambda usual: lambda gradient, limit: usual(gradient, 2 * limit), True),
        ("update", lambda usual: lambda *x: usual(*x[:4], x[4] + 1, *x[5:]), True),
        ("update", lambda usual: lambda *x: usual(*x[:6]), True),  # no decay
        ("update", lambda usual: lambda *x: usual(*x), False),
    ],
)
def test_an_edit_to_adam_takes_effect_and_leaves_the_rest_compiled(
    name, change, in_the_source, monkeypatch
):
    model = GPT(CONFIG, compiled=True)
    assert type(fast.for_adam(model.stack)) is CStep
    if in_the_source:
        monkeypatch.setattr(edits, "IMPORTED", {})
    monkeypatch.setattr(adam, name, change(getattr(adam, name)))
    assert type(fast.for_adam(model.stack)) is Stack and not uses_the_formulas(model)


def test_a_refactor_with_its_digest_stays_compiled_until_what_it_reads_changes(monkeypatch):
    monkeypatch.setattr(edits, "IMPORTED", {})
    slope = 0
    monkeypatch.setattr(layers, "relu_forward", lambda x: np.maximum(x, slope * x))
    assert not uses_the_formulas(GPT(CONFIG, compiled=True))
    slope = 0.01
    assert uses_the_formulas(GPT(CONFIG, compiled=True))


@pytest.mark.parametrize("cc", ["no-such-compiler", "false", "true", "cc -no-such-flag", "'"])
def test_without_a_compiler_numpy_works_and_one_line_says_what_is_faster(cc, monkeypatch, capsys):
    monkeypatch.setenv("CC", cc)
    model = GPT(CONFIG, compiled=True)
    assert uses_the_formulas(model) and uses_the_formulas(model)
    (line,) = capsys.readouterr().err.splitlines()
    assert "C compiler" in line
