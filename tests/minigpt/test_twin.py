"""Logits, gradients and Adam against PyTorch."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from minigpt import Adam, Config
from tests.minigpt.models import batch_for, configs, each_variant_of, rough_model, seeds

torch = pytest.importorskip("torch", reason="the PyTorch twin needs torch: install the extra peers")
from tests.peers.torch_twin import adam_for, twin_of  # noqa: E402


@given(configs(), st.integers(1, 4), seeds, st.sampled_from(["float32", "float64"]))
@example(
    Config(20, 150, 8, 2, 2), 41, 0, "float64"
)  # in several micro-batches, the last one smaller
def test_logits_loss_and_gradients(config, rows, seed, dtype):
    assert_same_pass(config, rows, seed, dtype)


@each_variant_of(Config(11, 9, 12, 3, 3))
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logits_loss_and_gradients_of_a_variant(config, dtype):
    assert_same_pass(config, 4, 0, dtype)


def assert_same_pass(config, rows, seed, dtype):
    model = rough_model(config, seed, dtype)
    tokens, targets = batch_for(config, seed, rows)
    twin = twin_of(model)
    expected = twin.loss(torch.tensor(tokens), torch.tensor(targets))
    expected.backward()
    loss, gradients = model.loss_and_gradients(tokens, targets)

    close = dict.fromkeys(["rtol", "atol"], 1e-10 if dtype == "float64" else 2e-4)
    np.testing.assert_allclose(model.logits(tokens), twin(torch.tensor(tokens)).detach(), **close)
    np.testing.assert_allclose(loss, expected.item(), **close)
    for name, parameter in twin.named_parameters():
        np.testing.assert_allclose(gradients[name], parameter.grad, err_msg=name, **close)


@pytest.mark.parametrize(
    "weight_decay, clip, frozen", [(0.0, None, ()), (0.1, 0.5, ()), (0.1, 0.5, ("head.weight",))]
)
def test_ten_adam_steps(weight_decay, clip, frozen):
    assert_same_steps(Config(11, 9, 12, 2, 3), weight_decay, clip, frozen)


@each_variant_of(Config(11, 9, 12, 3, 3))
@pytest.mark.parametrize("frozen", [(), ("token_embedding", "blocks.0.ffn.up.weight")])
def test_ten_adam_steps_of_a_variant(config, frozen):
    assert_same_steps(config, 0.1, 0.1, frozen)


def assert_same_steps(config, weight_decay, clip, frozen):
    model = rough_model(config)
    twin = twin_of(model)
    for name in frozen:
        twin.get_parameter(name).requires_grad_(False)
    ours = Adam(model, 1e-2, weight_decay, clip=clip, frozen=frozen)
    theirs = adam_for(twin, 1e-2, weight_decay)
    for step in range(10):
        tokens, targets = batch_for(config, step)
        ours.step(model.loss_and_gradients(tokens, targets)[1])
        theirs.zero_grad()
        twin.loss(torch.tensor(tokens), torch.tensor(targets)).backward()
        if clip:
            assert torch.nn.utils.clip_grad_norm_(twin.parameters(), clip) > clip
        theirs.step()
    for name, parameter in twin.named_parameters():
        # PyTorch adds 1e-6 to the length that it clips by.
        tolerance = 1e-6 if clip else 1e-10
        np.testing.assert_allclose(model.parameters[name], parameter.detach(), atol=tolerance)
