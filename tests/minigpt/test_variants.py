"""GELU, tied embeddings and a recurrent block, alone and together."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit

import minigpt
from minigpt import GPT, Adam, Config, micro_batches, variants
from minigpt.stack import Stack
from tests.minigpt.models import batch_for, each_variant_of, rough_model, seeds
from tests.minigpt.test_decode import one_at_a_time
from tests.minigpt.test_gradients import assert_gradients, normal, sizes

CONFIG = Config(vocab=7, context=8, width=6, layers=3, heads=2)
each_variant = each_variant_of(CONFIG)


def textbook_gelu(x):
    return x * expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))  # σ(2u) = (1 + tanh u) / 2


def test_gelu_is_the_tanh_form_on_both_sides_of_its_clipping():
    x = np.linspace(-30, 30, 601)
    np.testing.assert_allclose(variants.gelu_forward(x), textbook_gelu(x), atol=1e-14)


@given(sizes, sizes, seeds)
def test_gelus_gradient(C, N, seed):
    random = np.random.default_rng(seed)
    x, dy = normal(random, (N, C), (N, C))
    x *= random.choice([1, 3, 10], x.shape)
    dx = variants.gelu_backward(dy, x)
    assert_gradients(lambda: textbook_gelu(x), dy, [(x, dx)], random)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gelu_is_relu_far_from_0_and_never_overflows(dtype):
    far = np.array([11, 1e13, np.finfo(dtype).max], dtype)
    x = np.concatenate([far, -far])
    with np.errstate(all="raise"):
        y, dx = variants.gelu_forward(x), variants.gelu_backward(np.ones_like(x), x)
    np.testing.assert_array_equal(y, np.maximum(x, 0))
    np.testing.assert_array_equal(dx, x > 0)


@pytest.mark.parametrize(
    "variant, count",
    [  # by hand: a block has 12C² + 10C = 49,792, and the rest 6,804, of which the head 1,280
        ({"activation": "gelu"}, 156_180),
        ({"tied": True}, 154_900),
        ({"recurrent": True}, 56_596),
        ({"tied": True, "recurrent": True}, 55_316),
    ],
)
def test_a_shared_tensor_counts_once(variant, count):
    config = Config(20, 64, 64, 3, **variant)
    assert config.parameter_count == count
    assert sum(tensor.size for tensor in GPT(config).parameters.values()) == count


def test_each_application_of_a_block_has_the_activations_of_a_plain_model_with_copied_weights():
    shared = rough_model(replace(CONFIG, tied=True, recurrent=True))
    plain, w = GPT(CONFIG, dtype="float64"), dict(shared.parameters)
    w["head.weight"] = w["token_embedding"]
    for name in plain.parameters:
        plain.parameters[name] = w[name.replace(".1.", ".0.").replace(".2.", ".0.")]
    tokens, _ = batch_for(CONFIG, length=5)
    found, expected = shared.activations(tokens), plain.activations(tokens)
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-12)

    def without_the_second_ffn(name, x):
        return x * (name != "blocks.1.ffn")

    np.testing.assert_allclose(
        shared.logits(tokens, without_the_second_ffn), plain.logits(tokens, without_the_second_ffn)
    )


@each_variant
def test_a_stack_in_micro_batches_equals_each_run_alone(config, monkeypatch):
    models = [rough_model(config, seed) for seed in range(3)]
    batches = [batch_for(config, seed, rows=5, length=8) for seed in range(3)]
    alone = [model.loss_and_gradients(*batch) for model, batch in zip(models, batches, strict=True)]
    monkeypatch.setattr(micro_batches, "NUMBERS", 700)
    stack = Stack(config, np.concatenate([model.stack.buffer for model in models]))
    losses, flat = stack.loss_and_gradient(*np.stack(batches, axis=1))
    for run, (loss, gradients) in enumerate(alone):
        assert losses[run] == pytest.approx(loss, rel=1e-12)
        expected = np.concatenate([gradient.ravel() for gradient in gradients.values()])
        np.testing.assert_allclose(flat[run], expected, atol=1e-12)


@each_variant
@pytest.mark.parametrize("cache", [True, False])
def test_decoding_follows_the_logits(config, cache):
    model = GPT(replace(config, vocab=20, width=16), dtype="float64", deviation=1)
    prompts = [list(range(first, first + 1 + first % 9)) for first in range(12)]
    expected = [one_at_a_time(model, prompt, 9, None) for prompt in prompts]
    assert max(len(set(text)) for text in expected) > 2  # one repeated token would hide a bad cache
    assert minigpt.generate(model, prompts, 9, cache=cache) == expected


@each_variant
def test_float32_stays_float32(config):
    model, (tokens, targets) = GPT(config), batch_for(config)
    _, gradients = model.loss_and_gradients(tokens, targets)
    Adam(model, clip=1.0).step(gradients)
    arrays = [model.logits(tokens), *gradients.values(), *model.activations(tokens).values()]
    assert {array.dtype.name for array in [*arrays, model.stack.buffer]} == {"float32"}


def test_numpys_bools_become_pythons_so_that_json_can_hold_them():
    config = replace(CONFIG, activation=np.str_("gelu"), tied=np.True_, recurrent=np.False_)
    assert json.dumps(asdict(config)).endswith('"gelu", "tied": true, "recurrent": false}')
