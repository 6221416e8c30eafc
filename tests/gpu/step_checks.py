"""The CUDA step, held to the formulas in float64. Plain functions: pytest runs them on the
imitation, and the GPU check on a card."""

from functools import partial

import numpy as np

import listops
import minigpt
from experiments import lab
from experiments.lab.data.encoded import Encoded, cut
from minigpt import GPT, Adam, Config, transformer
from minigpt.backend import to_device, to_host
from minigpt.kernels import cuda_layout, fast
from minigpt.kernels.cuda_step import CudaStep
from minigpt.stack import Stack, split
from tests.experiments.tiny import held_out

SMALL = Config(20, 40, 12, 2, activation="gelu")
# A config, and the rows of a batch. GELU has no kink, so most take it, and can be held closer.
SHAPES = [
    (SMALL, 7),
    (Config(20, 128, 16, 2), 2),
    (Config(7, 1, 5, 1), 9),
    (Config(2, 17, 4, 1, heads=4, activation="gelu"), 5),
    (Config(23, 33, 24, 3, heads=3, activation="gelu", tied=True, recurrent=True), 3),
    (Config(33, 20, 33, 2, recurrent=True), 5),
    (Config(301, 50, 48, 1, heads=2, activation="gelu", tied=True), 3),
    (Config(20, 256, 20, 1, activation="gelu"), 2),
    (Config(20, 500, 8, 1, activation="gelu"), 1),
    (Config(20, 70, 90, 1, activation="gelu"), 2),
    (Config(20, 20, 256, 1, activation="gelu"), 2),
]
TRAINED = "max-w12-l2-s0-321803c851bc90a4", "sum-w48-l2-s8-c5054df9cda2991b"


def problem(config, rows, runs=1, length=None, seed=0):
    """Weights that keep activations near 1, tokens, and targets of which some are -1."""
    random = np.random.default_rng(seed)
    buffer = random.normal(0, 0.5, (runs, config.parameter_count)).astype("float32")
    for tensor in split(buffer, config).values():
        tensor *= 2 * tensor.shape[-1] ** -0.5 if tensor.ndim == 3 else 1
    shape = runs, rows, length or config.context
    return (
        buffer,
        random.integers(config.vocab, size=shape),
        random.integers(-1, config.vocab, shape),
    )


def outputs(config, buffer, tokens, targets):
    """The mean losses, the gradient, and each token's loss."""
    buffer, *batch = (to_device(x, "gpu") for x in (buffer, tokens, targets))
    stack = CudaStep(config, buffer)
    return [*map(to_host, (*stack.loss_and_gradient(*batch), stack.token_losses(*batch)))]


def error(found, right):
    return np.linalg.norm(found - right) / (np.linalg.norm(right) + 1e-300)


def assert_near_the_formulas(config, buffer, tokens, targets, slack=1):
    """Rounding to a half's 11 bits moves a few units across the ReLU's kink."""
    exact = Stack(config, buffer.astype("float64"))
    right_loss, right_gradient = exact.loss_and_gradient(tokens, targets)
    loss, gradient, losses = outputs(config, buffer, tokens, targets)
    assert error(loss, right_loss) <= 2e-3 * slack
    assert error(losses, exact.token_losses(tokens, targets)) <= 2e-3 * slack
    most, found = slack * (1e-2 if config.activation == "gelu" else 6e-2), split(gradient, config)
    for name, right in split(right_gradient, config).items():
        assert error(found[name], right) <= most, name


def a_shape_gives_the_formulas_numbers(config, rows):
    if obstacle := cuda_layout.obstacle(config, "float32"):
        return {"outcome": "passed", "left to the formulas": obstacle}
    assert_near_the_formulas(config, *problem(config, rows, runs=2))
    return decoding_writes_the_likeliest_tokens(config, rows=2, most=3)


def short_and_padded_rows_do():
    for length in 2, 15, 16, 17, 33:
        buffer, tokens, targets = problem(SMALL, 11, runs=2, length=length)
        ends = np.random.default_rng(0).integers(length + 1, size=(2, 11, 1))
        assert_near_the_formulas(
            SMALL, buffer, tokens, np.where(np.arange(length) < ends, targets, -1)
        )


def a_batch_without_targets_gives_zeros():
    buffer, tokens, targets = problem(SMALL, 3)
    assert not any(x.any() for x in outputs(SMALL, buffer, tokens, np.full_like(targets, -1)))


def new_and_trained_weights_do():
    """A trained model's sharp attention magnifies any rounding."""
    for deviation in 0.02, 0.1:
        buffer = GPT(SMALL, deviation=deviation).stack.buffer
        assert_near_the_formulas(SMALL, buffer, *problem(SMALL, 4)[1:])
    for run in (lab.load(lab.COMMITTED / name) for name in TRAINED):
        own = Encoded(held_out(run.settings, run.settings.ops, "test")[:24], run.text)
        batch = (x[None] for x in cut(own.tokens, own.starts, own.lengths, own.lengths.max()))
        assert_near_the_formulas(run.model.config, run.model.stack.buffer, *batch, slack=5)


def a_loss_near_0_gets_as_good_a_gradient():
    """At a lead of 20, float32 no longer tells p from 1. At 60, float64 does not either."""
    buffer, tokens, targets = problem(SMALL, 7)
    targets[targets >= 0], found = 3, {}
    for lead in 10, 20, 25, 60:
        split(buffer, SMALL)["head.bias"][:, 3] = lead
        if lead < 60:
            assert_near_the_formulas(SMALL, buffer, tokens, targets)
        found[lead] = outputs(SMALL, buffer, tokens, targets)[1].astype(float)
    assert error(found[60] * np.exp(35), found[25]) < 5e-3


def a_gradient_beyond_a_halfs_range_is_right_too():
    buffer, tokens, targets = problem(SMALL, 1, length=9)
    for name, tensor in split(buffer, SMALL).items():
        if name.endswith(("embedding", "proj.bias", "down.bias", "ln1.weight", "ln1.bias")):
            tensor *= 0.01  # the stream is small, and the norms magnify what comes back
        tensor *= {"down.weight": 0.01, "ln_f.weight": 2000}.get(name[-11:], 1)
    assert_near_the_formulas(SMALL, buffer, tokens, targets, slack=3)
    dpositions = split(outputs(SMALL, buffer, tokens, targets)[1], SMALL)["position_embedding"]
    assert abs(dpositions).max() * (targets >= 0).sum() > 65_504


def a_weight_that_is_not_finite_spoils_the_loss():
    for config in SMALL, SHAPES[1][0]:
        for name in split(problem(config, 1)[0], config):
            buffer, tokens, targets = problem(config, 1, length=8)
            split(buffer, config)[name].flat[0], tokens[..., 0] = np.nan, 0
            assert np.isnan(outputs(config, buffer, tokens, abs(targets))[0]), name


def a_run_gives_the_same_bits_alone_and_in_a_stack_that_pads_it():
    buffer, tokens, targets = problem(SMALL, 11, runs=3)
    targets[0, :, 13:] = targets[1, :, 30:] = -1
    together = outputs(SMALL, buffer, tokens, targets)
    for run, T in enumerate([13, 30, 40]):
        own = np.s_[run : run + 1]
        alone = outputs(SMALL, buffer[own], tokens[own, :, :T], targets[own, :, :T])
        stacked = together[0][own], together[1][own], together[2][own, :, :T]
        assert [x.tobytes() for x in alone] == [x.tobytes() for x in stacked]


def decoded(config, buffer, text, starts, ends, stop):
    stack = CudaStep(config, to_device(buffer, "gpu"))
    text, ends = stack.decode(text, starts, ends, stop, lambda tokens: None)
    return [row[:end].tolist() for row, end in zip(text, ends, strict=True)]


def decoding_writes_the_likeliest_tokens(config=SMALL, rows=7, most=12, stop=1):
    """From prompts on both sides of the context, and whatever the draft holds."""
    random, (buffer, *_) = np.random.default_rng(0), problem(config, 1)
    starts = np.linspace(1, config.context + 1, rows).astype(int)
    ends = starts + random.integers(1, most + 1, rows)
    text = random.integers(config.vocab, size=(rows, ends.max()))
    found, w = decoded(config, buffer, text, starts, ends, stop), split(buffer[0], config)
    for row, given, start, end in zip(found, text, starts, ends, strict=True):
        assert row[:start] == given[:start].tolist() and stop not in row[start:-1]
        assert len(row) == end or (start < len(row) < end and row[-1] == stop)
        for at in range(start, len(row)):
            logits = transformer.forward(np.array([row[:at][-config.context :]]), w, config)[0][-1]
            assert logits[row[at]] > logits.max() - 0.01
        given[: len(row)] = row
    assert decoded(config, buffer, text, starts, ends, stop) == found


def a_trained_model_writes_what_the_formulas_do():
    run = lab.load(lab.COMMITTED / TRAINED[0])
    equations = held_out(run.settings, "max", "test")[:8]
    prompts = [listops.encode(listops.prompt_of(each)) for each in equations]
    compiled = GPT(run.model.config, device="gpu", compiled=True)
    compiled.stack.buffer[...] = to_device(run.model.stack.buffer, "gpu")
    assert type(compiled.stack.chosen(8)) is CudaStep
    both = (minigpt.generate(x, prompts, 40, *listops.encode("e")) for x in (compiled, run.model))
    assert next(both) == next(both)


def adam_moves_each_run_as_the_formulas_do():
    for options in {}, dict(weight_decay=0.1, clip=20, frozen=["head.bias", "ln_f.weight"]):
        buffer, moved = problem(SMALL, 1, runs=3)[0], []
        for kind, device in (CudaStep, "gpu"), (Stack, "cpu"):
            adam = Adam(kind(SMALL, to_device(buffer.copy(), device)), 0.1, **options)
            assert type(fast.for_adam(adam.stack)) is kind
            for seed in 1, 2, 3:
                gradient = problem(SMALL, 1, runs=3, seed=seed)[0] * np.float32(
                    [[1e-8], [1], [seed]]
                )
                adam.update(to_device(gradient, device))
            moved.append(to_host(adam.stack.buffer))
        np.testing.assert_allclose(*moved, atol=2e-6)


def _name(config):
    return ", ".join(f"{name}={value}" for name, value in vars(config).items() if value)


CHECKS = {_name(x): partial(a_shape_gives_the_formulas_numbers, x, rows) for x, rows in SHAPES}
CHECKS |= {
    check.__name__: check
    for check in (
        short_and_padded_rows_do,
        a_batch_without_targets_gives_zeros,
        new_and_trained_weights_do,
        a_loss_near_0_gets_as_good_a_gradient,
        a_gradient_beyond_a_halfs_range_is_right_too,
        a_weight_that_is_not_finite_spoils_the_loss,
        a_run_gives_the_same_bits_alone_and_in_a_stack_that_pads_it,
        decoding_writes_the_likeliest_tokens,
        a_trained_model_writes_what_the_formulas_do,
        adam_moves_each_run_as_the_formulas_do,
    )
}
