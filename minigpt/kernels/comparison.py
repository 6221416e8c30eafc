"""Checks that a stand-in computes what the formulas do, away from the initial weights."""

from dataclasses import replace
from typing import Any

import numpy as np

from minigpt.backend import Array, to_device, to_host
from minigpt.config import Config
from minigpt.kernels.c_step import CStep
from minigpt.kernels.cuda_step import CudaStep
from minigpt.stack import Move, Stack, split

SMALL: dict[str, Any] = {"vocab": 20, "context": 70, "width": 12, "layers": 3, "heads": 2}
SCALES = 0.01, 1.0, 20.0  # of the weights: the norm's ε shows most at the first, a cap at the last
TOLERANCES = 1e-10, 1e-10, 1e-7  # large weights magnify rounding
LONGEST = 1024  # tokens
# How far rounding may move the losses, the gradient and the decoded text.
ROUNDING = {CStep: (1e-4, 1e-2, 0), CudaStep: (5e-3, 1e-1, 0)}
# The `fingerprint` of the formulas that the steps were written from, by activation, tied and
# recurrent.
FINGERPRINTS = {
    ("relu", False, False): [7.504039953967, 11.264030509220, 32.048405225751],
    ("relu", False, True): [6.874906334282, 11.950449452319, 32.129976000697],
    ("relu", True, False): [5.660952943136, 11.744843858919, 20.510689363662],
    ("relu", True, True): [6.611960747447, 12.531337948496, 21.706194795790],
    ("gelu", False, False): [7.503928549653, 11.527093705510, 32.147419553860],
    ("gelu", False, True): [6.874753673751, 11.897902748864, 32.129722196298],
    ("gelu", True, False): [5.660961668501, 11.771389962815, 20.485525015190],
    ("gelu", True, True): [6.611871867121, 12.608174408121, 21.706238428914],
}


@np.errstate(all="ignore")
def agree(config: Config, kind: type[Stack]) -> bool:
    """Float64 shows the smallest edit, and the model's own shape one that depends on a size."""
    written_from = FINGERPRINTS[config.activation, config.tied, config.recurrent]
    errors = np.abs(np.subtract(fingerprint(replace(config, **SMALL)), written_from))
    if not (errors < TOLERANCES).all():
        return False
    # Rounding can put a ReLU on the other side of its kink, or change which token is likeliest,
    # but hardly in every draw.
    return any(_agree_at(config, kind, draw) for draw in range(4))


@np.errstate(all="ignore")
def adams_agree(config: Config, kind: type[Stack]) -> bool:
    """With decay, clipping and frozen weights, on gradients of which some are as small as ε."""
    if kind is CStep:  # which, unlike the kernel, is not compiled for one shape
        config = replace(config, **SMALL)
    P, moved = config.parameter_count, []
    gradient = np.resize(scattered(999, 0).astype("float32") ** 9, (1, P))
    masks = [np.resize(scattered(999, phase) < 0.5, P).astype("float32") for phase in (1, 2)]
    for each in kind, Stack:
        device = "gpu" if each is CudaStep else "cpu"
        weights, mean, square = (to_device(np.zeros_like(gradient), device) for _ in range(3))
        trainable, decay_mask = (to_device(mask, device) for mask in masks)
        for step, scale in (1, 1e-4), (2, -1), (1000, 100):
            arrays = to_device(scale * gradient, device), mean, square, trainable, decay_mask
            each(config, weights).move(Move(*arrays, step, rate=0.1, weight_decay=0.5, clip=1.0))
        moved.append(to_host(weights))
    return _near(moved[0], moved[1], 1e-5)


def fingerprint(config: Config) -> list[float]:
    """For each scale, a checksum of all that the formulas give."""
    found = (_outputs(Stack, config, _inputs(config, "float64", scale)) for scale in SCALES)
    return [sum(map(_checksum, outputs)) for outputs in found]


@np.errstate(all="ignore")
def broadcasts(config: Config) -> bool:
    """Whether the formulas give each run of a stack what they give it alone. An edit that counts
    axes from the front can be right for one model, and mix up the tokens of a stack."""
    small = replace(config, **SMALL)
    runs = [_inputs(small, "float64", 1.0, draw) for draw in range(2)]
    alone = [Stack(small, buffer).loss_and_gradient(x, y)[1] for buffer, x, y in runs]
    buffer, tokens, targets = map(np.concatenate, zip(*runs, strict=True))
    try:
        together = Stack(small, buffer).loss_and_gradient(tokens, targets)[1]
    except (ValueError, IndexError):
        return False
    return _near(together, np.concatenate(alone), 1e-9)


def _checksum(x: Array) -> float:
    length = np.linalg.norm(x)
    return float(x @ scattered(x.size, 100) / length + np.log(length))


def _agree_at(config: Config, kind: type[Stack], draw: int) -> bool:
    inputs = _inputs(config, "float32", 1.0, draw)
    found, expected = _outputs(kind, config, inputs), _outputs(Stack, config, inputs)
    return all(map(_near, found, expected, ROUNDING[kind]))


def _outputs(kind: type[Stack], config: Config, inputs: list[Array]) -> list[Array]:
    """The losses with their mean, the gradient, and a decoded text: all flat, and on the host."""
    buffer, tokens, targets = (to_device(x, "gpu" if kind is CudaStep else "cpu") for x in inputs)
    stack = kind(config, buffer)
    loss, gradient = map(to_host, stack.loss_and_gradient(tokens, targets))
    losses = np.append(to_host(stack.token_losses(tokens, targets)), loss)
    text = np.pad(inputs[1][0], [(0, 0), (0, 2)])  # two tokens more, for which the window slides
    starts = np.maximum(text.shape[1] - np.array([4, 3]), 1)
    text, ends = stack.decode(text, starts, np.full(2, text.shape[1]), 0, lambda tokens: None)
    return [losses, gradient[0], np.append(text[np.arange(text.shape[1]) < ends[:, None]], ends)]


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


def _near(found: Array, expected: Array, tolerance: float) -> bool:
    if found.shape != expected.shape:
        return False
    allowed = tolerance * np.linalg.norm(expected) + 1e-30
    return bool(np.linalg.norm(found - expected) <= allowed < np.inf)
