from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given

from minigpt import GPT, Adam, Config, Schedule
from tests.minigpt.models import batch_for, configs, rough_model, seeds

CONFIG = Config(vocab=7, context=8, width=6, layers=2, heads=2)


@given(configs(), seeds)
def test_a_later_token_never_affects_an_earlier_one(config, seed):
    model = rough_model(config, seed)
    tokens, _ = batch_for(config, seed, length=config.context)
    changed, at = tokens.copy(), seed % config.context
    changed[:, at:] = (changed[:, at:] + 1) % config.vocab
    before, after = model.logits(tokens), model.logits(changed)
    np.testing.assert_array_equal(before[:, :at], after[:, :at])
    assert not np.array_equal(before[:, at], after[:, at])


def test_large_scores_give_no_nan():
    model = rough_model(CONFIG, dtype="float32")
    for name in "blocks.0.attn.qkv.weight", "head.weight":
        model.parameters[name] *= 1e4
    loss, gradients = model.loss_and_gradients(*batch_for(CONFIG, length=8))
    assert 1000 < loss < np.inf
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def test_a_batch_without_targets_has_no_loss_and_changes_nothing():
    model = rough_model(CONFIG)
    before = model.stack.buffer.copy()
    loss, gradients = model.loss_and_gradients([[1, 2]], [[-1, -1]])
    Adam(model, clip=1.0).step(gradients)
    assert loss == 0
    np.testing.assert_array_equal(model.stack.buffer, before)


def test_float32_never_turns_into_float64():
    model = GPT(CONFIG)
    tokens, targets = batch_for(CONFIG)
    adam = Adam(model, np.float64(1e-3), np.float64(0.1), clip=np.float64(1e-3))
    _, gradients = model.loss_and_gradients(tokens, targets)
    adam.step(gradients)
    arrays = [model.logits(tokens), adam.mean, adam.square, *gradients.values()]
    arrays += [*model.parameters.values(), *model.activations(tokens).values()]
    assert {array.dtype.name for array in arrays} == {"float32"}


def test_tensors_start_as_stated():
    model = GPT(Config(20, 64, 32, 2), deviation=0.1)
    for name, tensor in model.parameters.items():
        if tensor.ndim == 2:
            assert tensor.std() == pytest.approx(0.1, rel=0.1)
        else:
            assert (tensor == name.endswith("weight")).all()
    assert not np.array_equal(GPT(CONFIG, 0).stack.buffer, GPT(CONFIG, 1).stack.buffer)


def test_writing_into_a_parameter_changes_the_model():
    model = GPT(CONFIG)
    model.parameters["head.weight"][...] = 0
    model.parameters["head.bias"] = np.arange(7)
    np.testing.assert_array_equal(model.logits([[3]]), [[np.arange(7)]])


def test_a_deep_copy_is_a_model_of_its_own():
    model, batch = rough_model(CONFIG), batch_for(CONFIG)
    before, gradients = model.loss_and_gradients(*batch)
    edited, trained = deepcopy(model), deepcopy(model)
    edited.parameters["head.weight"] = edited.parameters["head.bias"] = 0
    Adam(trained, 1e-3).step(gradients)
    assert edited.loss_and_gradients(*batch)[0] == pytest.approx(np.log(CONFIG.vocab))
    assert trained.loss_and_gradients(*batch)[0] < before == model.loss_and_gradients(*batch)[0]


def test_gradients_are_the_callers_to_keep():
    model = rough_model(CONFIG)
    _, gradients = model.loss_and_gradients(*batch_for(CONFIG, 0))
    kept = {name: gradient.copy() for name, gradient in gradients.items()}
    Adam(model, clip=1e-3).step(gradients)
    model.loss_and_gradients(*batch_for(CONFIG, 1))
    np.testing.assert_equal(gradients, kept)


def test_activations_have_their_stated_meaning():
    model = rough_model(CONFIG)
    tokens, _ = batch_for(CONFIG, length=5)
    seen, w = model.activations(tokens), model.parameters
    embedded = w["token_embedding"][tokens] + w["position_embedding"][:5]
    np.testing.assert_allclose(seen["embedding"], embedded)
    np.testing.assert_allclose(seen["blocks.0.middle"], embedded + seen["blocks.0.attn"])
    np.testing.assert_allclose(
        seen["blocks.1.output"], seen["blocks.1.middle"] + seen["blocks.1.ffn"]
    )
    values = seen["blocks.0.attn.qkv"][..., 12:].reshape(3, 5, 2, 3)
    mixed = np.einsum("bths,bshd->bthd", seen["blocks.0.attn.weights"], values)
    np.testing.assert_allclose(seen["blocks.0.attn.mixed"], mixed.reshape(3, 5, 6))
    np.testing.assert_allclose(
        model.logits(tokens), seen["ln_f"] @ w["head.weight"].T + w["head.bias"]
    )


def test_a_tap_replaces_any_activation():
    model = rough_model(CONFIG)
    tokens, _ = batch_for(CONFIG, length=5)
    plain = model.logits(tokens)
    np.testing.assert_allclose(model.logits(tokens, tap=lambda name, x: x), plain)
    for chosen in model.activations(tokens):
        changed = model.logits(tokens, tap=lambda name, x, chosen=chosen: x * (name != chosen))
        assert not np.allclose(changed, plain), chosen
    without = model.logits(tokens, tap=lambda name, x: x * (name != "blocks.1.ffn"))
    model.parameters["blocks.1.ffn.down.weight"] = model.parameters["blocks.1.ffn.down.bias"] = 0
    np.testing.assert_allclose(without, model.logits(tokens))


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: Config(20, 64, 10, 2, heads=3), "heads do not divide"),
        (lambda: Config(20, 64, 0, 2), "width"),
        (lambda: Config(20, 64, 8, 1.5), "layers"),
        (lambda: Config(20, 64, 8, 2, activation="GELU"), "must be relu or gelu, not 'GELU'"),
        (lambda: Config(20, 64, 8, 2, activation=np.array(["gelu"])), "activation must be"),
        (lambda: Config(20, 64, 8, 2, tied="False"), "tied must be True or False, not 'False'"),
        (lambda: Config(20, 64, 8, 2, recurrent=2), "recurrent must be True or False, not 2"),
        (lambda: Adam(GPT(Config(20, 64, 8, 2, tied=True)), frozen=["head.weight"]), "no such"),
        (lambda: GPT(CONFIG, dtype="float16"), "dtype"),
        (lambda: GPT(CONFIG, device="tpu"), "device"),
        (lambda: GPT(CONFIG).logits([[1] * 9]), "exceed the context"),
        (lambda: GPT(CONFIG).logits([[7]]), "not 7"),
        (lambda: GPT(CONFIG).logits([[-1]]), "not -1"),
        (lambda: GPT(CONFIG).logits([[1.5]]), "integers"),
        (lambda: GPT(CONFIG).logits([1, 2]), "shape"),
        (lambda: GPT(CONFIG).logits([[1]], tap=lambda name, x: None), "tap must return"),
        (lambda: GPT(CONFIG).loss_and_gradients([[1]], [[-2]]), "not -2"),
        (lambda: GPT(CONFIG).loss_and_gradients([[1]], [[1, 1]]), "targets are"),
        (lambda: Adam(GPT(CONFIG)).step({}), "lack token_embedding"),
        (lambda: Adam(GPT(CONFIG), -1.0), "learning rate"),
        (lambda: Adam(GPT(CONFIG), frozen=["tail"]), "no such tensor"),
        (lambda: Schedule(1.0, 10)(10), "outside"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("width, layers", [(10**7, 2), (8, 10**12)])
def test_a_model_that_cannot_fit_is_refused(width, layers):
    with pytest.raises(MemoryError, match="GiB"):
        GPT(Config(20, 64, width, layers))


@pytest.mark.parametrize(
    "schedule, rates",
    [
        (Schedule(2.0, 3), [2, 2, 2]),
        (Schedule(4.0, 10, warmup=2, cooldown=0.4), [2, 4, 4, 4, 4, 4, 4, 3, 2, 1]),
        (Schedule(4.0, 4, warmup=0, cooldown=1.0), [4, 3, 2, 1]),
        (Schedule(4.0, 2, warmup=4), [1, 2]),
        (Schedule(1e-4, 3, decay=0.01), [1e-4, 1e-5, 1e-6]),
        (Schedule(1.0, 1, cooldown=0.4, decay=0.1), [1]),
    ],
)
def test_schedules_from_their_first_step_to_their_last(schedule, rates):
    assert [schedule(step) for step in range(schedule.steps)] == pytest.approx(rates)


def test_adam_follows_a_schedule_from_step_0():
    model = GPT(CONFIG, dtype="float64")
    adam = Adam(model, Schedule(0.4, 2, warmup=4))
    for _ in range(2):  # a steady gradient moves each weight by exactly the rate
        adam.step({name: np.ones_like(tensor) for name, tensor in model.parameters.items()})
    np.testing.assert_allclose(model.parameters["head.bias"], -(0.1 + 0.2))
