"""Every backward pass against central differences, in float64, along random directions."""

from dataclasses import fields
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import minigpt
from minigpt import layers, transformer, variants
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


@given(sizes, sizes, sizes, seeds)
def test_linear(inputs, outputs, N, seed):
    random = np.random.default_rng(seed)
    x, w, b, dy = normal(random, (N, inputs), (outputs, inputs), outputs, (N, outputs))
    pairs = zip((x, w, b), layers.linear_backward(dy, x, w), strict=True)
    assert_gradients(lambda: layers.linear_forward(x, w, b), dy, pairs, random)


@given(st.integers(1, 6), sizes, seeds)
def test_norm(C, N, seed):
    random = np.random.default_rng(seed)
    x, w, b, dy = normal(random, (N, C), C, C, (N, C))
    gradients = layers.norm_backward(dy, layers.norm_forward(x, w, b)[1], w)
    pairs = zip((x, w, b), gradients, strict=True)
    assert_gradients(lambda: layers.norm_forward(x, w, b)[0], dy, pairs, random)


@given(sizes, sizes, seeds)
def test_relu(C, N, seed):
    random = np.random.default_rng(seed)
    x, dy = normal(random, (N, C), (N, C))
    assert_gradients(lambda: layers.relu_forward(x), dy, [(x, layers.relu_backward(dy, x))], random)


@given(sizes, sizes, sizes, sizes, seeds)
def test_embedding(V, C, B, T, seed):
    random = np.random.default_rng(seed)
    tokens = random.integers(V, size=(B, T))
    table, positions, dy = normal(random, (V, C), (T + 2, C), (B * T, C))

    def looked_up():
        return (table[tokens] + positions[:T]).reshape(B * T, C)

    np.testing.assert_allclose(layers.embedding_forward(tokens, table, positions), looked_up())
    gradients = layers.embedding_backward(dy, tokens, table, positions)
    assert_gradients(looked_up, dy, zip((table, positions), gradients, strict=True), random)


@given(sizes, sizes, sizes, st.integers(1, 9), st.integers(0, 5), seeds)
def test_attention_also_with_earlier_keys(B, H, D, T, earlier, seed):
    random, S = np.random.default_rng(seed), earlier + T
    q, dy, k, v = normal(random, *[(B, H, T, D)] * 2, *[(B, H, S, D)] * 2)

    def query_by_query():
        y = np.empty_like(q)
        for b, h, t in np.ndindex(B, H, T):
            seen = b, h, slice(earlier + t + 1)
            y[b, h, t] = softmax(k[seen] @ q[b, h, t] / np.sqrt(D)) @ v[seen]
        return y

    y, p = layers.attention_forward(q, k, v)
    np.testing.assert_allclose(y, query_by_query(), atol=1e-12)
    pairs = zip((q, k, v), layers.attention_backward(dy, q, k, v, p), strict=True)
    assert_gradients(query_by_query, dy, pairs, random)


@given(sizes, sizes, sizes, seeds)
def test_cross_entropy(V, B, T, seed):
    random = np.random.default_rng(seed)
    logits, dlosses = normal(random, (B * T, V), B * T)
    targets = random.integers(-1, V, size=(B, T))

    def forward():
        return layers.cross_entropy_forward(logits, targets)

    dlogits = layers.cross_entropy_backward(dlosses * (targets.ravel() >= 0), forward()[1], targets)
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
        (layers, "norm_backward", 0, 0.5, {}, "blocks.1.ffn.down.bias"),
        (layers, "norm_backward", 1, 0, {}, "ln_f.weight"),
        (layers, "linear_backward", 0, 1.001, {}, "ln_f.bias"),
        (layers, "embedding_backward", 1, np.nan, {}, "position_embedding"),
        (layers, "attention_backward", 1, 0.9, {}, "blocks.1.attn.qkv.weight"),
        (layers, "attention_backward", 1, 0.9, {"recurrent": True}, "blocks.0.attn.qkv.weight"),
        (variants, "gelu_backward", None, -1, {"activation": "gelu"}, "blocks.1.ffn.up.bias"),
        (transformer, "attn_backward", None, 1.001, {}, "blocks.0.ffn.down.bias"),
    ],
)
def test_a_slip_is_named_where_it_begins(monkeypatch, place, name, result, factor, switches, wrong):
    right = getattr(place, name)

    def slipped(*given):
        if result is None:
            return right(*given) * factor
        return [x * factor if at == result else x for at, x in enumerate(right(*given))]

    monkeypatch.setattr(place, name, slipped)
    with pytest.raises(AssertionError, match=f"of {wrong} is wrong"):
        minigpt.check_gradients(minigpt.GPT(minigpt.Config(20, 16, 8, 2, **switches)))


def test_a_kink_is_no_slip(monkeypatch):
    def on_a_kink():
        first, relu = [], layers.relu_forward

        def shifted(x):  # so that the first pass has its first feature at exactly 0
            first.append(x[:, :1].copy())
            x -= first[0]  # in place, since the backward pass is given x
            return relu(x)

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


@pytest.mark.parametrize("factor", [1e200, -1e160, 1e30, 1e-200, np.inf, np.nan])
def test_the_check_fails_a_gradient_however_large_its_error(factor, monkeypatch):
    usual = layers.embedding_backward

    def scaled(*given):
        dtable, dpositions = usual(*given)
        with np.errstate(invalid="ignore"):
            return factor * dtable, dpositions

    monkeypatch.setattr(layers, "embedding_backward", scaled)
    with pytest.raises(AssertionError, match="token_embedding is wrong"):
        minigpt.check_gradients(minigpt.GPT(minigpt.Config(20, 8, 8, 1)))
