"""Checks that a fast path computes what the formulas do, away from the initial weights."""

from dataclasses import replace
from typing import Any

import numpy as np

from minigpt import adam, backend, kernels
from minigpt.backend import Array, to_device, to_host
from minigpt.config import Config
from minigpt.heads import KVCache
from minigpt.kernels.step import Compiled
from minigpt.stack import Stack, split
from minigpt.transformer import forward

SMALL: dict[str, Any] = {"vocab": 20, "context": 70, "width": 12, "layers": 3, "heads": 2}
SCALES = 0.01, 1.0, 20.0  # of the weights: the norm's ε shows most at the first, a cap at the last
TOLERANCES = 1e-10, 1e-10, 1e-7  # large weights magnify rounding
LONGEST = 1024  # tokens
# The `fingerprint` of the formulas that step.c was written from.
FINGERPRINT = [
    [3.251334841891, -1.571366375071],
    [3.391138062092, 2.233309017776],
    [14.805165829377, 11.379349427677],
]


@np.errstate(all="ignore")
def agree(config: Config, dtype: str, device: str) -> bool:
    """Float64 shows the smallest edit, and the model's own shape one that depends on a size."""
    small = replace(config, **SMALL)
    if device == "cpu":  # step.c has no float64
        errors = np.abs(np.subtract(fingerprint(small), FINGERPRINT))
    else:
        backend.KERNELS.set(kernels)
        both = (
            (_kernel_outputs(small, device, scale), _kernel_outputs(small, "cpu", scale))
            for scale in SCALES
        )
        errors = np.array([list(map(_relative_error, *pair)) for pair in both])
    exact = bool((errors.max(axis=1) < TOLERANCES).all())
    # Rounding can put a ReLU on the other side of its kink, but hardly in two draws.
    return exact and any(_agree_at(config, dtype, device, draw) for draw in range(2))


def _agree_at(config: Config, dtype: str, device: str, draw: int) -> bool:
    inputs = _inputs(config, dtype, 1.0, draw)
    fast = _losses_and_gradient(Compiled if device == "cpu" else Stack, config, inputs, device)
    losses, gradient = map(
        _relative_error, fast, _losses_and_gradient(Stack, config, inputs, "cpu")
    )
    return losses < 1e-4 and gradient < 1e-2


def fingerprint(config: Config) -> list[list[float]]:
    """A checksum of the losses and one of the gradient, for each scale."""
    found = (
        _losses_and_gradient(Stack, config, _inputs(config, "float64", s), "cpu") for s in SCALES
    )
    return [[_checksum(losses), _checksum(gradient)] for losses, gradient in found]


def _checksum(x: Array) -> float:
    length = np.linalg.norm(x)
    return float(x @ scattered(x.size, 100) / length + np.log(length))


def _losses_and_gradient(
    kind: type[Stack], config: Config, inputs: list[Array], device: str
) -> list[Array]:
    """The losses, with their mean, and the gradient: both flat, and on the host."""
    buffer, tokens, targets = (to_device(x, device) for x in inputs)
    stack = kind(config, buffer)
    loss, gradient = map(to_host, stack.loss_and_gradient(tokens, targets))
    return [np.append(to_host(stack.token_losses(tokens, targets)), loss), gradient[0]]


def _kernel_outputs(config: Config, device: str, scale: float) -> list[Array]:
    """The outputs of every GPU kernel: losses, gradient, attention on a cache, and Adam."""
    inputs = _inputs(config, "float64", scale)
    found = _losses_and_gradient(Stack, config, inputs, device)
    buffer, tokens, _ = (to_device(x, device) for x in inputs)
    _, kept = forward(tokens[..., 1:], weights := split(buffer, config), config)
    caches = [KVCache(block.attended.k, block.attended.v) for block in kept.blocks]
    logits, _ = forward(tokens[..., :1], weights, config, caches)
    moved, mean, square = (np.zeros_like(buffer) for _ in range(3))
    for steps in 1, 2, 1000:
        gradient = scale * scattered(buffer.size, steps)[None] ** 9  # some are as small as ε
        adam.descend(moved, mean, square, to_device(gradient, device), 0.1, steps)
    return [*found, to_host(logits), to_host(moved)]


def _inputs(config: Config, dtype: str, scale: float, draw: int = 0) -> list[Array]:
    """Weights, and two rows of tokens and of targets, some of which are -1."""
    buffer = scale * scattered(config.parameter_count, draw)[None]
    for name, tensor in split(buffer[0], config).items():
        tensor *= 1.5 * tensor.shape[-1] ** -0.5 if tensor.ndim == 2 else 1
        tensor *= max(1, scale) ** 2 if name == "head.weight" else 1  # for large gradients too
    T = min(config.context, LONGEST)
    text = (scattered(4 * T, draw + 10).reshape(2, 1, 2, T) * 1e6).astype(np.int64)
    return [buffer.astype(dtype), text[0] % config.vocab, text[1] % (config.vocab + 1) - 1]


def scattered(count: int, phase: int) -> Array:
    """Pseudo-random numbers from -1 to 1 that are the same with any version of NumPy."""
    return np.sin(np.arange(1, count + 1) ** 2 + phase)


def _relative_error(found: Array, expected: Array) -> float:
    return float(np.linalg.norm(found - expected) / (np.linalg.norm(expected) + 1e-30))
