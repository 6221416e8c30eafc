"""Every backward pass against central differences, in float64, along random directions."""

from dataclasses import fields
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minigpt
from minigpt import heads, layers, transformer, variants
from minigpt.check import slope
from minigpt.config import SIZES, SWITCHES
from tests.minigpt.models import batch_for, combinations, configs, rough_model, seeds

sizes = st.integers(1, 4)


def assert_gradients(forward, dy, pairs, random):
    """Each (x, dx) is right for the loss Σ dy · forward()."""
    for x, dx in pairs:
        assert dx.shape == x.shape
        direction = random.normal(size=x.shape)
        expected = slope(lambda: float(np.sum(dy * forward())), x, direction)
        assert np.sum(dx * direction) == pytest.approx(expected, rel=1e-6, abs=1e-7)


def normal(random, *shapes):
    return [random.normal(size=shape) for shape in shapes]


@given(sizes, sizes, sizes, sizes, seeds)
def test_linear(R, inputs, outputs, N, seed):
    random = np.random.default_rng(seed)
    x, w, b, dy = normal(
        random, (R, inputs, N), (R, outputs, inputs), (R, outputs), (R, outputs, N)
    )
    gradients = layers.affine_backward(dy, x, w)
    pairs = zip((x, w, b), gradients, strict=True)
    assert_gradients(lambda: layers.affine_forward(x, w, b), dy, pairs, random)


@given(sizes, st.integers(1, 6), sizes, seeds)
def test_norm(R, C, N, seed):
    random = np.random.default_rng(seed)
    x, w, b, dy = normal(random, (R, C, N), (R, C), (R, C), (R, C, N))
    gradients = layers.norm_backward(dy, layers.norm_forward(x, w, b)[1], w)
    pairs = zip((x, w, b), gradients, strict=True)
    assert_gradients(lambda: layers.norm_forward(x, w, b)[0], dy, pairs, random)


@given(sizes, sizes, sizes, seeds)
def test_relu(R, C, N, seed):
    random = np.random.default_rng(seed)
    x, dy = normal(random, (R, C, N), (R, C, N))
    dx = layers.relu_backward(dy.copy(), layers.relu_forward(x.copy()))
    assert_gradients(lambda: layers.relu_forward(x.copy()), dy, [(x, dx)], random)


@given(sizes, sizes, sizes, sizes, seeds)
def test_ffn(R, C, wide, N, seed):
    random = np.random.default_rng(seed)
    x, dy, *w = normal(random, (R, C, N), (R, C, N), (R, wide, C), (R, wide), (R, C, wide), (R, C))
    gradients = layers.ffn_backward(dy, x, layers.ffn_forward(x, w, np.copy)[1], w)
    pairs = zip((x, *w), gradients, strict=True)
    assert_gradients(lambda: layers.ffn_forward(x, w, np.copy)[0], dy, pairs, random)


@given(sizes, sizes, sizes, sizes, sizes, seeds)
def test_embedding(R, V, C, B, T, seed):
    random = np.random.default_rng(seed)
    tokens = random.integers(V, size=(R, B, T))
    table, positions, dy = normal(random, (R, V, C), (R, T + 2, C), (R, C, B * T))

    def forward():
        return layers.embedding_forward(tokens, table, positions[:, :T])

    gradients = layers.embedding_backward(dy, forward()[1], B, T + 2)
    pairs = zip((table, positions), gradients, strict=True)
    assert_gradients(lambda: forward()[0], dy, pairs, random)


@given(sizes, sizes, sizes, sizes, st.integers(1, 9), seeds)
def test_attention(R, H, D, B, T, seed):
    random = np.random.default_rng(seed)
    qkv, dy = normal(random, (R, 3 * H * D, B * T), (R, H * D, B * T))
    dqkv = heads.heads_backward(dy, heads.heads_forward(qkv, H, B)[1])
    assert_gradients(lambda: heads.heads_forward(qkv, H, B)[0], dy, [(qkv, dqkv)], random)


@given(sizes, sizes, sizes, seeds)
def test_cross_entropy(R, V, N, seed):
    random = np.random.default_rng(seed)
    logits, dlosses = normal(random, (R, V, N), (R, N))
    targets = random.integers(-1, V, size=(R, N))
    one_hot = layers.one_hot(targets, V, logits)

    def forward():
        return layers.cross_entropy_forward(logits, one_hot)

    dlogits = layers.cross_entropy_backward(dlosses * (targets >= 0), forward()[1], one_hot)
    assert_gradients(lambda: forward()[0], dlosses, [(logits, dlogits)], random)


@given(configs(), sizes, seeds)
def test_whole_model(config, rows, seed):
    model, batch = rough_model(config, seed), batch_for(config, seed, rows)
    _, gradients = model.loss_and_gradients(*batch)
    pairs = [(tensor, gradients[name]) for name, tensor in model.parameters.items()]
    random = np.random.default_rng(seed)
    assert_gradients(lambda: model.loss_and_gradients(*batch)[0], 1.0, pairs, random)
    assert minigpt.check_gradients(model).keys() == model.parameters.keys()


def test_every_field_is_a_size_or_a_switch_whose_values_are_known():
    assert {each.name for each in fields(minigpt.Config)} == {*SIZES, *SWITCHES}


@pytest.mark.parametrize("config", combinations(minigpt.Config(7, 8, 6, 3, 2)), ids=str)
def test_every_combination_of_switches(config):
    before = (model := minigpt.GPT(config)).stack.buffer.copy()
    assert max(minigpt.check_gradients(model).values()) < 1e-6
    assert model.config == config and model.stack.buffer.tobytes() == before.tobytes()


@pytest.mark.parametrize(
    "place, name, result, factor, switches, wrong",
    [
        (transformer, "norm_backward", 0, 0.5, {}, "blocks.1.ffn.down.bias"),
        (transformer, "norm_backward", 1, 0, {}, "ln_f.weight"),
        (transformer, "linear_backward", 0, 1.001, {}, "blocks.1.ln1.bias"),
        (transformer, "embedding_backward", 1, np.nan, {}, "position_embedding"),
        (heads, "attention_backward", 1, 0.9, {}, "blocks.1.attn.qkv.weight"),
        (heads, "attention_backward", 1, 0.9, {"recurrent": True}, "blocks.0.attn.qkv.weight"),
        (variants, "gelu_ffn_backward", 2, -1, {"activation": "gelu"}, "blocks.1.ffn.up.bias"),
    ],
)
def test_a_slip_is_named_where_it_begins(monkeypatch, place, name, result, factor, switches, wrong):
    right = getattr(place, name)

    def slipped(*given):
        return [x * factor if at == result else x for at, x in enumerate(right(*given))]

    monkeypatch.setattr(place, name, slipped)
    with pytest.raises(AssertionError, match=f"of {wrong} is wrong"):
        minigpt.check_gradients(minigpt.GPT(minigpt.Config(20, 16, 8, 2, **switches)))


def test_a_kink_is_no_slip(monkeypatch):
    def on_a_kink():
        first, relu = [], layers.relu_forward

        def shifted(x):  # so that the first pass has its first feature at exactly 0
            first.append(x[:, :1].copy())
            return relu(x - first[0])

        with patch.object(layers, "relu_forward", shifted):
            return minigpt.check_gradients(minigpt.GPT(minigpt.Config(20, 16, 8, 1)))

    assert max(on_a_kink().values()) < 1e-6
    monkeypatch.setattr("minigpt.check.TRIES", 1)
    pytest.raises(AssertionError, on_a_kink)


@pytest.mark.parametrize("seed", range(3))
def test_float32_holds_even_where_attention_is_saturated(seed):
    config = minigpt.Config(vocab=20, context=16, width=8, layers=2)
    single, double = minigpt.GPT(config, seed, deviation=10), minigpt.GPT(config, dtype="float64")
    double.stack.buffer[...] = single.stack.buffer
    batch = np.random.default_rng(0).integers(20, size=(2, 4, 16))
    found, exact = (
        model.loss_and_gradients(*batch)[1]["blocks.0.attn.qkv.weight"]
        for model in (single, double)
    )
    assert np.linalg.norm(found - exact) < 1e-3 * np.linalg.norm(exact)
